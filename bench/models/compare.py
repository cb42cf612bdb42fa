"""Language models: ollama and mlx-lm on braze, beside llama.cpp, in tokens a second.

It runs in the environment that scripts/install-clients and scripts/install-llama-cpp make.
It keeps its models under the build folder.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import braze as mx
from ollama import Server, serving
from to_gguf import write_gguf
from weights import mlx_lm, write_billion, write_small

PROMPT_TOKENS = 128
LEAST_SHARES = {"prefill": 0.5, "decode": 0.6}

Ask = Callable[[str], str]
Speeds = dict[str, float]  # Tokens a second, by phase.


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
    def in_ollama(self) -> str:
        return f"{self.name}-{self.bits}"

    @property
    def gguf(self) -> Path:
        return self.folder.with_name(f"{self.name}-{self.bits}.gguf")


@contextlib.contextmanager
def answering(command: list[str | Path], **variables: str) -> Iterator[Ask]:
    """A program that answers each line with another."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | variables) as process:

        def ask(request: str) -> str:
            assert process.stdin
            assert process.stdout
            print(request, file=process.stdin, flush=True)
            answer: str = process.stdout.readline()
            return answer or sys.exit(f"{command} gave no answer")

        yield ask


def measure_limits(machine: Ask) -> Limits:
    _, threads, _, flops, read_speed = machine("about").split()
    return Limits(int(threads), float(flops), float(read_speed))


def prepare(server: Server, name: str, bits: int) -> Model:
    plain = server.home / name
    if not (plain / "model.safetensors").exists():
        (write_small if name == "135m" else write_billion)(plain)
    model = Model(name, bits, plain if bits == 16 else server.home / f"{name}-{bits}")
    if not model.folder.exists():
        mlx_lm("convert", "--hf-path", plain, "--mlx-path", model.folder, "-q", "--q-bits", bits)
    if not server.has(model.in_ollama):
        server.create(model.in_ollama, model.folder)
    if not model.gguf.exists():
        write_gguf(plain, model.gguf, bits)
    return model


def prompt_for(number: int) -> str:
    """Counting, which a model goes on with, at a token a character. Each starts differently, so none is cached."""
    return "".join(f"{100 * (number + 1) + i}," for i in range(PROMPT_TOKENS // 4))


def mlx_lm_for(model: Model, tokens: int, activations: str = "exact") -> contextlib.AbstractContextManager[Ask]:
    script = Path(__file__).with_name("through_mlx_lm.py")
    return answering([sys.executable, "-m", "braze", script, model.folder, str(tokens)], BRAZE_ACTIVATIONS=activations)


def llama_cpp_for(model: Model, tokens: int, threads: int) -> contextlib.AbstractContextManager[Ask]:
    script = Path(__file__).with_name("through_llama_cpp.py")
    return answering([sys.executable, script, model.gguf, str(tokens), str(threads)])


def through_script(ask: Ask, prompt: str) -> Speeds:
    figures = json.loads(ask(prompt))
    return {phase: figures[phase] for phase in LEAST_SHARES}


def through_ollama(server: Server, name: str, tokens: int, prompt: str) -> Speeds:
    reply = server.generate(name, prompt, tokens)
    return {
        "prefill": reply["prompt_eval_count"] / reply["prompt_eval_duration"] * 1e9,
        "decode": reply["eval_count"] / reply["eval_duration"] * 1e9,
    }


def speed_limits(model: Model, limits: Limits) -> Speeds:
    """A prompt's tokens each pass through the layers' matrices, and a new token reads every weight."""
    arrays = mx.load(model.folder / "model.safetensors")
    assert isinstance(arrays, dict)
    matrices = [x for name, x in arrays.items() if ".layers." in name and name.endswith(".weight") and x.ndim == 2]
    weights = sum(x.nbytes for x in matrices) * 8 / model.bits
    return {
        "prefill": limits.flops / (2 * weights),
        "decode": limits.read_speed / sum(x.nbytes for x in arrays.values()),
    }


def measure(server: Server, model: Model, machine: Ask, threads: int) -> dict[str, Speeds]:
    """The medians of each engine and of the limit. All take turns, since a shared machine's own speed drifts."""
    rounds, tokens = (7, 128) if model.name == "135m" else (3, 24)
    samples = defaultdict(list)
    with contextlib.ExitStack() as stack:
        modes = [("mlx-lm", "exact"), ("int8", "int8")][: 1 + (model.bits < 16)]
        turns: list[tuple[str, Callable[[str], Speeds]]] = [
            ("limit", lambda _: speed_limits(model, measure_limits(machine))),
            ("llama.cpp", partial(through_script, stack.enter_context(llama_cpp_for(model, tokens, threads)))),
            ("ollama", partial(through_ollama, server, model.in_ollama, tokens)),
        ]
        for engine, mode in modes:
            turns.append((engine, partial(through_script, stack.enter_context(mlx_lm_for(model, tokens, mode)))))
        for number in range(1 + rounds):  # The first loads the models, and is left out.
            first = number % len(turns)
            for engine, run in turns[first:] + turns[:first]:
                samples[engine].append(run(prompt_for(number)))
    server.unload(model.in_ollama)
    return {
        engine: {phase: statistics.median(speeds[phase] for speeds in rows[1:]) for phase in LEAST_SHARES}
        for engine, rows in samples.items()
    }


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def report(model: Model, speeds: dict[str, Speeds]) -> None:
    for phase, least_share in LEAST_SHARES.items():
        peer, limit = speeds["llama.cpp"][phase], speeds["limit"][phase]
        line = f"{model.name:5}{model.bits:3} bits {phase:8}{limit:7.1f}{peer:10.1f}"
        for speed in (speeds[engine][phase] for engine in ("ollama", "mlx-lm", "int8") if engine in speeds):
            met = speed > peer and speed >= least_share * limit
            line += f"{speed:9.1f}{speed / peer:6.2f}{speed / limit:5.0%} {verdict(met):6}"
        print(line.rstrip(), flush=True)


def report_memory(model: Model) -> None:
    with mlx_lm_for(model, 2000) as ask:
        figures = json.loads(ask(prompt_for(0)))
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
    os.environ["BRAZE_DEVICE"] = "cpu"  # As llama.cpp is built for.
    with (
        serving(options.build.resolve() / "language-models") as server,
        answering([options.build / "bench" / "braze-bench"]) as machine,
    ):
        models = [prepare(server, name, bits) for name in options.models for bits in options.bits]
        limits = measure_limits(machine)
        print(f"{limits.threads} threads: {limits.read_speed / 1e9:.1f} GB/s read, {limits.flops / 1e9:.0f} GFLOP/s")
        print("After each speed come its ratio to llama.cpp's, and its share of the limit.")
        print("Below 16 bits llama.cpp rounds its activations to 8 bits, as braze does only in the last column.")
        print(f"{'Tokens a second':22}{'limit':>7}{'llama.cpp':>10}{'ollama':>9}{'mlx-lm':>27}{'mlx-lm, int8':>27}")
        for model in models:
            report(model, measure(server, model, machine, limits.threads))
    report_memory(min(models, key=lambda model: (model.name != "135m", model.bits)))


if __name__ == "__main__":
    main()
