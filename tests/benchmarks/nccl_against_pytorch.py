#!/usr/bin/env python3
"""Times one rank's large collectives beside a plain copy, which is all that they are.

An all-to-all is set beside PyTorch's, since what NCCL makes of it depends on the release.
Usage: nccl_against_pytorch.py PATH/TO/gpugate
Exits with 1 if gpugate's time is off by more than 2%.
"""

import functools
import json
import statistics
import subprocess
import sys

import torch
import torch.distributed as dist
from against_pytorch import pytorch_rate, uniform

TOLERANCE = 0.02
ROUNDS = 3
SIZES = {"256MiB": 1 << 28, "1GiB": 1 << 30}
COPIES = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce"]


def gpugate_times(gpugate: str, names: list[str]) -> dict[str, float]:
    output = subprocess.check_output([gpugate, "bench", *names, "--format", "json"])
    results = json.loads(output)["trials"][0]["measurements"]
    return {
        one["benchmark"]["name"]: statistics.median(one["samples"]) for one in results
    }


def peer_time(collective: str, size: int) -> float:
    """Four calls between events, as gpugate has."""
    source, out = uniform(size // 4), uniform(size // 4)
    if collective in COPIES:
        call = functools.partial(out.copy_, source)
    else:
        call = functools.partial(dist.all_to_all_single, out, source)
    return 1 / pytorch_rate((lambda: [call() for _ in range(4)], 4))


def main() -> int:
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    cases = {
        f"nccl/{c}/{s}": (c, SIZES[s]) for c in [*COPIES, "alltoall"] for s in SIZES
    }
    ours: dict[str, list[float]] = {name: [] for name in cases}
    theirs: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, seconds in gpugate_times(sys.argv[1], list(cases)).items():
            ours[name].append(seconds)
            theirs[name].append(peer_time(*cases[name]))
    dist.destroy_process_group()

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'benchmark':28} {'gpugate':>10} {'peer':>10}  ratio")
    missed = False
    for name in cases:
        mine, peer = statistics.median(ours[name]), statistics.median(theirs[name])
        missed |= abs(mine / peer - 1) > TOLERANCE
        print(f"{name:28} {mine * 1e6:7.1f} us {peer * 1e6:7.1f} us  {mine / peer:.3f}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
