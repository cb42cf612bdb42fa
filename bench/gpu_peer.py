"""One library's side of gpu.py: `gpu_peer.py LIBRARY WAY DEVICE` answers a request on one line with a line of JSON.

about ROW           the library's version, once it has started up for rows of that kind
first ROW ROUND     the seconds of a call that was never made before, and a sample of its results
prepare ROW         a sample of the results of a row that is to be repeated
time ROW            the median seconds of repeated calls

The answer to a request that fails is null.
"""

import json
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from functools import cache

import numpy as np

from formulas import compile_afresh, written_out
from gpu_libraries import GPU_LOADERS, GpuPeer
from gpu_rows import GPU_ROWS, TRAIN, VARIANTS, formula_of, input_shapes
from gpu_training import STEPS_BEFORE_CAPTURE, FunctionalTrainer, TorchTrainer
from libraries import Array, Function
from rows import Row
from way import noise

WARMING_SECONDS = 0.5  # In which braze has the driver compile the kernels that it began by interpreting.
SETTLING_SECONDS, TIMED_SECONDS, FEWEST_CALLS = 0.015, 0.03, 9
TILE_ROWS, SAMPLED_ROWS, REHEARSED_ROWS = 256, 16, 512


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call: Callable[[], object], duration: float) -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + duration
    while len(samples) < FEWEST_CALLS or time.perf_counter() < deadline:
        samples.append(seconds_of(call))
    return statistics.median(samples)


def make_input(peer: GpuPeer, number: int, shape: tuple[int, ...], dtype: str) -> Array:
    """A tall matrix is made on the device, from differently scaled copies of one tile."""
    if len(shape) == 1 or shape[0] <= TILE_ROWS:
        return peer.resident(noise(number, shape))
    scales = np.linspace(0.5, 1.5, shape[0] // TILE_ROWS, dtype=np.float32).reshape(-1, 1, 1)
    array = (peer.array(scales) * peer.array(noise(number, (1, TILE_ROWS, shape[1])))).reshape(shape)
    kind = getattr(peer.math, dtype)
    array = array.to(kind) if peer.name == "torch" else array.astype(kind)
    peer.force(array)
    return array


def varied(formula: Function, variant: Function) -> Function:
    return lambda x, *rest: formula(variant(x), *rest)


class Formula:
    def __init__(self, peer: GpuPeer, row: Row, variant: str, most_rows: int) -> None:
        name, dtype = formula_of(row)
        shapes = [(min(shape[0], most_rows), shape[1]) if shape[1:] else shape for shape in input_shapes(row)]
        inputs = [make_input(peer, number, shape, dtype) for number, shape in enumerate(shapes)]
        if name == "copy":
            function = peer.math.empty_like(inputs[0]).copy_
        else:
            formula = written_out(peer, name, "")
            function = compile_afresh(peer, varied(formula, getattr(peer.math, variant)) if variant else formula)
        force = peer.force
        self.call: Callable[[], object] = lambda: force(function(*inputs))
        self.first_seconds = seconds_of(self.call)
        last = shapes[0][0] - 1
        stride = last // SAMPLED_ROWS + 2
        self.sample = [peer.to_numpy(function(*inputs)[last % stride :: stride]).ravel().tolist()]


class Training:
    """Its sample is the first gradients, and enough losses to show that a captured step updates the weights."""

    def __init__(self, peer: GpuPeer, way: str) -> None:
        trainer = (TorchTrainer if peer.name == "torch" else FunctionalTrainer)(peer, way)
        self.call: Callable[[], object] = trainer.step
        losses = []
        peer.force_all(trainer.weights if isinstance(trainer, TorchTrainer) else trainer.state)
        self.first_seconds = seconds_of(lambda: losses.append(trainer.step()))
        means = [peer.to_numpy(array).ravel().tolist() for array in trainer.means()]
        losses += [trainer.step() for _ in range(STEPS_BEFORE_CAPTURE + 4)]
        self.sample = [*means, losses]


def start_up(peer: GpuPeer, multiplies: bool) -> None:
    """Leaves the start of the library, its compiler and cuBLAS out of a first call, with ops that no row has."""
    x = make_input(peer, 0, (1024, 1024), "float32")
    functions: list[Function] = [lambda x: peer.math.sin(x), lambda x: peer.row_max(peer.math.cos(x))]
    for function in [*functions, lambda x: peer.math.tanh(x @ x)] if multiplies else functions:
        peer.force(compile_afresh(peer, function)(x))


def main() -> None:
    # The libraries and their compilers may print, and that must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    library, way, device = sys.argv[1:]
    peer = GPU_LOADERS[library](device)
    rows = {row.name: row for row in GPU_ROWS}
    started = cache(lambda multiplies: start_up(peer, multiplies))
    training = cache(lambda: Training(peer, way))

    def make_case(row: Row, variant: str = "") -> Formula | Training:
        started(row.function == TRAIN)
        if row.function == TRAIN:
            return training()
        return Formula(peer, row, variant, row.shape[0] if device == "cuda" else REHEARSED_ROWS)

    kept_case = cache(make_case)

    def answer(request: list[str]) -> object:
        match request:
            case ["about", name]:
                started(rows[name].function == TRAIN)
                return peer.version
            case ["first", name, round_number]:
                case = make_case(rows[name], VARIANTS[int(round_number)])
                return case.first_seconds, case.sample
            case ["prepare", name]:
                case = kept_case(rows[name])
                median_seconds(case.call, WARMING_SECONDS)
                return case.sample
            case ["time", name]:
                call = kept_case(rows[name]).call
                median_seconds(call, SETTLING_SECONDS)
                return median_seconds(call, TIMED_SECONDS)
        sys.exit(f"did not expect {request}")

    for request in sys.stdin:
        try:
            print(json.dumps(answer(request.split())), file=answers)
        except Exception:
            traceback.print_exc(limit=-4, chain=False)
            print("null", file=answers)


if __name__ == "__main__":
    main()
