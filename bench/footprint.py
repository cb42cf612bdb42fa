"""One sample for growth.py, in a process of its own: `footprint.py LIBRARY seconds|bytes FUNCTION EXTENT...`."""

import ctypes
import gc
import sys
import time
from collections.abc import Callable
from pathlib import Path

from libraries import LOADERS, Array, Peer
from training import make_trainer
from workloads import arrays

OPS_IN_A_BLOCK = 10

Task = Callable[[], object]


def first_call(peer: Peer, nodes: int) -> Task:
    """Products, reductions and element ops, on arrays so small that tracing and planning are nearly all the work."""

    def function(x: Array, y: Array, weights: Array) -> Array:
        for _ in range(nodes // OPS_IN_A_BLOCK):
            hidden = peer.math.tanh(x @ weights + y)
            centred = hidden - peer.row_max(hidden)
            x = peer.math.maximum(peer.sigmoid(centred * y) * hidden, x) - hidden
        return x

    inputs = arrays(peer, (4, 8), (4, 8), (8, 8))
    return lambda: peer.force(peer.compile(function)(*inputs))


def training_steps(peer: Peer, name: str, shape: tuple[int, ...]) -> Task:
    """The state is made and dropped within the task, so the peak includes it."""
    trainer, batch = make_trainer(peer, name, shape, compiled=True)

    def task() -> None:
        trainer.start()
        for _ in range(3):
            trainer.step(*batch)
        trainer.state = None

    return task


def resident(field: str) -> int:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) * 1024


def peak_bytes(peer: Peer, task: Task) -> int:
    """How far the task raises the resident set, once all freed memory has gone back to the system."""
    gc.collect()
    if peer.name == "mlx":
        peer.math.clear_cache()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident("VmRSS")
    task()
    return resident("VmHWM") - before


def seconds(task: Task) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def main() -> None:
    library, unit, function, *extents = sys.argv[1:]
    peer, shape = LOADERS[library](), tuple(map(int, extents))
    if function == "graph":
        warm_up, task = first_call(peer, 3 * OPS_IN_A_BLOCK), first_call(peer, shape[0])
    else:
        warm_up = task = training_steps(peer, function.removeprefix("train:"), shape)
    warm_up()
    print(peak_bytes(peer, task) if unit == "bytes" else seconds(task))


if __name__ == "__main__":
    main()
