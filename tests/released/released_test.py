#!/usr/bin/env python3
"""Opens the database and the spool of every release, and finds in them all that it stored.

Usage: released_test.py BUILD_FOLDER
       released_test.py BUILD_FOLDER NEW_FOLDER   records this version's, and is run once a release
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
QUESTIONS = [
    "nodes",
    "nodes --history",
    "runs",
    "results 1",
    "results 2",
    "results 3",
    "baseline list",
    "verdict 1",
    "schedule list",
    "audit",
]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Fleet:
    """The state folders are `folder`/coordinator and `folder`/NODE."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        log = folder / "log"
        ports = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
        with log.open("w") as file:
            self.coordinator = self.start(
                "coordinator", "coordinator", *ports, stderr=file
            )
        self.address = wait_for(lambda: re.search("on (.*); metrics", log.read_text()))[
            1
        ]

    def start(self, program, state, *words, **options):
        words = [
            BUILD / "bin" / f"gpugate-{program}",
            "--state-dir",
            self.folder / state,
            *words,
        ]
        self.processes.append(subprocess.Popen(words, **options))
        return self.processes[-1]

    def start_agent(self, node, *words):
        script = self.folder / f"{node}.script"
        script.write_text(
            f"recording: 'h100-b/unchanged' gpus: 'GPU-{node}' driver: '580.1'"
        )
        runner = BUILD / "test-bin" / "replay-runner"
        environment = {"GPUGATE_RUNNER": runner, "GPUGATE_REPLAY": script}
        words = [
            "--coordinator",
            self.address,
            "--node",
            node,
            "--label",
            "rack=1",
            *words,
        ]
        self.start("agent", node, *words, env=environment, stderr=subprocess.DEVNULL)
        wait_for(
            lambda: any(
                n["name"] == node and n["online"] for n in self.ask("nodes")["nodes"]
            )
        )

    def ask(self, line):
        words = [
            BUILD / "bin" / "gpugate",
            *line.split(),
            "--coordinator",
            self.address,
        ]
        done = subprocess.run(
            [*words, "--format", "json"], capture_output=True, check=False
        )
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def stop(self):
        for process in self.processes:
            process.terminate()
            process.wait()


def record(scratch, release):
    fleet = Fleet(scratch)
    hold = scratch / "hold"
    fleet.start_agent("b")
    fleet.start_agent(
        "a", "--free-command", f"while rm {hold}.asked 2>&-; test -e {hold}; do :; done"
    )
    for _ in range(2):
        fleet.ask("run memory/copy launch/sync host --trials 3 --wait")
    fleet.ask("run nccl/all_reduce/1MiB --group pairs --trials 1 --wait")
    fleet.ask("baseline accept 1")
    fleet.ask("gate --candidate run=2")
    fleet.ask("schedule add night --cron @yearly --nodes rack=1 --max-nodes 2")
    fleet.ask("schedule pause night")
    # Run 4 is made while the coordinator is away, and so stays in the spool.
    Path(f"{hold}.asked").touch()
    hold.touch()
    fleet.ask("run memory/copy --trials 3 --nodes a")
    wait_for(lambda: not Path(f"{hold}.asked").exists())
    fleet.coordinator.terminate()
    fleet.coordinator.wait()
    hold.unlink()
    wait_for(lambda: len(list(scratch.glob("a/spool/*.trial"))) == 3)
    fleet.stop()
    for state in ["coordinator", "a"]:
        shutil.copytree(
            scratch / state, release / state, ignore=shutil.ignore_patterns("*.lock")
        )

    fleet = Fleet(scratch)
    answers = {question: fleet.ask(question) for question in QUESTIONS}
    fleet.stop()
    (release / "answers.json").write_text(json.dumps(answers) + "\n")


class ReleasedTest(unittest.TestCase):
    def assert_holds(self, now, then, where):
        """A later release may add fields, and nothing else."""
        if isinstance(then, dict):
            for key, value in then.items():
                self.assert_holds(now.get(key), value, f"{where}.{key}")
        elif isinstance(then, list):
            self.assertEqual(len(now), len(then), where)
            for new, old in zip(now, then, strict=True):
                self.assert_holds(new, old, where)
        else:
            self.assertEqual(now, then, where)

    def test_every_release_opens_whole(self):
        releases = [
            answers.parent for answers in Path(__file__).parent.glob("*/answers.json")
        ]
        self.assertTrue(releases)
        for release in releases:
            scratch = (
                Path(self.enterContext(tempfile.TemporaryDirectory())) / release.name
            )
            fleet = Fleet(shutil.copytree(release, scratch))
            self.addCleanup(fleet.stop)
            for question, then in json.loads(
                (release / "answers.json").read_text()
            ).items():
                self.assert_holds(
                    fleet.ask(question), then, f"{release.name}: {question}"
                )
            # It can measure nothing, so the trials must come from the spool.
            fleet.start_agent("a", "--free-command", "false")
            wait_for(lambda fleet=fleet: len(fleet.ask("results 4")["trials"]) == 3)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        with tempfile.TemporaryDirectory() as folder:
            record(Path(folder), Path(sys.argv[2]))
    else:
        unittest.main(argv=sys.argv[:1])
