"""What transformers computes, in float32."""

import functools

import torch
from transformers import AutoModelForCausalLM


@functools.cache
def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@torch.no_grad()
def logits(folder, tokens):
    return load(folder)(torch.tensor([tokens])).logits[0].numpy()


def greedy(folder, tokens, count):
    given = torch.tensor([tokens])
    both = load(folder).generate(given, attention_mask=torch.ones_like(given), do_sample=False, max_new_tokens=count)
    return both[0, len(tokens) :].tolist()
