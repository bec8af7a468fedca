"""Data-parallel training, with one process for each GPU.

On one machine:  gpugate check -- torchrun --nproc-per-node gpu data_parallel.py
On a fleet, define a workload with the scope "group" and the command [python, data_parallel.py].
"""

import argparse
import os

import torch
from model import DEVICE, make_model, train
from torch import distributed

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--layers", type=int, default=8)
options = parser.parse_args()

if DEVICE == "cuda":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
distributed.init_process_group("nccl" if DEVICE == "cuda" else "gloo")
model = torch.nn.parallel.DistributedDataParallel(make_model(options.layers))
torch.manual_seed(distributed.get_rank())
train(model, options.steps, options.batch)
distributed.destroy_process_group()
