#!/usr/bin/env python3
"""Runs collectives through a coordinator, with agents that share one GPU as separate NCCL hosts.

The ranks take turns on the GPU, so this proves the path and says nothing about speed.
Usage: fleet_on_one_gpu.py FOLDER/OF/PROGRAMS [STACK...]
"""

import json
import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from real_programs import RealPrograms, wait_for

STACKS = ["default", *sys.argv[2:]]
EVERY_COLLECTIVE = [
    "nccl/*/8B",
    "nccl/*/1MiB/in_place",
    "nccl/*/4194336B",
    "nccl/*/16MiB",
]


def ranks_of(agent):
    """Its runners that have joined a group."""
    children = subprocess.run(
        ["pgrep", "-P", str(agent.pid)], capture_output=True, check=False
    )
    pids = [int(pid) for pid in children.stdout.split()]
    return [pid for pid in pids if has_joined(pid)]


def has_joined(pid):
    try:
        files = Path(f"/proc/{pid}/fd").iterdir()
        log = next(
            (file for file in files if "memfd:nccl" in str(file.readlink())), None
        )
        return log is not None and b"Init COMPLETE" in log.read_bytes()
    except OSError:
        return False


class FleetOnOneGpu(RealPrograms):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_coordinator()
        agent = [
            "gpugate-agent",
            "--benchmark-timeout",
            "12s",
            "--share-gpus",
            "--node",
        ]
        started = {
            node: cls.start(*agent, node, NCCL_HOSTID=node, NCCL_SOCKET_IFNAME="lo")
            for node in "abcd"
        }
        wait_for(lambda: all("registered" in log() for _, log in started.values()))
        cls.agents = {node: process for node, (process, _) in started.items()}

    def latest_trial(self):
        return json.loads(self.gpugate("results", "--format", "json").stdout)["trials"][
            0
        ]

    def test_every_collective_is_verified(self):
        for stack in STACKS:
            for nodes in ["a,b", "a,b,c,d"]:
                with self.subTest(stack=stack, nodes=nodes):
                    where = ["--nodes", nodes, "--group", "all", "--stack", stack]
                    how = ["--suite", "nccl", "--trials", "1", "--calls", "3", "--wait"]
                    run = self.gpugate("run", *EVERY_COLLECTIVE, *where, *how)
                    self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
                    trial = self.latest_trial()
                    passed = [
                        one
                        for one in trial["measurements"]
                        if one["status"] == "STATUS_OK"
                    ]
                    kinds = {one["benchmark"]["name"].split("/")[1] for one in passed}
                    print(
                        stack,
                        nodes,
                        len(passed),
                        "verified; last rank:",
                        trial["ranks"][-1],
                    )
                    self.assertEqual(len(kinds), 7)
                    self.assertEqual(passed, trial["measurements"])
                    self.assertEqual(trial["ranks"][-1]["transports"], ["NET/Socket"])

    def expect_named(self, victim, how, status):
        self.gpugate("run", "--suite", "nccl", "--group", "all")
        os.kill(wait_for(lambda: ranks_of(self.agents[victim]))[0], how)
        start = time.monotonic()
        wait_for(lambda: "incomplete" in self.gpugate("runs", "--limit", "1").stdout)
        wait_for(lambda: not any(ranks_of(agent) for agent in self.agents.values()))
        result = self.latest_trial()["measurements"][-1]
        print(
            f"{how.name}: every rank gone in {time.monotonic() - start:.1f} s:",
            result["message"],
        )
        self.assertEqual(result["status"], status)
        self.assertEqual([rank["node"] for rank in result["culprits"]], [victim])

    def test_killed_rank_is_named(self):
        self.expect_named("c", signal.SIGKILL, "STATUS_CRASHED")

    def test_stopped_rank_is_named(self):
        self.expect_named("b", signal.SIGSTOP, "STATUS_HUNG")

    def test_table_of_nccl_tests(self):
        sizes = ["-b", "8", "-e", "64M", "-f", "128", "-n", "4", "-w", "1", "-c", "2"]
        run = self.gpugate(
            "nccl", "reduce", *sizes, "-r", "2", "-d", "half", "--nodes", "a,b,c"
        )
        print(run.stdout)
        self.assertIn("Out of bounds values : 0 OK", run.stdout, run.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
