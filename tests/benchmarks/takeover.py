#!/usr/bin/env python3
"""Times how long a fleet is without service when its leader is killed or frozen. Exits with 1 past 15 s.

Usage: PYTHONPATH=tests/support:tests/deploy tests/benchmarks/takeover.py [ROUNDS]
"""

import signal
import sys
import time

from fleet import H100, Fleet
from postgres import Postgres
from support import eventually

TARGET_SECONDS = 15


def take_over(how: signal.Signals) -> tuple[float, float]:
    """The seconds until another coordinator answers, and until it has finished a run."""
    with Postgres() as server, Fleet([H100]) as fleet:
        fleet.coordinator_flags = ["--database", server.url]
        fleet.start_coordinator()
        _, host = fleet.start_standby()
        fleet.env["GPUGATE_COORDINATOR"] += f",{host}:17420"
        fleet.start_agents()

        start = time.monotonic()
        fleet.coordinator.process.send_signal(how)
        eventually(lambda: fleet.cli("runs", status=None).returncode == 0)
        answered = time.monotonic() - start
        fleet.cli("run", "memory/copy", "--trials=1", "--nodes=gpu-01", "--wait")
        return answered, time.monotonic() - start


def main() -> int:
    missed = False
    for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 3):
        for how in (signal.SIGKILL, signal.SIGSTOP):
            answered, ran = take_over(how)
            print(
                f"{how.name}: an answer after {answered:.1f} s, a run after {ran:.1f} s"
            )
            missed |= answered > TARGET_SECONDS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
