"""Saves a model's log probabilities over some prose, in a process whose environment chooses braze's settings.

Usage: python -m braze predict.py MODEL BITS OUTPUT.npz
"""

import sys
from pydoc_data.topics import topics

from mlx import nn
from mlx_lm import load
from mlx_lm.models.cache import make_prompt_cache

import braze as mx

folder, bits, output = sys.argv[1], int(sys.argv[2]), sys.argv[3]
model, tokenizer = load(folder)
if bits < 16:
    nn.quantize(model, bits=bits)
tokens = mx.array(tokenizer.encode(" ".join(topics["objects"].split()))[:513])
cache = make_prompt_cache(model)
# Many rows and a few take different kernels.
parts = [model(part[None], cache=cache)[0] for part in mx.split(tokens[:-1], list(range(256, 512, 8)))]
mx.savez(output, predicted=nn.log_softmax(mx.concatenate(parts).astype(mx.float32)), following=tokens[1:])
