"""Token-by-token decoding, which the cost of launching small kernels limits.

gpugate check -- python decode.py
"""

import argparse

import torch
from model import DEVICE, HEADS, WIDTH, make_model, timed

parser = argparse.ArgumentParser()
parser.add_argument("--tokens", type=int, default=256)
parser.add_argument("--layers", type=int, default=8)
options = parser.parse_args()

model = make_model(options.layers)
shape = (2, 1, HEADS, options.tokens, WIDTH // HEADS)
caches = [
    torch.zeros(shape, device=DEVICE, dtype=torch.bfloat16).unbind()
    for _ in range(options.layers)
]
token = torch.zeros((1, 1), device=DEVICE, dtype=torch.long)
with torch.no_grad():
    for position in range(options.tokens):
        with timed("token_time"):
            token = model(token, caches, position).argmax(-1)
