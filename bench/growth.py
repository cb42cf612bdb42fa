"""How braze holds up: as the graph grows, in a training step's memory, and beside a process that keeps a core busy."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace

from report import Result
from rows import BRAZE_PYTHON, FEWEST_NODES, ONE_THREAD, SMALL_GRAPH, Row
from workers import HERE, Python, Worker

# Large blocks go back to the system when they are freed, so the resident set follows what a library holds.
PROMPT_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=65536"}


def sample(python: Python, library: str, row: Row) -> float:
    in_braze = library == BRAZE_PYTHON
    program = ["-m", "braze", HERE / "footprint.py", "mlx"] if in_braze else [HERE / "footprint.py", library]
    command = [str(word) for word in (python.executable, *program, row.unit, row.function, *row.shape)]
    variables = python.variables_with_braze() if in_braze else python.variables()
    if row.unit == "bytes":
        variables |= PROMPT_MALLOC
    return float(subprocess.check_output(command, cwd=python.scratch, env=variables))


def measure_graph(row: Row, python: Python) -> Result:
    """The cost of a node, beside its cost in the smallest graph."""
    result = Result(row)
    for _ in range(row.rounds):
        for name, nodes in ((BRAZE_PYTHON, row.shape[0]), (SMALL_GRAPH, FEWEST_NODES)):
            result.samples[name, "compiled"].append(sample(python, BRAZE_PYTHON, replace(row, shape=(nodes,))) / nodes)
    return result


def measure_memory(row: Row, python: Python, peers: list[str]) -> Result:
    result = Result(row)
    for _ in range(row.rounds):
        for library in (BRAZE_PYTHON, *(peer for peer in peers if peer not in row.skipped)):
            result.samples[library, "compiled"].append(sample(python, library, row))
    return result


@contextlib.contextmanager
def beside_busy_core(python: Python) -> Iterator[list[Worker]]:
    """braze with two threads and with one, confined to two cores, one of which another process never leaves."""
    allowed = os.sched_getaffinity(0)
    cores = sorted(allowed)[:2]
    with contextlib.ExitStack() as cleanup:
        os.sched_setaffinity(0, cores)  # For the workers to inherit.
        cleanup.callback(os.sched_setaffinity, 0, allowed)
        spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100000))"  # It ends if we are killed.
        spinner = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", spin]))
        cleanup.callback(spinner.kill)
        os.sched_setaffinity(spinner.pid, cores[:1])
        two, one = python.braze_worker(), python.braze_worker()
        one.name = ONE_THREAD
        for worker, threads in ((two, "2"), (one, "1")):
            worker.variables["BRAZE_THREADS"] = threads
            cleanup.callback(worker.end)
        yield [two, one]
