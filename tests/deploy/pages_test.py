"""The coordinator's pages and JSON. With GPUGATE_SCREENSHOTS=FOLDER, it keeps a picture of each."""

import http.client
import json
import os
import re
import shutil
import ssl
import unittest
from pathlib import Path
from urllib.parse import urlencode

import chromium
from fleet import H100, OLD, SLOW, Fleet
from support import REPO, Daemon, eventually, private_address, run, scratch

PORT = 17422
HOSTILE = "<img src=x onerror=alert(1)>{{ 7*7 }}</script><svg/onload=alert(2)>"
LISTS = ["/", "/changes", "/changes?since=30d", "/verdicts", "/rollouts"]


def fetch(host, path, body=None, headers=None, tls=None):
    if tls:
        connection = http.client.HTTPSConnection(host, PORT, context=tls)
    else:
        connection = http.client.HTTPConnection(host, PORT)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


class PagesTest(unittest.TestCase):
    """A fleet with an outlier, a change, a failed rollout, and markup wherever a user's text goes."""

    @classmethod
    def setUpClass(cls):
        fleet = cls.fleet = cls.enterClassContext(Fleet([H100] * 6))
        fleet.coordinator_flags = ["--http-listen", f"{fleet.address}:{PORT}"]
        fleet.machines["gpu-02"].flags = ["--label", f"rack={HOSTILE}"]
        fleet.machines["gpu-06"].events[OLD] = f"model: '{HOSTILE}'"
        fleet.start()
        for night in range(5):
            if night == 3:
                fleet.machines["gpu-02"].become(
                    "events {benchmark: 'memory' slowdown: 0.15}"
                )
            fleet.cli("run", "--trials=3", "--wait", "memory", "gemm")
        fleet.cli("gate", "--baseline=run=1", "--candidate=run=5", status=1)

        results = fleet.folder / "results.csv"
        results.write_text(
            f"node,gpu,benchmark,unit,value\nfile,{HOSTILE},{HOSTILE},{HOSTILE}/s,3\n"
        )
        fleet.cli("import", results)
        commands = fleet.folder / "commands.yaml"
        commands.write_text(
            "drain: ['true']\nupgrade: ['false']\nresume: ['true']\nrollback: ['false']\n"
        )
        fleet.cli(
            "rollout",
            "--driver",
            SLOW,
            "--nodes=gpu-0[3-5]",
            "--waves=2,100%",
            "--trials=3",
            "--commands",
            commands,
            status=None,
        )
        cls.paths = [
            *LISTS,
            "/nodes/gpu-02",
            "/nodes/gpu-06",
            "/nodes/file",
            "/verdicts/1",
            "/rollouts/1",
        ]

    def get(self, path: str, status: int = 200, **options) -> str:
        answered, text, _ = fetch(self.fleet.address, path, **options)
        self.assertEqual(answered, status, text)
        return text

    def test_each_page_has_its_answer_and_a_command(self):
        for path, words in {
            "/": [
                'class="tile fail" href="/nodes/gpu-02"',
                "memory/",
                "gpugate outliers",
            ],
            "/changes": ["no change of stack came with it", "gpugate changes --since"],
            "/nodes/gpu-02": [
                "+15.0%",
                "<polyline",
                'href="/verdicts/1"',
                "gpugate qualify --nodes=gpu-02",
            ],
            "/verdicts": ['href="/verdicts/1"'],
            "/verdicts/1": ["FAIL", "<circle", "gpugate verdict 1"],
            "/rollouts": ['href="/rollouts/1"'],
            "/rollouts/1": [
                "Wave 1: 0 of 2 nodes",
                "Wave 2: 0 of 1 node",
                "gpugate rollout resume 1",
            ],
        }.items():
            text = self.get(path)
            for word in words:
                self.assertIn(word, text, path)

    def test_links_lead_somewhere_and_users_text_stays_text(self):
        pages = {path: self.get(path) for path in self.paths}
        for link in {
            link
            for text in pages.values()
            for link in re.findall(r'href="(.*?)"', text)
        }:
            self.get(link.replace("&amp;", "&"))
        for path in ("/", "/nodes/gpu-02", "/nodes/gpu-06", "/nodes/file"):
            self.assertIn(
                "&lt;img src=x onerror=alert(1)&gt;{{ 7*7 }}", pages[path], path
            )
        pages["error"] = self.get("/changes?" + urlencode({"since": HOSTILE}), 400)
        for path, text in pages.items():
            self.assertNotRegex(text, "<img|<svg/|</script", path)
        for path in ("/nodes/absent", "/verdicts/99", "/rollouts/99", "/favicon.ico"):
            self.get(path, 404)

    def test_json_has_a_viewers_rpcs_and_no_others(self):
        self.assertEqual(
            json.loads(self.get("/api/v1/FindOutliers")),
            self.fleet.json("outliers", status=1),
        )
        self.assertEqual(json.loads(self.get("/api/v1/GetRun?id=2"))["run"]["id"], 2)
        listed = json.loads(self.get("/api/v1/ListNodes", body='{"nodes": "gpu-01"}'))
        self.assertEqual([node["name"] for node in listed["nodes"]], ["gpu-01"])
        self.assertIn("INVALID_ARGUMENT", self.get("/api/v1/GetRun?number=2", 400))
        protos = "".join(
            file.read_text() for file in (REPO / "proto/gpugate/v1").glob("*.proto")
        )
        for rpc in re.findall(r"rpc (\w+)\(", protos):
            status, text, _ = fetch(self.fleet.address, f"/api/v1/{rpc}", body="{}")
            reads = rpc.startswith(("List", "Get", "Find"))
            self.assertEqual(
                status == 404 and "this port has no RPC" in text, not reads, rpc
            )

    def test_a_foreign_host_or_origin_is_refused(self):
        for path in ("/", "/api/v1/ListNodes"):
            for host in ("rebound.example", f"127.0.0.1.example:{PORT}", "unix:x"):
                self.get(path, 403, headers={"Host": host})
            self.get(path, 403, headers={"Origin": "https://other.example"})
            for host in ("localhost", f"localhost:{PORT}", f"[::1]:{PORT}"):
                self.get(path, headers={"Host": host})

    @unittest.skipUnless(chromium.PROGRAM, "Chromium is not on PATH")
    def test_in_chromium_wide_and_narrow(self):
        empty = self.enterContext(Fleet([]))
        empty.coordinator_flags = ["--http-listen", f"{empty.address}:{PORT}"]
        empty.start()
        browser = self.enterContext(chromium.Chromium(self.fleet.folder / "browser"))
        visits = [("full", self.fleet, path) for path in self.paths] + [
            ("empty", empty, path) for path in LISTS
        ]
        for name, fleet, path in visits:
            for width in (1280, 375):
                with self.subTest(fleet=name, path=path, width=width):
                    url = f"http://{fleet.address}:{PORT}{path}"
                    browser.open(url, width)
                    self.assertIn(
                        "gpugate",
                        browser.evaluate("document.querySelector('code').textContent"),
                    )
                    self.assertEqual(
                        browser.evaluate(
                            "document.querySelectorAll('img, script, [onload]').length"
                        ),
                        0,
                    )
                    self.assertLessEqual(
                        browser.evaluate("document.documentElement.scrollWidth"), width
                    )
                    requests = [
                        event["params"]["request"]["url"]
                        for event in browser.events
                        if event["method"] == "Network.requestWillBeSent"
                    ]
                    self.assertEqual(requests, [url])
                    if folder := os.environ.get("GPUGATE_SCREENSHOTS"):
                        browser.screenshot(
                            Path(
                                folder,
                                re.sub(r"\W", "_", f"{name}{path}_{width}") + ".png",
                            )
                        )


class SecuredPagesTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(scratch())
        self.host = private_address()
        self.etc = self.folder / "etc"
        run("gpugate", "credentials", "init", self.etc, "--host", self.host)
        self.words = (
            *(
                "gpugate-coordinator",
                "--listen=127.0.0.1:0",
                "--metrics-listen=127.0.0.1:0",
            ),
            *("--state-dir", self.folder / "state"),
        )
        self.tls = None

    def start(self, *flags):
        daemon = self.enterContext(
            Daemon(
                self.folder / "log",
                *self.words,
                f"--http-listen={self.host}:{PORT}",
                "--tokens",
                self.etc / "tokens",
                *flags,
            )
        )
        eventually(lambda: daemon.assert_alive() or "listening on" in daemon.output())

    def token(self, role: str) -> str:
        return (self.etc / f"{role}.token").read_text().strip()

    def fetch(self, path: str, body=None, **headers):
        return fetch(self.host, path, body, headers, self.tls)

    def sign_in(self, token: str, to: str = "/verdicts"):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.fetch("/sign-in", urlencode({"token": token, "next": to}), **form)

    def test_off_loopback_it_needs_tls_and_tokens(self):
        self.assertIn(
            "other machines can reach 0.0.0.0:0",
            run(*self.words, "--http-listen=0.0.0.0:0", status=2).stderr,
        )

    def test_tokens_and_certificates_are_the_coordinators_own(self):
        self.start(
            "--tls-cert", self.etc / "server.crt", "--tls-key", self.etc / "server.key"
        )
        self.tls = ssl.create_default_context(cafile=self.etc / "ca.crt")
        viewer = self.token("viewer")
        for path in ("/", "/api/v1/ListNodes"):
            self.assertEqual(self.fetch(path)[0], 401)
            self.assertEqual(self.fetch(f"{path}?token={viewer}")[0], 401)
            self.assertEqual(
                self.fetch(path, Authorization=f"Bearer {self.token('agent')}")[0], 403
            )
            self.assertEqual(self.fetch(path, Authorization=f"Bearer {viewer}")[0], 200)
        self.assertEqual(
            self.fetch(
                "/api/v1/CreateRun",
                "{}",
                Authorization=f"Bearer {self.token('operator')}",
            )[0],
            404,
        )

        self.assertEqual(self.sign_in("wrong")[0], 401)
        self.assertEqual(self.fetch(f"/sign-in?token={viewer}", "")[0], 401)
        self.assertEqual(self.sign_in(viewer, "//other.example")[2]["Location"], "/")
        status, _, headers = self.sign_in(f" {viewer}\n")
        self.assertEqual((status, headers["Location"]), (303, "/verdicts"))
        cookie, *flags = headers["Set-Cookie"].split("; ")
        self.assertNotIn(viewer, cookie)
        self.assertLessEqual({"HttpOnly", "Secure", "SameSite=Lax"}, set(flags))
        self.assertEqual(self.fetch("/", Cookie=f"other=1; {cookie}")[0], 200)

        # New tokens end the session, and a new certificate is taken up.
        run("gpugate", "credentials", "init", self.folder / "new", "--host", self.host)
        shutil.copy(self.folder / "new/tokens", self.etc)
        eventually(lambda: self.fetch("/", Cookie=cookie)[0] == 401)
        for name in ("server.crt", "server.key"):
            shutil.copy(self.folder / "new" / name, self.etc)
        self.tls = ssl.create_default_context(cafile=self.folder / "new/ca.crt")

        def has_new_certificate() -> bool:
            try:
                return self.fetch("/")[0] == 401
            except ssl.SSLError:
                return False

        eventually(has_new_certificate)

    def test_mutual_tls_holds_for_the_pages_too(self):
        self.start(
            "--tls-cert",
            self.etc / "server.crt",
            "--tls-key",
            self.etc / "server.key",
            "--tls-client-ca",
            self.etc / "ca.crt",
        )
        self.tls = ssl.create_default_context(cafile=self.etc / "ca.crt")
        with self.assertRaises(OSError):
            self.fetch("/")

    @unittest.skipUnless(chromium.PROGRAM, "Chromium is not on PATH")
    def test_a_browser_signs_in_and_out(self):
        self.start()
        browser = self.enterContext(chromium.Chromium(self.folder / "browser"))
        url = f"http://{self.host}:{PORT}/verdicts"
        browser.open(url, 375)
        if folder := os.environ.get("GPUGATE_SCREENSHOTS"):
            browser.screenshot(Path(folder, "sign_in.png"))
        # The browser gives the focus some time after the page has loaded.
        eventually(lambda: browser.evaluate("document.activeElement.name") == "token")
        browser.call("Input.insertText", text=self.token("viewer"))
        browser.navigate_by("document.querySelector('button').click()")
        self.assertEqual(
            browser.evaluate("[location.href, document.title, document.cookie]"),
            [url, "gpugate: Verdicts", ""],
        )
        browser.navigate_by("document.querySelector('nav button').click()")
        self.assertEqual(
            browser.evaluate("document.title"), "gpugate: Sign in to gpugate"
        )


if __name__ == "__main__":
    unittest.main()
