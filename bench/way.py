"""A way for a library to compute a row: a function with its inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from libraries import Array, Function


@dataclass(frozen=True)
class Way:
    function: Function
    input_sets: list[list[Array]]  # One set, or one for each number of rows.
    force: Callable[[Array], object]
    to_numpy: Callable[[Array], list[Array]] = lambda result: [np.asarray(result)]  # In MLX's layout.
    exact: bool = False  # Nothing is rounded, so any difference is a fault.


def noise(number: int, shape: tuple[int, ...]) -> Array:
    """The same values as `noise` in work.c."""
    hashes = (np.arange(math.prod(shape), dtype=np.uint32) + 1 + (number << 26)) * 2654435761
    hashes = (hashes ^ hashes >> 15) * 2246822519
    return ((hashes >> 8).astype(np.float32) / (1 << 22) - 2).reshape(shape)


def indices(number: int, shape: tuple[int, ...], limit: int) -> Array:
    return ((noise(number, shape).astype(np.float64) + 2) / 4 * limit).astype(np.int32)
