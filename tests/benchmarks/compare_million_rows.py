#!/usr/bin/env python3
"""Times `gpugate compare` on a million rows, half on each side, in several shapes.

Usage: compare_million_rows.py PATH/TO/gpugate
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROWS = 500_000

# A header, and the cells before the unit in row i.
SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "560 nodes of 8 GPUs, 14 benchmarks, 8 trials": (
        "node,gpu,model,trial,benchmark",
        lambda i: f"n{i // 896},GPU-{i // 112},H100,{i % 8},b/{i // 8 % 14}x",
    ),
    "100 benchmarks, 50 samples a trial": (
        "trial,benchmark",
        lambda i: f"{i // 5000},b{i // 50 % 100}",
    ),
    "one benchmark, each row a trial": ("benchmark", lambda _: "b"),
}


def main() -> None:
    random.seed(1)
    for name, (header, cells) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, side) for side in ("before.csv", "after.csv")]
            for file in files:
                with file.open("w") as out:
                    out.write(f"{header},unit,value\n")
                    for i in range(ROWS):
                        out.write(f"{cells(i)},GB/s,{random.gauss(3000, 3):.6g}\n")
            start = time.monotonic()
            child = subprocess.Popen(
                [sys.argv[1], "compare", *files], stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.monotonic() - start
        exit_status = os.waitstatus_to_exitcode(status)
        print(
            f"{name}: {seconds:.1f} s, {usage.ru_maxrss >> 10} MB, exit {exit_status}"
        )


if __name__ == "__main__":
    main()
