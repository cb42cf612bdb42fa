"""The functions that run through Python only, each written once for all the libraries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from formulas import chain, compile_afresh, written_out
from libraries import Array, Function, Peer
from way import Way, indices, noise

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    function: Function
    inputs: list[Array]
    compiled: bool = True


def arrays(peer: Peer, *shapes: Shape, dtype: str = "float32") -> list[Array]:
    return [peer.typed(noise(number, shape), dtype) for number, shape in enumerate(shapes)]


def arithmetic(peer: Peer, shape: Shape, _: str) -> Workload:
    def function(x: Array, y: Array) -> Array:
        return (x * y + 0.5) * (x - y) + peer.math.abs(x) * 3 - y * y

    return Workload(function, arrays(peer, shape, shape))


def transcendental(peer: Peer, shape: Shape, _: str) -> Workload:
    def function(x: Array, y: Array) -> Array:
        return peer.math.tanh(x) * peer.math.exp(-y * y) + peer.math.log(x * x + 1) * peer.math.sin(y)

    return Workload(function, arrays(peer, shape, shape))


def long_chain(peer: Peer, shape: Shape, letters: str) -> Workload:
    return Workload(chain(peer, letters), arrays(peer, shape, shape))


def uncompiled_chain(peer: Peer, shape: Shape, letters: str) -> Workload:
    return Workload(chain(peer, letters), arrays(peer, shape, shape), compiled=False)


def reduction(peer: Peer, shape: Shape, over: str) -> Workload:
    """Of squares, since a sum that cancels would show little but its order."""
    axes = {"rows": (1,), "columns": (0,), "all": (0, 1)}[over]
    return Workload(lambda x: (x * x).sum(axis=axes), arrays(peer, shape))


def formula_gradient(peer: Peer, shape: Shape, name: str) -> Workload:
    formula = written_out(peer, name, "")
    inputs = arrays(peer, shape, shape, *[shape[1:]] * (2 if name == "layer_norm" else 0))
    gradient = peer.grad(lambda cotangent, *xs: (formula(*xs) * cotangent).sum(), argnums=tuple(range(1, len(inputs))))
    return Workload(lambda *xs: gradient(*xs), inputs)


def broadcast(peer: Peer, shape: Shape, _: str) -> Workload:
    return Workload(lambda x, row, column: (x - column) * row + column, arrays(peer, shape, shape[1:], (shape[0], 1)))


def transposed(peer: Peer, shape: Shape, _: str) -> Workload:
    return Workload(lambda x, y: x * 2 + y.T, arrays(peer, shape, shape[::-1]))


def embedding(peer: Peer, shape: Shape, part: str) -> Workload:
    words, width, tokens = shape
    table, cotangent = arrays(peer, (words, width), (tokens, width))
    ids = peer.array(indices(2, (tokens,), words))
    if part == "lookup":
        return Workload(lambda table, ids: peer.embed(table, ids), [table, ids])
    gradient = peer.grad(lambda table, ids, cotangent: (peer.embed(table, ids) * cotangent).sum())
    return Workload(lambda *xs: gradient(*xs), [table, ids, cotangent])


def logistic_gradient(peer: Peer, shape: Shape, dtype: str) -> Workload:
    def loss(weights: Array, bias: Array, x: Array, labels: Array) -> Array:
        logits = x @ weights + bias
        return (peer.softplus(logits) - labels * logits).mean()

    gradient = peer.grad(loss, argnums=(0, 1))
    values = noise(0, shape[1:]) / 8, np.array(0.5), noise(1, shape), indices(2, shape[:1], 2)
    return Workload(lambda *xs: gradient(*xs), [peer.typed(value, dtype) for value in values])


def per_example_gradients(peer: Peer, shape: Shape, _: str) -> Workload:
    batch, features, hidden, outputs = shape

    def loss(first: Array, second: Array, x: Array, y: Array) -> Array:
        return peer.math.square(peer.math.tanh(x @ first) @ second - y).sum()

    gradients = peer.vmap(peer.grad(loss, argnums=(0, 1)), (None, None, 0, 0))
    first, *rest = arrays(peer, (features, hidden), (hidden, outputs), (batch, features), (batch, outputs))
    return Workload(lambda *xs: gradients(*xs), [first / features**0.5, *rest])


def product(peer: Peer, shape: Shape, details: str) -> Workload:
    """`details` is a type and a layout: `nn`, `tn` or `nt`, where `t` marks an operand that is stored transposed."""
    dtype, layout = details.split(",")
    *batch, m, k, n = shape
    function, left, right = {
        "nn": (lambda a, b: a @ b, (m, k), (k, n)),
        "tn": (lambda a, b: a.T @ b, (k, m), (k, n)),
        "nt": (lambda a, b: a @ b.T, (m, k), (n, k)),
    }[layout]
    return Workload(function, arrays(peer, (*batch, *left), (*batch, *right), dtype=dtype))


def quantized_product(peer: Peer, shape: Shape, bits: str) -> Workload:
    """The codes are drawn and not quantized, so that both libraries have the same ones."""
    outputs, width = shape
    codes = indices(3, (outputs, width * int(bits) // 8), 256).astype(np.uint8).view(np.uint32)
    x, scales, biases = arrays(peer, (1, width), *[(outputs, width // 64)] * 2)
    return Workload(
        lambda *xs: peer.math.quantized_matmul(*xs, group_size=64, bits=int(bits)),
        [x, peer.array(codes), scales, biases],
    )


WORKLOADS: dict[str, Callable[[Peer, Shape, str], Workload]] = {
    "arithmetic": arithmetic,
    "transcendental": transcendental,
    "long_chain": long_chain,
    "uncompiled_chain": uncompiled_chain,
    "reduction": reduction,
    "gradient": formula_gradient,
    "broadcast": broadcast,
    "transposed": transposed,
    "embedding": embedding,
    "logistic": logistic_gradient,
    "per_example": per_example_gradients,
    "product": product,
    "quantized": quantized_product,
}


def workload_ways(peer: Peer, name: str, details: str, shape: Shape) -> dict[str, Way]:
    work = WORKLOADS[name](peer, shape, details)
    peer.force_all(work.inputs)
    functions = {"compiled": compile_afresh(peer, work.function)} if work.compiled else {}
    if peer.eager or not work.compiled:
        functions["eager"] = work.function
    several = isinstance(next(iter(functions.values()))(*work.inputs), tuple | list)

    def to_numpy(result: Array) -> list[Array]:
        return [peer.to_numpy(array) for array in (result if several else [result])]

    force = peer.force_all if several else peer.force
    return {way: Way(function, [work.inputs], force, to_numpy) for way, function in functions.items()}


def linear_ways(peer: Peer, dtype: str, shape: Shape) -> dict[str, Way]:
    """Rows times a layer's weights, which each library may keep in the layout that suits it."""
    m, k, n = shape
    x, weights = peer.typed(noise(0, (m, k)), dtype), noise(1, (k, n))
    layouts = {"nn": (lambda x, w: x @ w, weights), "nt": (lambda x, w: x @ w.T, weights.T.copy())}
    ways = {}
    for layout, (function, values) in layouts.items():
        way, function = ("eager", function) if peer.eager else ("compiled", peer.compile(function))
        inputs = [x, peer.typed(values, dtype)]
        ways[f"{way}-{layout}"] = Way(function, [inputs], peer.force, lambda result: [peer.to_numpy(result)])
    return ways
