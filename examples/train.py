"""A transformer's training step.

gpugate check --output logits.npy -- python train.py --logits logits.npy
"""

import argparse

from model import make_model, train

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--layers", type=int, default=8)
parser.add_argument(
    "--logits", help="Save the first step's logits in this .npy file; it needs NumPy"
)
options = parser.parse_args()

logits = train(make_model(options.layers), options.steps, options.batch)
if options.logits:
    import numpy

    numpy.save(options.logits, logits.numpy())
