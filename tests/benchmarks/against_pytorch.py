#!/usr/bin/env python3
"""Measures gpugate beside PyTorch doing the same work, on the first GPU.

Usage: against_pytorch.py PATH/TO/gpugate [ROUNDS [ARGUMENTS OF gpugate bench...]]
Choose the stack whose libraries PyTorch loads. Exits with 1 if gpugate misses a target.
"""

import itertools
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

GIB = 1 << 30
MIB = 1 << 20
BF16 = torch.bfloat16

# Something to call, and the bytes or operations in one call.
Work = tuple[Callable[[], object], float]


def uniform(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """On [-1, 1) in gpugate's steps, since the tensor cores' clock depends on the bits that they meet."""
    steps = {BF16: 1 << 8, torch.float16: 1 << 11}.get(dtype, 1 << 23)
    return torch.randint(-steps, steps, shape, device="cuda", dtype=dtype).div_(steps)


def uniform_like(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(tensor).copy_(uniform(*tensor.shape, dtype=tensor.dtype))


def copy() -> Work:
    """PyTorch hands this to cudaMemcpyAsync."""
    source, out = uniform(GIB // 4), uniform(GIB // 4)
    return lambda: out.copy_(source), 2 * GIB


def add(dtype: torch.dtype, alpha: int = 1) -> Work:
    a, b, out = (uniform(GIB // dtype.itemsize, dtype=dtype) for _ in range(3))
    return lambda: torch.add(a, b, alpha=alpha, out=out), 3 * GIB


def reduce(size: int) -> Work:
    return uniform(size // 4).sum, size


def softmax() -> Work:
    source = uniform(GIB // 4 // 4096, 4096)
    return lambda: source.softmax(-1), 2 * GIB


def transfer(*, to_gpu: bool) -> Work:
    device = uniform(16 * MIB)
    host = device.cpu().pin_memory()
    out, source = (device, host) if to_gpu else (host, device)
    return lambda: out.copy_(source, non_blocking=True), 64 * MIB


def gemm(precision: str, m: int, n: int, k: int) -> Work:
    """The same column-major product as gpugate's."""
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    dtype = {"fp64": torch.float64, "fp16": torch.float16, "bf16": torch.bfloat16}
    a, b = (
        uniform(rows, k, dtype=dtype.get(precision, torch.float32)) for rows in (m, n)
    )
    operations = 2 * m * n * k
    if precision == "int8":
        a, b = ((x * 128).to(torch.int8) for x in (a, b))
        return lambda: torch._int_mm(b, a.t()), operations
    if precision == "fp8":
        a, b = (((x * 16).floor() / 16).to(torch.float8_e4m3fn) for x in (a, b))
        one = torch.ones((), device="cuda")
        return lambda: torch._scaled_mm(
            b, a.t(), one, one, out_dtype=torch.bfloat16
        ), operations
    return lambda: b @ a.t(), operations


def convolution(gradient: int | None = None, groups: int = 1) -> Work:
    x, w = (
        uniform(*shape, dtype=torch.bfloat16).contiguous(
            memory_format=torch.channels_last
        )
        for shape in ((128, 256, 28, 28), (256, 256 // groups, 3, 3))
    )
    operations = 2 * 128 * 28 * 28 * w.numel()
    if gradient is None:
        return lambda: functional.conv2d(x, w, padding=1, groups=groups), operations
    dy, wanted = uniform_like(x), [gradient == i for i in range(3)]
    layout = (None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1)
    return lambda: torch.ops.aten.convolution_backward(
        dy, x, w, *layout, wanted
    ), operations


def fft(points: int, dtype: torch.dtype) -> Work:
    batch = 256 * MIB // (2 * dtype.itemsize) // points
    source = torch.view_as_complex(uniform(batch, points, 2, dtype=dtype))
    return lambda: torch.fft.fft(source), 2 * source.nbytes


def sparse() -> Work:
    a, b = (uniform(8192, 8192, dtype=torch.float16) for _ in range(2))
    a.view(-1, 4)[:, :2] = 0
    a = a.view(-1, 4).gather(1, torch.rand_like(a.view(-1, 4)).argsort(1)).view_as(b)
    compressed = torch._cslt_compress(a)
    return lambda: torch._cslt_sparse_mm(compressed, b.t()), 8192**3


def layer(epilogue: str) -> Work:
    """A feed-forward layer's up-projection, whose epilogue PyTorch also leaves to cuBLASLt."""
    m, n, k = 14336, 4096, 4096
    weights, x, bias = (uniform(*shape, dtype=BF16) for shape in ((m, k), (n, k), (m,)))
    if epilogue == "scaled_bias":
        weights, x = (
            ((each * 16).floor() / 16).to(torch.float8_e4m3fn) for each in (weights, x)
        )
        scale = torch.full((), 0.5, device="cuda")
        call = partial(
            torch._scaled_mm, x, weights.t(), scale, scale, bias, out_dtype=BF16
        )
    elif epilogue == "bias_gelu":
        call = partial(
            torch._addmm_activation, bias, x, weights.t(), alpha=0.0625, use_gelu=True
        )
    else:
        call = partial(functional.linear, x, weights, bias)
    return call, 2 * m * n * k


def batched() -> Work:
    a, b = (uniform(16, rows, 1024, dtype=BF16) for rows in (2048, 1024))
    return lambda: torch.bmm(b, a.mT), 2 * a.numel() * 1024


def strided() -> Work:
    a, b = (uniform(rows, 4128, dtype=BF16)[:, :4104] for rows in (5000, 3000))
    return lambda: b @ a.t(), 2 * 5000 * 3000 * 4104


def long_attention(backend: SDPBackend) -> Work:
    q, k, v = (uniform(1, 8, 16384, 128, dtype=torch.float16) for _ in range(3))
    q *= 8

    def call() -> torch.Tensor:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(q, k, v)

    return call, 4 * q.numel() * 16384


def attention(case: str, *, backward: bool = False) -> Work:
    """Through cuDNN, with the heads of a token side by side."""
    sequences, queries, keys, key_heads = {
        "dense": (2, 4096, 4096, 32),
        "negative_logits": (2, 4096, 4096, 32),
        "causal": (8, 2048, 2048, 8),
        "decode": (32, 1, 4096, 8),
    }[case]
    q = uniform(sequences, queries, 32, 128, dtype=BF16) * 8
    k, v = (uniform(sequences, keys, key_heads, 128, dtype=BF16) for _ in range(2))
    if case == "negative_logits":
        q[..., 0], k[..., 0] = 32, -42.5
    inputs = [
        each.transpose(1, 2).requires_grad_(case != "decode") for each in (q, k, v)
    ]

    def forward() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(
                *inputs, is_causal=case == "causal", enable_gqa=key_heads < 32
            )

    if case == "decode":
        return forward, 2 * k.nbytes
    operations = 4 * q.numel() * ((keys + 1) / 2 if case == "causal" else keys)
    if not backward:
        return forward, operations
    out = forward()
    gradient = uniform_like(out)
    return lambda: torch.autograd.grad(
        out, inputs, gradient, retain_graph=True
    ), 2.5 * operations


def peers() -> dict[str, tuple[Callable[[], Work], float]]:
    """The peer of each benchmark, and the least ratio to it."""
    table: dict[str, tuple[Callable[[], Work], float]] = {
        "memory/copy": (copy, 1),
        "memory/triad": (partial(add, torch.float32, 3), 1),
        "memory/read": (partial(reduce, 3 * GIB), 1),
        "kernel/add/fp32": (partial(add, torch.float32), 1),
        "kernel/add/fp16": (partial(add, torch.float16), 1),
        "kernel/reduce": (partial(reduce, 2 * GIB), 1),
        "kernel/softmax": (softmax, 1),
        "transfer/h2d/pinned": (partial(transfer, to_gpu=True), 0.98),
        "transfer/d2h/pinned": (partial(transfer, to_gpu=False), 0.98),
        "conv/forward": (convolution, 0.99),
        "conv/backward_data": (partial(convolution, 0), 0.99),
        "conv/backward_filter": (partial(convolution, 1), 0.99),
        "conv/depthwise": (partial(convolution, groups=256), 0.99),
        "fft/fp32/4096": (partial(fft, 4096, torch.float32), 0.99),
        "fft/fp32/1000": (partial(fft, 1000, torch.float32), 0.99),
        "fft/fp64/1024": (partial(fft, 1024, torch.float64), 0.99),
        "sparse/fp16/8192": (sparse, 0.99),
        "kernel/gemm": (partial(gemm, "fp16", 4096, 4096, 4096), 0.6),
        "kernel/attention": (partial(long_attention, SDPBackend.FLASH_ATTENTION), 0.75),
        "gemm/bf16/bias": (partial(layer, "bias"), 0.99),
        "gemm/bf16/bias_gelu": (partial(layer, "bias_gelu"), 0.99),
        "gemm/fp8/scaled_bias": (partial(layer, "scaled_bias"), 0.99),
        "gemm/bf16/batched": (batched, 0.99),
        "gemm/bf16/odd": (partial(gemm, "bf16", 4099, 2051, 4093), 0.99),
        "gemm/bf16/strided": (strided, 0.99),
        "attention/decode": (partial(attention, "decode"), 0.99),
    }
    for name in ("kernel/hopper_{}", "nvrtc/hopper_{}/run"):
        table[name.format("gemm")] = (partial(gemm, "fp16", 4096, 4096, 4096), 0.95)
        table[name.format("attention")] = (
            partial(long_attention, SDPBackend.CUDNN_ATTENTION),
            0.9,
        )
    for direction, backward in (("forward", False), ("backward", True)):
        for case in ("dense", "causal", "negative_logits"):
            table[f"attention/{case}/{direction}"] = (
                partial(attention, case, backward=backward),
                0.99,
            )
    for precision in ("fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8"):
        order = 4096 if precision in ("fp64", "fp32", "tf32") else 8192
        table[f"gemm/{precision}/{order}"] = (
            partial(gemm, precision, order, order, order),
            0.99,
        )
    for shape in ((28672, 16, 8192), (14336, 4096, 4096), (4096, 4096, 14336)):
        name = "gemm/bf16/" + "x".join(map(str, shape))
        table[name] = (partial(gemm, "bf16", *shape), 0.99)
    return table


def pytorch_rate(work: Work) -> float:
    """Times as gpugate does: a burst of queued calls with events between them."""
    call, amount = work
    calls = 4 if amount < 1e11 else 1
    for _ in range(2 * calls):
        call()
    torch.cuda.synchronize()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(11)]
    call()
    marks[0].record()
    for mark in marks[1:]:
        for _ in range(calls):
            call()
        mark.record()
    torch.cuda.synchronize()
    milliseconds = [start.elapsed_time(end) for start, end in itertools.pairwise(marks)]
    return calls * amount / statistics.median(milliseconds) * 1e3


def gpugate_rates(command: list[str]) -> dict[str, float]:
    rates: dict[str, float] = {}
    for measurement in json.loads(subprocess.check_output(command))["trials"][0][
        "measurements"
    ]:
        if measurement["samples"]:
            name = measurement["benchmark"]["name"]
            rates.setdefault(name, statistics.median(measurement["samples"]))
    return rates


def main() -> int:
    table = peers()
    command = [sys.argv[1], "bench", "--format", "json", *sys.argv[3:], *table]
    ours: dict[str, list[float]] = defaultdict(list)
    theirs: dict[str, list[float]] = defaultdict(list)
    for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 7):
        rates = gpugate_rates(command)
        # What was skipped is for another kind of GPU.
        table = {name: peer for name, peer in table.items() if name in rates}
        for name, (make, _) in table.items():
            ours[name].append(rates[name])
            work = make()
            time.sleep(0.1)  # PyTorch starts each burst on a rested GPU.
            theirs[name].append(pytorch_rate(work))

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'benchmark':28} {'gpugate':>10} {'PyTorch':>10}  ratio  target")
    missed = False
    for name, (_, target) in table.items():
        mine, peer = statistics.median(ours[name]), statistics.median(theirs[name])
        missed |= mine / peer < target
        print(f"{name:28} {mine:10.4g} {peer:10.4g}  {mine / peer:.3f}  {target}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
