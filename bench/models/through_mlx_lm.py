"""Measures mlx-lm on braze, and prints the figures as JSON.

Usage: python -m braze through_mlx_lm.py MODEL TOKENS < PROMPTS, a line each
"""

import json
import sys
from pathlib import Path
from typing import Any

import mlx_lm
from mlx.utils import tree_flatten
from mlx_lm.models.cache import make_prompt_cache

import braze as mx


def nbytes(tree: Any) -> int:  # noqa: ANN401
    return sum(x.nbytes for _, x in tree_flatten(tree))


def resident(field: str) -> int:
    [line] = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field)]
    return int(line.split()[1]) * 1024


def run(model: Any, tokenizer: Any, prompt: str, tokens: int) -> dict[str, Any]:  # noqa: ANN401
    cache = make_prompt_cache(model)
    mx.reset_peak_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    hosts_own = resident("VmRSS") - nbytes(model.parameters())
    allocated, beside_cache = [], []
    for step in mlx_lm.stream_generate(model, tokenizer, prompt, max_tokens=tokens, prompt_cache=cache):
        if tokens > 1000 and step.generation_tokens % 100 == 50:
            mx.synchronize()
            allocated.append(mx.stats()["bytes_allocated"])
            beside_cache.append(mx.get_active_memory() - sum(layer.nbytes for layer in cache))
    needed = nbytes(model.parameters()) + sum(layer.nbytes for layer in cache)
    return {
        "prefill": step.prompt_tps,
        "decode": step.generation_tps,
        "peak_shares": {"array": mx.get_peak_memory() / needed, "resident": (resident("VmHWM") - hosts_own) / needed},
        "allocated": allocated,
        "beside_cache": beside_cache,
    }


def main() -> None:
    model, tokenizer = mlx_lm.load(sys.argv[1])[:2]
    tokenizer.eos_token_ids = set()
    for prompt in sys.stdin:
        print(json.dumps(run(model, tokenizer, prompt.rstrip("\n"), int(sys.argv[2]))), flush=True)


if __name__ == "__main__":
    main()
