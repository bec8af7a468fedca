"""Starts the programs in the folder that the first argument names."""

import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAMS = Path(sys.argv[1])


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class RealPrograms(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = cls.enterClassContext(tempfile.TemporaryDirectory())

    @classmethod
    def start(cls, *words, **environment):
        log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [
            PROGRAMS / words[0],
            *words[1:],
            "--state-dir",
            tempfile.mkdtemp(dir=cls.folder),
        ]
        process = subprocess.Popen(command, env=os.environ | environment, stderr=log)
        cls.addClassCleanup(lambda: (process.terminate(), process.wait(), log.close()))
        return process, lambda: os.pread(log.fileno(), 1 << 20, 0).decode()

    @classmethod
    def start_coordinator(cls):
        """Returns the address of its metrics."""
        ports = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
        _, log = cls.start("gpugate-coordinator", *ports, "--node-timeout", "10s")
        found = wait_for(lambda: re.search(r"on (.*); met.*(127\.0\.0\.1:\d+)", log()))
        os.environ["GPUGATE_COORDINATOR"] = found[1]
        return found[2]

    def gpugate(self, *words, **environment):
        return subprocess.run(
            [PROGRAMS / "gpugate", *words],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
