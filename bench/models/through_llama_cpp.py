"""Measures llama.cpp's greedy decoding, and prints the figures as JSON.

Usage: python through_llama_cpp.py MODEL.gguf TOKENS THREADS < PROMPTS, a line each
"""

import json
import sys
import time

import numpy as np
from llama_cpp import Llama, llama_get_logits_ith


def next_token(model: Llama, tokens: list[int]) -> int:
    model.eval(tokens)
    return int(np.ctypeslib.as_array(llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),)).argmax())


def run(model: Llama, prompt: str, count: int) -> dict[str, float | str]:
    tokens = model.tokenize(prompt.encode(), add_bos=False)
    model.reset()
    start = time.perf_counter()
    written = [next_token(model, tokens)]
    prefilled = time.perf_counter()
    for _ in range(count):
        written.append(next_token(model, written[-1:]))
    return {
        "prefill": len(tokens) / (prefilled - start),
        "decode": count / (time.perf_counter() - prefilled),
        "text": model.detokenize(written).decode(errors="replace"),
    }


def main() -> None:
    count, threads = int(sys.argv[2]), int(sys.argv[3])
    model = Llama(sys.argv[1], n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False)
    for prompt in sys.stdin:
        print(json.dumps(run(model, prompt.rstrip("\n"), count)), flush=True)


if __name__ == "__main__":
    main()
