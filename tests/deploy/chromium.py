"""Headless Chromium, driven through its DevTools pipe. It can resolve no name."""

import base64
import contextlib
import json
import os
import select
import shutil
import subprocess
from pathlib import Path

from support import PATIENCE

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")


class Chromium(contextlib.AbstractContextManager):
    def __init__(self, folder: Path):
        flags = [
            "--headless",
            "--remote-debugging-pipe",
            f"--user-data-dir={folder}",
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
            # Its sandbox refuses to start as root.
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "-", PROGRAM, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._received = b""
        self._session = {}
        self.events: list[dict] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def __exit__(self, *_):
        self._session = {}
        self._send("Browser.close", {})
        with self._process:
            try:
                self._process.wait(PATIENCE)
            finally:
                self._process.kill()

    def _send(self, method: str, params: dict) -> None:
        message = {"id": 1, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()

    def _receive(self) -> dict:
        while b"\0" not in self._received:
            pipe = self._process.stdout.fileno()
            assert select.select([pipe], [], [], PATIENCE)[0], "Chromium is silent"
            more = os.read(pipe, 1 << 16)
            assert more, "Chromium has gone"
            self._received += more
        text, _, self._received = self._received.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params) -> dict:
        self._send(method, params)
        while "id" not in (answer := self._receive()):
            pass
        assert "result" in answer, answer
        return answer["result"]

    def evaluate(self, expression: str):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)[
            "result"
        ].get("value")

    def navigate_by(self, script: str) -> None:
        """Runs a script that leads to another page, and waits for that to load."""
        self.events.clear()
        self.evaluate(script)
        while not any(
            event["method"] == "Page.loadEventFired" for event in self.events
        ):
            self._receive()

    def open(self, url: str, width: int = 1280) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.navigate_by(f"location.href = {json.dumps(url)}")

    def screenshot(self, file: Path) -> None:
        file.write_bytes(
            base64.b64decode(
                self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"]
            )
        )
