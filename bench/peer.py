"""One peer's side of the benchmark: `peer.py mlx|jax|torch` answers the requests that workers.py describes."""

import itertools
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

Array = Any
Function = Callable[..., Array]

BATCH_SECONDS = 0.025
FIRST_TIMED_ROWS = 3
UNTIMED_CALLS = {"growing": 1, "grown": 2}
EPSILON = 1e-5


@dataclass(frozen=True)
class Peer:
    version: str
    math: Any  # A module with NumPy's names.
    erf: Function
    rsqrt: Function
    sigmoid: Function
    row_max: Function
    builtins: dict[str, Function]
    array: Function
    compile: Callable[[Function], Function]
    force: Callable[[Array], object]
    eager: bool = True


def load_mlx() -> Peer:
    import mlx.core as mx
    from mlx import nn

    return Peer(
        version=mx.__version__,
        math=mx,
        erf=mx.erf,
        rsqrt=mx.rsqrt,
        sigmoid=mx.sigmoid,
        row_max=lambda x: mx.max(x, axis=-1, keepdims=True),
        builtins={
            "gelu": lambda x: nn.gelu(x),
            "softmax": lambda x: mx.softmax(x, axis=-1),
            "layer_norm": lambda x, gain, bias: mx.fast.layer_norm(x, gain, bias, EPSILON),
        },
        array=mx.array,
        compile=mx.compile,
        force=mx.eval,
    )


def load_jax() -> Peer:
    import jax

    # Every result is awaited at once, so handing the call to another thread would only add to its time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_compilation_cache", False)
    return Peer(
        version=jax.__version__,
        math=jax.numpy,
        erf=jax.lax.erf,
        rsqrt=jax.lax.rsqrt,
        sigmoid=jax.nn.sigmoid,
        row_max=lambda x: x.max(axis=-1, keepdims=True),
        builtins={
            "gelu": lambda x: jax.nn.gelu(x, approximate=False),
            "softmax": lambda x: jax.nn.softmax(x, axis=-1),
            "layer_norm": lambda x, gain, bias: jax.nn.standardize(x, axis=-1, epsilon=EPSILON) * gain + bias,
        },
        array=jax.numpy.array,
        compile=jax.jit,
        force=lambda x: x.block_until_ready(),
        eager=False,  # Without jit, JAX compiles and dispatches each op alone.
    )


def load_torch() -> Peer:
    import torch
    from torch.nn import functional

    torch.set_grad_enabled(False)
    return Peer(
        version=torch.__version__,
        math=torch,
        erf=torch.erf,
        rsqrt=torch.rsqrt,
        sigmoid=torch.sigmoid,
        row_max=lambda x: x.amax(dim=-1, keepdim=True),
        builtins={
            "gelu": lambda x: functional.gelu(x),
            "softmax": lambda x: torch.softmax(x, dim=-1),
            "layer_norm": lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias, EPSILON),
        },
        array=torch.tensor,
        compile=lambda function: torch.compile(function, fullgraph=True),
        force=id,  # A call has finished when it returns.
    )


def chain(peer: Peer, letters: str) -> Function:
    steps: dict[str, Function] = {
        "a": lambda value, x, y: value + y,
        "s": lambda value, x, y: value - x,
        "m": lambda value, x, y: value * y,
        "x": lambda value, x, y: peer.math.maximum(value, x),
        "t": lambda value, x, y: peer.math.tanh(value),
        "g": lambda value, x, y: peer.sigmoid(value),
    }

    def function(x: Array, y: Array) -> Array:
        value = x
        for letter in letters:
            value = steps[letter](value, x, y)
        return value

    return function


def written_out(peer: Peer, name: str, letters: str) -> Function:
    """The function as work.c has it."""

    def gelu(x: Array) -> Array:
        return x * 0.5 * (peer.erf(x * math.sqrt(0.5)) + 1)

    def softmax(x: Array) -> Array:
        weights = peer.math.exp(x - peer.row_max(x))
        return weights / weights.sum(axis=-1, keepdims=True)

    def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = (centred * centred).mean(axis=-1, keepdims=True)
        return centred * peer.rsqrt(variance + EPSILON) * gain + bias

    functions: dict[str, Function] = {
        "chain": chain(peer, letters),
        "sum": lambda a, b, c: a + b + c,
        "gelu": gelu,
        "softmax": softmax,
        "layer_norm": layer_norm,
        "matmul": lambda a, b: a @ b,
    }
    return functions[name]


