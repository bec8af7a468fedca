#!/usr/bin/env python3
"""Holds paired measurement to its targets, on an idle GPU. Exits with 1 if it misses one.

tests/benchmarks/paired_accuracy.py build/bin/gpugate --same 15 --driver FOLDER --changed 3

FOLDER holds the libcuda of driver 595, and the host runs driver 580.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path


def check(options, label: str, old: str, new: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        # A stack with an empty folder loads what the default stack does.
        config = Path(folder, "stacks.yaml")
        Path(folder, "empty").mkdir()
        config.write_text(f"stacks: [{{name: same, library_path: [{folder}/empty]}}]")
        words = [
            options.gpugate,
            "check",
            "--state-dir",
            folder,
            "--config",
            config,
            "--format=json",
        ]
        start = time.monotonic()
        finished = subprocess.run(
            [*words, "--stack", old, "--against", new],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.monotonic() - start
        if options.keep:
            Path(folder, "report.json").write_text(finished.stdout)
            shutil.copytree(folder, Path(options.keep, label))
    if finished.returncode == 2:
        sys.exit(finished.stderr)
    verdict = json.loads(finished.stdout)["verdict"]
    result = {
        "outcome": verdict["outcome"].removeprefix("OUTCOME_").lower(),
        "seconds": seconds,
        "changes": [change["name"] for change in verdict.get("stack_changes", [])],
        "regressed": {
            one["benchmark"]["name"]: f"{one['slowdown']:+.1%}"
            for one in verdict["comparisons"]
            if one["assessment"] == "ASSESSMENT_REGRESSED"
        },
    }
    looked_again = {
        one["benchmark"]["name"]: one["candidate_trials"]
        for one in verdict["comparisons"]
        if one["candidate_trials"] > 5
    }
    print(
        f"{label}: {result['outcome']} in {seconds:.1f} s",
        result["regressed"],
        looked_again,
        flush=True,
    )
    return result


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("gpugate")
    parser.add_argument(
        "--same", type=int, default=15, help="How often to judge a stack against itself"
    )
    parser.add_argument("--driver")
    parser.add_argument(
        "--changed", type=int, default=3, help="How often to judge the driver, each way"
    )
    parser.add_argument(
        "--keep",
        help="A folder for the reports, and the state folders with their trials",
    )
    options = parser.parse_args()

    changes = range(options.changed if options.driver else 0)
    up = [check(options, f"up-{i}", "default", options.driver) for i in changes]
    down = [check(options, f"down-{i}", options.driver, "default") for i in changes]
    same = [check(options, f"same-{i}", "default", "same") for i in range(options.same)]
    outcomes = Counter(result["outcome"] for result in same)
    targets = {
        "Every verdict takes 60 s or less": all(
            result["seconds"] <= 60 for result in up + down + same
        )
    }
    if same:
        target = f"A stack against itself never fails, and passes 90% of the time: {dict(outcomes)}"
        targets[target] = outcomes["fail"] == 0 and outcomes["pass"] >= 0.9 * len(same)
    if changes:
        targets["The upgrade fails on the pointer query, and names libcuda"] = all(
            "driver/pointer/host" in result["regressed"]
            and "libcuda" in result["changes"]
            for result in up
        )
        targets["The downgrade fails on launch/async"] = all(
            "launch/async" in result["regressed"] for result in down
        )
    for target, is_met in targets.items():
        print("met:   " if is_met else "MISSED:", target)
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
