"""The values of a row's operands, which every library makes alike from the seed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from breadth.row import Draw, Function, Row
from libraries import Array
from way import noise

Shape = tuple[int, ...]
Generator = Any


def uniform(low: float, high: float) -> Function:
    return lambda rng, shape: rng.random(shape, np.float32) * (high - low) + low


def normal(rng: Generator, shape: Shape) -> Array:
    return rng.standard_normal(shape, np.float32)


def dominant(rng: Generator, shape: Shape) -> Array:
    """Well conditioned, as its triangles are, and with a determinant near 1."""
    return normal(rng, shape) * (0.2 / math.sqrt(shape[-1])) + np.eye(*shape[-2:], dtype=np.float32)


def definite(rng: Generator, shape: Shape) -> Array:
    matrix = dominant(rng, shape)
    return (matrix + matrix.swapaxes(-1, -2)) / 2


def spread(rng: Generator, shape: Shape) -> Array:
    """Symmetric, with eigenvalues 1, 2, 3 and so on, whose even gaps keep the eigenvectors well conditioned."""
    vectors = np.linalg.qr(normal(rng, shape))[0]
    matrix = vectors * np.arange(1, shape[-1] + 1, dtype=np.float32) @ vectors.swapaxes(-1, -2)
    return (matrix + matrix.swapaxes(-1, -2)) / 2


def levels(rng: Generator, shape: Shape) -> Array:
    """Values that four bits hold exactly, with both extremes in every group."""
    codes = rng.integers(0, 16, shape)
    codes[..., ::32], codes[..., 1::32] = 0, 15
    return (codes - 8).astype(np.float32) / 64


KINDS: dict[str, Function] = {
    "normal": normal,
    "weight": lambda rng, shape: normal(rng, shape) / math.sqrt(math.prod(shape[1:])),
    "positive": uniform(0.5, 4),
    "unit": uniform(-0.95, 0.95),
    "chance": uniform(0.05, 0.95),
    "above_one": uniform(1.1, 9),
    "near_one": uniform(0.999, 1.001),
    "distinct": lambda rng, shape: rng.permutation(math.prod(shape)).reshape(shape).astype(np.float32) / 1024,
    "sorted": lambda rng, shape: np.sort(normal(rng, shape)),
    "special": lambda rng, shape: rng.choice(np.array([1, -2, 3, np.nan, np.inf, -np.inf], np.float32), shape),
    "signs": lambda rng, shape: np.sign(normal(rng, shape)),
    "dominant": dominant,
    "definite": definite,
    "spread": spread,
    "levels": levels,
    # These keep their own dtype.
    "mask": lambda rng, shape: rng.random(shape, np.float32) < 0.5,
    "bytes": lambda rng, shape: rng.integers(0, 256, shape, np.uint8),
    "complex": lambda rng, shape: normal(rng, shape) + 1j * normal(rng, shape),
    # The libraries convert these in their own ways.
    "order": lambda rng, shape: np.argsort(rng.random(shape)).astype(np.int32),
    "key": lambda rng, shape: rng.integers(1 << 31, size=shape),
}

# The ranges of the kinds that a row of integers may have.
INTEGER_KINDS = {"normal": (-100, 100), "positive": (1, 7)}


@dataclass(frozen=True)
class Operand:
    values: Array
    dtype: str  # Or "index", or "key".


def make_operand(words: list[str], number: int, draw: Draw, rng: Generator) -> Operand:
    kind, _, limit = words[0].partition(":")
    if kind not in (*KINDS, "below", "noise"):
        kind, words = "normal", ["normal", *words]
    shape = draw.dimensions(words[1:])
    if kind == "below":
        return Operand(rng.integers(0, draw.extent(limit), shape, np.int32), "index")
    if kind == "noise":
        return Operand(noise(number, shape), "float32")
    if "int" in draw.dtype and kind in INTEGER_KINDS:
        return Operand(rng.integers(*INTEGER_KINDS[kind], shape).astype(draw.dtype), draw.dtype)
    values = KINDS[kind](rng, shape)
    dtype = draw.dtype if values.dtype == np.float32 else values.dtype.name
    return Operand(values, {"order": "index", "key": "key"}.get(kind, dtype))


def make_operands(row: Row, draw: Draw) -> tuple[list[Operand], list[int | Shape]]:
    """The arrays, and the static operands, which come after them."""
    rng = np.random.default_rng(draw.values_seed)
    entries = [entry.split() for entry in row.operands.split(",")]
    arrays = [make_operand(words, number, draw, rng) for number, words in enumerate(entries) if words[0][0] != "="]
    return arrays, [draw.static(words[0][1:]) for words in entries if words[0][0] == "="]


def lay_out(operand: Operand, layout: str) -> tuple[Operand, Function | None]:
    """The operand as it is stored, and the view that restores it. JAX has no strides, so all time the view."""
    values = operand.values
    if layout == "transposed" and values.ndim >= 2:
        return Operand(np.ascontiguousarray(values.swapaxes(-1, -2)), operand.dtype), lambda x: x.swapaxes(-1, -2)
    if layout == "stepped" and values.ndim >= 1:
        return Operand(np.repeat(values, 2, -1), operand.dtype), lambda x: x[..., ::2]
    return operand, None
