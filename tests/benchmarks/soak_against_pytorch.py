#!/usr/bin/env python3
"""Holds the soak against PyTorch's sustained bf16 rate, on the first GPU. Exits with 1 past a target.

tests/benchmarks/soak_against_pytorch.py build/bin/gpugate [SECONDS [GPUGATE_FLAG...]]

PyTorch runs before and after the soak, so that neither has the cooler GPU. Both multiply values
that are uniform on [-1, 1), since the power that a product draws depends on its inputs.
"""

import json
import statistics
import subprocess
import sys
import time

import torch


def pytorch_rate(seconds: float, depth: int, normal: bool = False) -> float:
    order = 8192
    a, b = (
        (
            torch.randn(order, depth, device="cuda")
            if normal
            else torch.rand(order, depth, device="cuda") * 2 - 1
        ).bfloat16()
        for _ in range(2)
    )
    out = a @ b.T
    rates = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(200):
            torch.matmul(a, b.T, out=out)
        stop.record()
        stop.synchronize()
        rates.append(200 * 2 * order * order * depth / start.elapsed_time(stop) * 1e3)
    return statistics.median(rates)


def main(gpugate: str, seconds: str = "60", *flags: str) -> int:
    each = int(seconds) / 6
    before = {depth: pytorch_rate(each, depth) for depth in (8192, 16384)}
    words = [
        gpugate,
        "bench",
        f"--soak={seconds}s",
        "soak/tensor",
        "--format=json",
        *flags,
    ]
    (trial,) = json.loads(
        subprocess.run(words, capture_output=True, check=True).stdout
    )["trials"]
    after = {depth: pytorch_rate(each, depth) for depth in (16384, 8192)}
    soak = trial["measurements"][0]
    rate = statistics.median(soak["samples"])
    power = soak["conditions"]["power_watts"] / trial["gpus"][0]["power_limit_watts"]
    print(
        f"{trial['gpus'][0]['model']}: the soak sustains {rate / 1e12:.1f} TFLOP/s at {power:.1%} of the power limit"
    )
    for depth, first in before.items():
        print(
            f"PyTorch, 8192 x 8192 x {depth}: {first / 1e12:.1f} before, {after[depth] / 1e12:.1f} after"
        )
    print(
        f"PyTorch, 8192 cubed, normal values: {pytorch_rate(each, 8192, normal=True) / 1e12:.1f}"
    )
    ratio = rate / max((before[depth] + after[depth]) / 2 for depth in before)
    print(f"The soak has {ratio:.3f} of PyTorch's best uniform rate")
    return int(ratio < 1 or power < 0.97)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
