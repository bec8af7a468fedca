"""Stands in for a site's scheduler and installer."""

import contextlib
import json
import socketserver
import sys
import threading
from pathlib import Path

from fleet import Fleet


class Site(contextlib.ExitStack):
    def __init__(self, fleet: Fleet):
        super().__init__()
        self.fleet = fleet
        self.machines = fleet.machines
        self.drained: dict[str, str] = {}  # With their reasons.
        self.jobs: set[str] = set()
        self.unreachable: set[str] = set()
        # Called with the nodes, just before their driver changes.
        self.before_install = lambda nodes: None
        # What it saw.
        self.installs: list[set[str]] = []
        self.most_out = 0

        command = [
            sys.executable,
            "-IS",
            str(Path(__file__).with_name("site_command.py")),
            str(fleet.folder / "site"),
        ]
        self.file = fleet.folder / "commands.yaml"
        commands = {
            "drain": [*command, "drain", "{reason}"],
            "resume": [*command, "resume"],
            "upgrade": [*command, "install", "{driver}", "{nodes}"],
            "rollback": [*command, "install", "{driver}", "{nodes}"],
            "is_idle": [*command, "is_idle"],
            "is_drained": [*command, "is_drained"],
        }
        self.file.write_text(json.dumps(commands))
        self._serve(command[-1])

    def give_to_coordinator(self) -> None:
        """From its next start, the coordinator runs these commands itself."""
        config = self.fleet.folder / "config.yaml"
        config.write_text(f"rollout: {{commands: {self.file.name}}}")
        self.fleet.coordinator_flags = ["--config", config]

    def _serve(self, address: str) -> None:
        def answer(connection, *_):
            with connection.makefile() as request:
                name, *arguments = json.loads(request.readline())
            connection.sendall(
                json.dumps(getattr(self, name)(*arguments) or (0, "")).encode()
            )

        server = self.enter_context(
            socketserver.ThreadingUnixStreamServer(address, answer)
        )
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        self.callback(server.shutdown)

    def drain(self, reason: str, *nodes: str):
        self.drained |= dict.fromkeys(nodes, reason)
        self.most_out = max(self.most_out, len(self.drained))

    def resume(self, *nodes: str):
        for node in nodes:
            self.drained.pop(node, None)

    def install(self, driver: str, joined: str):
        nodes = set(joined.split(","))
        if not nodes <= self.drained.keys() - self.jobs:
            return 9, "a node is in service, or has a job\n"
        self.before_install(nodes)
        self.installs.append(nodes)
        for node in nodes - self.unreachable:
            self.machines[node].boot(driver)
        return (4, "unreachable\n") if nodes & self.unreachable else None

    def is_idle(self, node: str):
        return (1, "job 7\n") if node in self.jobs else None

    def is_drained(self, node: str):
        return None if node in self.drained else (1, "")
