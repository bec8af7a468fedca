"""A coordinator and agents whose processes, connections, disks and clocks can be broken."""

import contextlib
import json
import os
import re
import select
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path


def wait_for(condition, what, patience=180):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] not in "ZX"
    except OSError:
        return False


class Program:
    """One of the real programs, under the shim."""

    def __init__(self, build, folder, words, **environment):
        folder.mkdir(exist_ok=True)
        self.state = folder / "state"
        self.log = folder / "log"
        self.controls = folder / "shim"
        self.controls.write_bytes(bytes(16))
        self.words = [build / "bin" / words[0], *words[1:], "--state-dir", self.state]
        self.environment = environment | {
            "LD_PRELOAD": str(build / "tests" / "faults" / "libfault_shim.so"),
            "GPUGATE_SHIM": str(self.controls),
            "ASAN_OPTIONS": "verify_asan_link_order=0:"
            + os.environ.get("ASAN_OPTIONS", ""),
        }
        self.process = None

    def start(self):
        if self.process is None or self.process.poll() is not None:
            with self.log.open("a") as log:
                self.log_start = log.tell()
                self.process = subprocess.Popen(
                    self.words, env=self.environment, stderr=log
                )

    def children(self):
        found = []
        with contextlib.suppress(OSError):
            if self.process is not None and self.process.poll() is None:
                for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
                    found += map(int, (thread / "children").read_text().split())
        return found

    def stop(self, how):
        """Returns its exit status, once its runners are gone too."""
        if self.process is None:
            return None
        children = self.children()
        self.process.send_signal(how)
        status = self.process.wait(timeout=60)
        self.process = None
        wait_for(
            lambda: not any(map(is_running, children)),
            "the runners to die with their agent",
        )
        return status

    def _control(self, offset, value):
        with self.controls.open("r+b") as file:
            file.seek(offset)
            file.write(struct.pack("q", value))

    def set_clock_error(self, seconds):
        self._control(0, seconds)

    def set_disk_full(self, full):
        self._control(8, int(full))


class Wire:
    """The way from one program to another."""

    def __init__(self, address):
        self.target = tuple(address.split(":"))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.lock = threading.Lock()
        self.peers = {}
        self.frozen = []
        threading.Thread(target=self._carry, daemon=True).start()

    def _carry(self):
        while True:
            with self.lock:
                ends = [self.listener, *self.peers]
            # One may have been cut meanwhile.
            with contextlib.suppress(OSError, ValueError):
                ready = select.select(ends, [], [], 0.05)[0]
                with self.lock:
                    for end in ready:
                        if end is self.listener:
                            self._connect()
                        elif end in self.peers:
                            self._forward(end)

    def _connect(self):
        near = self.listener.accept()[0]
        try:
            far = socket.create_connection(self.target)
            self.peers |= {near: far, far: near}
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            near.close()

    def _forward(self, end):
        with contextlib.suppress(OSError):
            if data := end.recv(1 << 20):
                self.peers[end].sendall(data)
                return
        other = self.peers.pop(end)
        del self.peers[other]
        end.close()
        other.close()

    def freeze(self):
        """Nothing more gets through the present connections, and neither end is told."""
        with self.lock:
            self.frozen += self.peers
            self.peers = {}

    def cut(self):
        self.freeze()
        while self.frozen:
            self.frozen.pop().close()


class Rig:
    def __init__(self, build, folder, nodes):
        self.build = build
        self.start_coordinators(folder)
        self.wires = {node: Wire(self.address.split(",")[0]) for node in nodes}
        self.agents = {node: self._agent(folder / node, node) for node in nodes}
        self.twins = {
            node: self._agent(folder / f"{node}-twin", node) for node in nodes
        }
        for agent in self.agents.values():
            agent.start()

    def start_coordinators(self, folder):
        ports = ["--metrics-listen", "127.0.0.1:0", "--listen", "127.0.0.1:0"]
        self.coordinator = Program(
            self.build, folder / "coordinator", ["gpugate-coordinator", *ports]
        )
        self.coordinator.start()
        log = self.coordinator.log
        self.address = wait_for(
            lambda: re.search("on (.*); metrics", log.read_text()), "a port"
        )[1]
        self.coordinator.words[4] = self.address
        self.coordinators = [self.coordinator]

    def _agent(self, folder, node):
        words = [
            "gpugate-agent",
            "--node",
            node,
            "--coordinator",
            ",".join([self.wires[node].address, *self.address.split(",")[1:]]),
        ]
        runner = str(self.build / "test-bin" / "replay-runner")
        script = folder / "script"
        agent = Program(
            self.build,
            folder,
            [*words, "--benchmark-timeout", "10s"],
            GPUGATE_RUNNER=runner,
            GPUGATE_REPLAY=str(script),
        )
        script.write_text(
            f"recording: 'h100-b/unchanged' gpus: 'GPU-{node}' stamps: true"
        )
        return agent

    def programs(self):
        return [*self.twins.values(), *self.agents.values(), *self.coordinators]

    def ask(self, *words):
        """The CLI's answer, or None if it could not get one."""
        words = [self.build / "bin" / "gpugate", *words, "--format", "json"]
        done = subprocess.run(
            [*words, "--coordinator", self.address], capture_output=True, check=False
        )
        return json.loads(done.stdout) if done.returncode == 0 else None
