"""A way for a library to compute a row: a function with its inputs."""

import math
import time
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

    def time_calls(self, input_sets: list[list[Array]]) -> float:
        function, force = self.function, self.force
        start = time.perf_counter()
        for inputs in input_sets:
            force(function(*inputs))
        return time.perf_counter() - start

    def time_batch(self, calls: list[list[Array]], least_seconds: float) -> float:
        """Seconds a call, from as many repeats of the calls as take that long."""
        while (seconds := self.time_calls(calls)) < least_seconds:
            calls = calls * 2
        return seconds / len(calls)


def noise(number: int, shape: tuple[int, ...]) -> Array:
    """The same values as `noise` in work.c."""
    hashes = (np.arange(math.prod(shape), dtype=np.uint32) + 1 + (number << 26)) * 2654435761
    hashes = (hashes ^ hashes >> 15) * 2246822519
    return ((hashes >> 8).astype(np.float32) / (1 << 22) - 2).reshape(shape)


def indices(number: int, shape: tuple[int, ...], limit: int) -> Array:
    return ((noise(number, shape).astype(np.float64) + 2) / 4 * limit).astype(np.int32)
