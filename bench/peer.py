"""One library's side of the benchmark: `peer.py mlx|jax|torch` answers the requests that workers.py describes.

`python -m braze peer.py mlx` runs the same source on braze.
"""

import sys
import time

import numpy as np

from convolution import convolution_ways
from formulas import formula_ways
from libraries import LOADERS, Array, Peer
from routines import ROUTINES, routine_ways
from scans import scan_ways
from training import training_ways
from way import Way
from workers import answer, take_standard_output
from workloads import WORKLOADS, linear_ways, workload_ways

BATCH_SECONDS = 0.025
FIRST_TIMED_ROWS = 3
UNTIMED_CALLS = {"growing": 1, "grown": 2}


def list_ways(peer: Peer, function: str, shape: tuple[int, ...], untimed: int) -> dict[str, Way]:
    name, _, details = function.partition(":")
    peer.allow_float64("float64" in details)
    if name in WORKLOADS:
        return workload_ways(peer, name, details, shape)
    if name == "linear":
        return linear_ways(peer, details, shape)
    if name == "train":
        return training_ways(peer, details, shape)
    if name in ("conv", "conv_vjp"):
        return convolution_ways(peer, details, shape, gradients=name == "conv_vjp")
    if name in ("scan", "scan_grad"):
        return scan_ways(peer, details, shape, gradients=name == "scan_grad")
    if name in ROUTINES:
        return routine_ways(peer, name, shape)
    rows, columns = shape
    first_rows = FIRST_TIMED_ROWS - untimed if untimed else rows
    return formula_ways(peer, name, details, range(first_rows, rows + 1), columns)


class Case:
    """A function with its inputs, in each way that the library can compute it."""

    def __init__(self, peer: Peer, mode: str, function: str, shape: tuple[int, ...]) -> None:
        self.untimed = UNTIMED_CALLS.get(mode, 0)
        self.mode = mode
        self.ways = list_ways(peer, function, shape, self.untimed)

    def warm_up(self) -> "Case":
        """As far as its mode allows."""
        if self.mode == "steady":
            for way in self.ways:
                self.settle(way)
        return self

    def settle(self, name: str) -> None:
        """The first call compiles, and malloc takes several more before it reuses its large blocks."""
        way = self.ways[name]
        way.time_calls(way.input_sets)
        deadline = time.perf_counter() + 1
        for _ in range(12):
            if time.perf_counter() < deadline:
                way.time_calls(way.input_sets)

    def time(self, name: str) -> float:
        way = self.ways[name]
        way.time_calls(way.input_sets[: self.untimed])
        calls = way.input_sets[self.untimed :]
        seconds = way.time_batch(calls, BATCH_SECONDS if self.mode == "steady" else 0)
        if self.mode == "compile":
            seconds -= min(way.time_batch(calls, 0) for _ in range(5))
        return seconds

    def results(self, name: str) -> list[Array]:
        """Each as a line of float32, which holds the indices of the sorts exactly."""
        way = self.ways[name]
        lines = [array.ravel() for array in way.to_numpy(way.function(*way.input_sets[-1]))]
        return [line.view(np.float32) if line.dtype == np.complex64 else line.astype(np.float32) for line in lines]

    def save(self, way: str, path: str) -> None:
        np.concatenate(self.results(way)).tofile(path)

    def difference(self, way: str, path: str) -> float:
        ours = self.results(way)
        saved = np.split(np.fromfile(path, np.float32), np.cumsum([line.size for line in ours[:-1]], dtype=int))
        pairs = list(zip(ours, saved, strict=True))
        if self.ways[way].exact:
            return float(not all(np.array_equal(a, b) for a, b in pairs))
        return float(np.max([np.abs(a - b).max() / np.abs(a).max() for a, b in pairs]))


def start_compiler(peer: Peer) -> None:
    """Leaves the library's own start-up out of a first call."""
    for function in ("softmax", "gelu"):
        Case(peer, "steady", function, (8, 24)).warm_up()


def main() -> None:
    answers = take_standard_output()
    peer = LOADERS[sys.argv[1]]()
    started = False
    for request in sys.stdin:
        match request.split():
            case ["about"]:
                print(peer.version, file=answers)
            case ["prepare", mode, function, *extents]:
                if mode != "steady" and not started:
                    start_compiler(peer)
                    started = True
                case = Case(peer, mode, function, tuple(map(int, extents))).warm_up()
                print(*case.ways, file=answers)
            case words:
                print(answer(case, words), file=answers)


if __name__ == "__main__":
    main()
