#!/usr/bin/env python3
"""Measures gpugate beside PyTorch doing the same work, on the first GPU.

Usage: against_pytorch.py PATH/TO/gpugate
Exits with 1 if gpugate misses a target.
"""

import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

TARGET = 0.98
ROUNDS = 7
GIB = 1 << 30

# Something to call, and the bytes or operations in one call.
Work = tuple[Callable[[], object], float]


def uniform(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.empty(shape, device="cuda", dtype=dtype).uniform_(-1, 1)


def copy() -> Work:
    source, out = uniform(GIB // 4), uniform(GIB // 4)
    return lambda: out.copy_(source), 2 * GIB


def triad() -> Work:
    a, b, out = (uniform(GIB // 4) for _ in range(3))
    return lambda: torch.add(a, b, alpha=3, out=out), 3 * GIB


def read() -> Work:
    source = uniform(3 * GIB // 4)
    return source.sum, 3 * GIB


def gemm(size: int, dtype: torch.dtype, *, tf32: bool = False) -> Work:
    torch.backends.cuda.matmul.allow_tf32 = tf32
    a, b, out = (uniform(size, size, dtype=dtype) for _ in range(3))
    return lambda: torch.matmul(a, b.t(), out=out), 2 * size**3


PEERS: dict[str, Callable[[], Work]] = {
    "memory/copy": copy,
    "memory/triad": triad,
    "memory/read": read,
    "gemm/fp32/4096": lambda: gemm(4096, torch.float32),
    "gemm/tf32/4096": lambda: gemm(4096, torch.float32, tf32=True),
    "gemm/bf16/8192": lambda: gemm(8192, torch.bfloat16),
}


def pytorch_rate(work: Work) -> float:
    """Times as gpugate does: a burst of queued calls with events between them."""
    call, amount = work
    for _ in range(3):
        call()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(11)]
    marks[0].record()
    for mark in marks[1:]:
        call()
        mark.record()
    torch.cuda.synchronize()
    milliseconds = [start.elapsed_time(end) for start, end in itertools.pairwise(marks)]
    return amount / statistics.median(milliseconds) * 1e3


def gpugate_rates(gpugate: str) -> dict[str, float]:
    """As part of the whole quick suite, which is how users get these figures."""
    output = subprocess.check_output([gpugate, "bench", "--format", "json"])
    rates: dict[str, float] = {}
    for measurement in json.loads(output)["trials"][0]["measurements"]:
        if measurement["samples"]:
            name = measurement["benchmark"]["name"]
            rates.setdefault(name, statistics.median(measurement["samples"]))
    return rates


def main() -> int:
    ours: dict[str, list[float]] = {name: [] for name in PEERS}
    theirs: dict[str, list[float]] = {name: [] for name in PEERS}
    for _ in range(ROUNDS):
        rates = gpugate_rates(sys.argv[1])
        for name, make in PEERS.items():
            ours[name].append(rates[name])
            work = make()
            time.sleep(0.5)  # PyTorch starts each burst on a rested GPU.
            theirs[name].append(pytorch_rate(work))

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'benchmark':16} {'gpugate':>10} {'PyTorch':>10}  ratio")
    missed = False
    for name in PEERS:
        mine, peer = statistics.median(ours[name]), statistics.median(theirs[name])
        missed |= mine / peer < TARGET
        print(f"{name:16} {mine:10.4g} {peer:10.4g}  {mine / peer:.3f}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
