"""The functions of work.c, for the libraries that are called from Python."""

import itertools
import math
from types import FunctionType

from libraries import EPSILON, Array, Function, Peer
from way import Way, noise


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


def formula_ways(peer: Peer, name: str, letters: str, row_counts: range, columns: int) -> dict[str, Way]:
    function, builtin = written_out(peer, name, letters), peer.builtins.get(name)
    functions = {"compiled": compile_afresh(peer, function)}
    if builtin:
        functions["compiled-builtin"] = compile_afresh(peer, builtin)
    if peer.eager:
        functions["eager-builtin" if builtin else "eager"] = builtin or function
    input_sets = [make_inputs(peer, name, rows, columns) for rows in row_counts]
    return {way: Way(functions[way], input_sets, peer.force) for way in functions}
