#!/usr/bin/env python3
"""Times outliers, changes and the pages on a fleet with 30 runs a node. Exits with 1 past a target.

tests/benchmarks/daily_questions.py build [NODES [RECORDING]]
"""

import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path


def median_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.monotonic()
        work()
        return time.monotonic() - start

    return sorted(once() for _ in range(3))[1]


def main(build: Path, nodes: str = "1000", *recording: str) -> int:
    with tempfile.TemporaryDirectory() as state:
        subprocess.run(
            [build / "test-bin/fill-fleet", state, nodes, *recording], check=True
        )
        ports = [f"--{kind}listen=127.0.0.1:0" for kind in ("", "metrics-", "http-")]
        with subprocess.Popen(
            [build / "bin/gpugate-coordinator", "--state-dir", state, *ports],
            stderr=subprocess.PIPE,
            text=True,
        ) as coordinator:
            try:
                url = re.search(r"pages on (\S+)", coordinator.stderr.readline())[1]
                address = re.search(
                    r"listening on (\S+);", coordinator.stderr.readline()
                )[1]
                return measure(build, address, url)
            finally:
                coordinator.terminate()


def measure(build: Path, address: str, url: str) -> int:
    def ask(*words: str) -> str:
        command = [build / "bin/gpugate", *words, "--coordinator", address]
        return subprocess.run(
            command, capture_output=True, text=True, check=False
        ).stdout

    def load(path: str) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            url + path
        ) as page:
            return page.read()

    jobs = [
        ("outliers", 5, lambda: ask("outliers")),
        ("changes --since 30d", 30, lambda: ask("changes", "--since=30d")),
    ]
    print(*ask("outliers").splitlines()[:2], ask("changes", "--since=30d"), sep="\n")
    jobs += [
        (f"page {path}", 1, lambda path=path: load(path))
        for path in (
            "/",
            "/nodes/gpu-0000",
            "/changes",
            "/changes?since=30d",
            "/verdicts",
        )
    ]
    missed = False
    for name, target, work in jobs:
        seconds = median_seconds(work)
        missed |= seconds >= target
        print(f"{name:28} {seconds:6.2f} s   target {target} s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
