"""The small transformer that the examples share. It needs only PyTorch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WORDS = 8192
WIDTH = 1024
HEADS = 16

Cache = tuple[Tensor, Tensor]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x: Tensor, cache: Cache | None, position: int) -> Tensor:
        q, k, v = (
            self.qkv(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        if cache is not None:
            cache[0][:, :, position], cache[1][:, :, position] = k[:, :, 0], v[:, :, 0]
            k, v = cache
        heads = nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=cache is None
        )
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(layers))
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(
        self, tokens: Tensor, caches: list[Cache] | None = None, position: int = 0
    ) -> Tensor:
        x = self.embedding(tokens)
        for layer, block in enumerate(self.blocks):
            x = block(x, caches[layer] if caches else None, position)
        return self.head(x)


def make_model(layers: int) -> Transformer:
    """Returns the same weights every time, so that the answers can be compared."""
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return Transformer(layers).bfloat16()


@contextmanager
def timed(metric: str) -> Iterator[None]:
    """Prints a sample for gpugate. The GPU works behind the host's back, so this waits for it."""
    start = time.perf_counter()
    yield
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    print(f"gpugate: {metric} {time.perf_counter() - start:.7f} s")


@torch.no_grad()
def descend(model: nn.Module) -> None:
    """Takes a step of plain SGD. torch.optim would import the compiler, which takes seconds."""
    for parameter in model.parameters():
        if parameter.grad is not None:
            parameter.add_(parameter.grad, alpha=-0.01)
    model.zero_grad()


def train(model: nn.Module, steps: int, batch: int) -> Tensor:
    """Trains on one batch of random tokens, and returns the logits of the first step."""
    tokens = torch.randint(WORDS, (batch, 1025), device=DEVICE)
    for step in range(steps):
        with timed("step_time"):
            logits = model(tokens[:, :-1])
            loss = nn.functional.cross_entropy(
                logits.flatten(0, 1).float(), tokens[:, 1:].flatten()
            )
            loss.backward()
            descend(model)
        if step == 0:
            first_logits = logits[0, :64].detach().float().cpu()
    print(f"gpugate: loss {loss.item()}")
    return first_logits
