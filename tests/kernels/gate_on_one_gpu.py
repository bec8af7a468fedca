#!/usr/bin/env python3
"""Provokes a real slowdown, real broken stacks and a real rival job, on an idle GPU.

It needs compute capability 8.0, and a toolkit in /usr/local/cuda.
Usage: gate_on_one_gpu.py FOLDER/OF/PROGRAMS
"""

import json
import os
import re
import subprocess
import sys
import time
import unittest
import urllib.request
from pathlib import Path

from real_programs import RealPrograms, wait_for

TOOLKIT = Path("/usr/local/cuda")
TF32_OFF = {"NVIDIA_TF32_OVERRIDE": "0"}
HOLD_A_CONTEXT = """
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
sys.stdin.read()
"""


def scrape(address):
    with urllib.request.urlopen(f"http://{address}/metrics") as page:
        return page.read().decode()


class OneGpu(RealPrograms):
    def expect(self, status, *words, **environment):
        start = time.monotonic()
        done = self.gpugate(*words, **environment)
        print(f"{environment} {words}: {time.monotonic() - start:.1f} s\n{done.stdout}")
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def expect_tf32_named(self, verdict):
        self.assertRegex(verdict, r"gemm/tf32/4096.*\d%")
        self.assertIn("NVIDIA_TF32_OVERRIDE", verdict)


class Check(OneGpu):
    def test_passes_until_tf32_is_turned_off(self):
        check = ["check", "--state-dir", self.folder]
        self.assertIn("Recorded a baseline", self.expect(0, *check))
        self.assertIn("PASS", self.expect(0, *check))
        self.expect_tf32_named(self.expect(1, *check, **TF32_OFF))


class Doctor(OneGpu):
    def expect_error(self, finding, **environment):
        report = json.loads(self.expect(1, "doctor", "--format", "json", **environment))
        errors = [
            one for one in report["findings"] if one["severity"] == "SEVERITY_ERROR"
        ]
        self.assertEqual([one["id"] for one in errors], [finding])

    def test_healthy_host_has_no_error(self):
        self.expect(0, "doctor")

    def test_hidden_gpus_are_named(self):
        self.expect_error("no-visible-gpu", CUDA_VISIBLE_DEVICES="")

    def test_stub_is_named(self):
        Path(self.folder, "libcuda.so.1").symlink_to(TOOLKIT / "lib64/stubs/libcuda.so")
        self.expect_error("stub-library", **self.first_on_path(self.folder))

    @unittest.skipUnless(
        (TOOLKIT / "compat").exists(), "needs one older than the driver"
    )
    def test_old_compat_is_named(self):
        self.expect_error("compat-too-old", **self.first_on_path(TOOLKIT / "compat"))

    def first_on_path(self, folder):
        rest = os.environ.get("LD_LIBRARY_PATH")
        return {"LD_LIBRARY_PATH": f"{folder}:{rest}" if rest else str(folder)}


class Fleet(OneGpu):
    def start_agent(self, **environment):
        agent, log = self.start("gpugate-agent", "--node", "a", **environment)
        wait_for(lambda: "registered" in log())
        return agent, log

    def trials(self):
        """Of the latest run."""
        return json.loads(
            self.gpugate("results", "--format", "json").stdout or "{}"
        ).get("trials")

    def test_gives_the_verdicts_of_check(self):
        metrics = self.start_coordinator()
        run = ["run", "gemm/tf32", "memory/copy", "--wait"]
        gate = ["gate", "--wait", "--baseline", "run=1", "--candidate"]
        agent, _ = self.start_agent()
        self.expect(0, *run)
        self.expect(0, *run)
        self.expect(0, *gate, "run=2")
        agent.terminate()
        wait_for(lambda: "offline" in self.gpugate("nodes").stdout)

        agent, _ = self.start_agent(**TF32_OFF)
        self.expect(0, *run)
        self.expect_tf32_named(self.expect(1, *gate, f"run={self.trials()[0]['run']}"))
        agent.terminate()
        wait_for(
            lambda: re.search("gpugate_model_result_.*gemm/tf32/4096", scrape(metrics))
        )

    def test_gives_way_to_a_job_that_arrives(self):
        self.start_coordinator()
        agent, log = self.start_agent()
        self.expect(0, "run", "--trials", "100")
        wait_for(self.trials)
        with subprocess.Popen(
            [sys.executable, "-c", HOLD_A_CONTEXT], stdin=subprocess.PIPE
        ):
            wait_for(lambda: "another job began to use it" in log())
            wait_for(lambda: "another job holds" in log())
            self.assertEqual(len(self.trials()), 1)
        wait_for(lambda: len(self.trials()) > 1)
        agent.terminate()


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
