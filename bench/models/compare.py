"""Language models: ollama and mlx-lm on braze, beside ollama's ggml engine, in tokens a second.

It runs in the environment that scripts/install-clients makes, and keeps its models under the build folder.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import braze as mx
from ollama import Server, serving
from weights import mlx_lm, requantize, write_billion, write_small

PROMPT_TOKENS = 128


@dataclass(frozen=True)
class Limits:
    threads: int
    flops: float
    read_speed: float


@dataclass(frozen=True)
class Model:
    name: str
    bits: int
    folder: Path

    @property
    def on_braze(self) -> str:
        return f"{self.name}-{self.bits}-braze"

    @property
    def on_ggml(self) -> str:
        return f"{self.name}-{self.bits}-ggml"


def measure_limits(build: Path) -> Limits:
    worker = build / "bench" / "braze-bench"
    _, threads, _, flops, read_speed = subprocess.check_output([worker], input="about\n", text=True).split()
    return Limits(int(threads), float(flops), float(read_speed))


def prepare(server: Server, name: str, bits: int) -> Model:
    plain = server.home / name
    if not (plain / "model.safetensors").exists():
        (write_small if name == "135m" else write_billion)(plain)
    model = Model(name, bits, plain if bits == 16 else server.home / f"{name}-{bits}")
    if not model.folder.exists():
        mlx_lm("convert", "--hf-path", plain, "--mlx-path", model.folder, "-q", "--q-bits", bits)
    if not server.has(model.on_braze):
        server.create(model.on_braze, model.folder, "--experimental")
    if server.has(model.on_ggml):
        return model
    source = plain
    if bits < 16:
        recipe = server.ask("show", {"model": prepare(server, name, 16).on_ggml})["modelfile"]
        [half] = [line.removeprefix("FROM ") for line in recipe.splitlines() if line.startswith("FROM ")]
        source = server.home / "requantized.gguf"
        requantize(Path(half), source, bits)
    server.create(model.on_ggml, source)
    (server.home / "requantized.gguf").unlink(missing_ok=True)
    return model


def prompt_for(number: int) -> str:
    """Counting, which a model goes on with, at a token a character. Each starts differently, so none is cached."""
    return "".join(f"{100 * (number + 1) + i}," for i in range(PROMPT_TOKENS // 4))


def through_mlx_lm(model: Model, tokens: int, prompts: list[str], activations: str = "exact") -> list[dict[str, Any]]:
    command = [
        sys.executable,
        "-m",
        "braze",
        str(Path(__file__).with_name("through_mlx_lm.py")),
        str(model.folder),
        str(tokens),
    ]
    env = os.environ | {"BRAZE_ACTIVATIONS": activations}
    output = subprocess.check_output(command, input="\n".join(prompts), text=True, env=env)
    return [json.loads(line) for line in output.splitlines()]


def measure(server: Server, model: Model, threads: int) -> dict[tuple[str, str], float]:
    """The median speed of each engine in each phase. Round 0 loads the model, and is left out."""
    rounds, tokens = (5, 128) if model.name == "135m" else (3, 24)
    samples = defaultdict(list)
    for number in range(1 + rounds):
        for engine, name in (("ggml", model.on_ggml), ("ollama", model.on_braze)):
            reply = server.generate(name, prompt_for(number), tokens, num_thread=threads)
            samples[engine, "prefill"].append(reply["prompt_eval_count"] / reply["prompt_eval_duration"] * 1e9)
            samples[engine, "decode"].append(reply["eval_count"] / reply["eval_duration"] * 1e9)
    for name in (model.on_ggml, model.on_braze):
        server.unload(name)
    prompts = [prompt_for(number) for number in range(1 + rounds)]
    for engine, activations in [("mlx-lm", "exact"), ("int8", "int8")][: 1 + (model.bits < 16)]:
        for figures in through_mlx_lm(model, tokens, prompts, activations):
            for phase in ("prefill", "decode"):
                samples[engine, phase].append(figures[phase])
    return {key: statistics.median(values[1:]) for key, values in samples.items()}


def speed_limits(model: Model, limits: Limits) -> dict[str, float]:
    """A prompt's tokens each pass through the layers' matrices, and a new token reads every weight."""
    arrays = mx.load(model.folder / "model.safetensors")
    assert isinstance(arrays, dict)
    matrices = [x for name, x in arrays.items() if ".layers." in name and name.endswith(".weight") and x.ndim == 2]
    weights = sum(x.nbytes for x in matrices) * 8 / model.bits
    return {
        "prefill": limits.flops / (2 * weights),
        "decode": limits.read_speed / sum(x.nbytes for x in arrays.values()),
    }


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def report(model: Model, speeds: dict[tuple[str, str], float], limits: dict[str, float]) -> None:
    for phase, least_share in (("prefill", 0.5), ("decode", 0.6)):
        ggml, limit = speeds["ggml", phase], limits[phase]
        line = f"{model.name:5}{model.bits:3} bits {phase:8}{limit:7.1f}{ggml:7.1f}"
        for speed in (speeds[key] for engine in ("ollama", "mlx-lm", "int8") if (key := (engine, phase)) in speeds):
            met = speed > ggml and speed >= least_share * limit
            line += f"{speed:9.1f}{speed / ggml:6.2f}{speed / limit:5.0%} {verdict(met):6}"
        print(line.rstrip(), flush=True)


def report_memory(model: Model) -> None:
    [figures] = through_mlx_lm(model, 2000, [prompt_for(0)])
    beside, totals = figures["beside_cache"], figures["allocated"]
    early, late = (min(totals[i + 1] - totals[i] for i in span) / 100 for span in (range(3), range(-4, -1)))
    print(f"\nOver 2,000 tokens of mlx-lm at {model.bits} bits:")
    for what, share in figures["peak_shares"].items():
        print(
            f"  peak {what} memory is {share:.2f} times the weights and the cache; target 1.2, {verdict(share <= 1.2)}"
        )
    print(f"  memory beside the cache goes from {beside[0] / 1e6:.1f} to {beside[-1] / 1e6:.1f} MB")
    print(f"  a token allocates {early / 1e6:.2f} MB at first, and {late / 1e6:.2f} MB at the end")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder that holds bench/braze-bench")
    parser.add_argument("--models", nargs="+", choices=["135m", "1b"], default=["135m", "1b"])
    parser.add_argument("--bits", nargs="+", type=int, choices=[16, 8, 4], default=[16, 8, 4])
    options = parser.parse_args()
    with serving(options.build.resolve() / "models") as server:
        models = [prepare(server, name, bits) for name in options.models for bits in options.bits]
        limits = measure_limits(options.build)
        print(f"{limits.threads} threads: {limits.read_speed / 1e9:.1f} GB/s read, {limits.flops / 1e9:.0f} GFLOP/s")
        print("After each speed come its ratio to ggml's, and its share of the limit.")
        print(f"{'Tokens a second':22}{'limit':>7}{'ggml':>7}{'ollama':>9}{'mlx-lm':>27}{'mlx-lm, int8':>27}")
        for model in models:
            report(model, measure(server, model, limits.threads), speed_limits(model, limits))
        if "AVX2=1" not in server.log.read_text():
            print("ggml did not use AVX2.")
        if re.search(r"(VNNI|AMX_INT8|BF16)=1", server.log.read_text()):
            print("ggml used VNNI, AMX or bfloat16 instructions, so the column to compare with its prefill is int8.")
    report_memory(min(models, key=lambda model: (model.name != "135m", model.bits)))


if __name__ == "__main__":
    main()