def noise(number: int, shape: tuple[int, ...]) -> Array:
    """The same values as `noise` in work.c."""
    hashes = (np.arange(math.prod(shape), dtype=np.uint32) + 1 + (number << 26)) * 2654435761
    hashes = (hashes ^ hashes >> 15) * 2246822519
    return ((hashes >> 8).astype(np.float32) / (1 << 22) - 2).reshape(shape)


def make_inputs(peer: Peer, name: str, rows: int, columns: int) -> list[Array]:
    matrices = {"chain": 2, "sum": 3, "matmul": 2}.get(name, 1)
    vectors = 2 if name == "layer_norm" else 0
    shapes = [(rows, columns)] * matrices + [(columns,)] * vectors
    inputs = [peer.array(noise(number, shape)) for number, shape in enumerate(shapes)]
    for array in inputs:
        peer.force(array)
    return inputs


SERIAL_NUMBERS = itertools.count()


def compile_afresh(peer: Peer, function: Function) -> Function:
    """Compiles a copy, since torch remembers the shapes that a code object has met and specialises less for them."""
    code = function.__code__.replace(co_name=f"function_{next(SERIAL_NUMBERS)}")
    return peer.compile(FunctionType(code, function.__globals__, closure=function.__closure__))


def list_ways(peer: Peer, name: str, letters: str) -> dict[str, Function]:
    function, builtin = written_out(peer, name, letters), peer.builtins.get(name)
    ways = {"compiled": compile_afresh(peer, function)}
    if builtin:
        ways["compiled-builtin"] = compile_afresh(peer, builtin)
    if peer.eager:
        ways["eager-builtin" if builtin else "eager"] = builtin or function
    return ways


class Case:
    """A function with its inputs, warmed up as far as its mode allows."""

    def __init__(self, peer: Peer, mode: str, function: str, rows: int, columns: int) -> None:
        name, _, letters = function.partition(":")
        self.untimed = UNTIMED_CALLS.get(mode, 0)
        first_rows = FIRST_TIMED_ROWS - self.untimed if self.untimed else rows
        self.mode = mode
        self.force = peer.force
        self.ways = list_ways(peer, name, letters)
        self.input_sets = [make_inputs(peer, name, count, columns) for count in range(first_rows, rows + 1)]
        for way in self.ways:
            if mode == "steady":
                self.settle(way)

    def settle(self, way: str) -> None:
        """The first call compiles, and malloc takes several more before it reuses its large blocks."""
        self.time_calls(way, self.input_sets)
        deadline = time.perf_counter() + 1
        for _ in range(12):
            if time.perf_counter() < deadline:
                self.time_calls(way, self.input_sets)

    def time_calls(self, way: str, input_sets: list[list[Array]]) -> float:
        function, force = self.ways[way], self.force
        start = time.perf_counter()
        for inputs in input_sets:
            force(function(*inputs))
        return time.perf_counter() - start

    def time(self, way: str) -> float:
        self.time_calls(way, self.input_sets[: self.untimed])
        calls = self.input_sets[self.untimed :]
        while (seconds := self.time_calls(way, calls)) < BATCH_SECONDS and self.mode == "steady":
            calls = calls * 2
        return seconds / len(calls)

    def difference(self, way: str, path: str) -> float:
        ours = np.asarray(self.ways[way](*self.input_sets[-1]))
        saved = np.fromfile(path, np.float32).reshape(ours.shape)
        return float(np.abs(ours - saved).max() / np.abs(ours).max())


def main() -> None:
    # The libraries and their compilers may print, and that must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    peer = {"mlx": load_mlx, "jax": load_jax, "torch": load_torch}[sys.argv[1]]()
    for function in ("softmax", "gelu"):  # Leaves the library's own start-up out of a first call.
        case = Case(peer, "steady", function, 8, 24)
    for request in sys.stdin:
        match request.split():
            case ["about"]:
                print(peer.version, file=answers)
            case ["prepare", mode, function, rows, columns]:
                case = Case(peer, mode, function, int(rows), int(columns))
                print(*case.ways, file=answers)
            case ["time", way]:
                print(case.time(way), file=answers)
            case ["compare", way, path]:
                print(case.difference(way, path), file=answers)
            case _:
                sys.exit(f"did not expect {request!r}")


if __name__ == "__main__":
    main()
