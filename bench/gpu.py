"""Times braze on a GPU beside JAX and torch.compile, and checks that their results agree.

All run in this interpreter, and nothing is installed. braze comes from PYTHONPATH, unless --build is given.
The processes start up together. Then braze makes its first calls, and then the peers make theirs and compile the rest,
side by side. Repeated calls take turns, with every other process stopped.
"""

import argparse
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_card import Card, find_card, peers_cublaslt
from gpu_rows import COPY, GPU_PEERS, GPU_ROWS, MEMORY_TARGET, TRAIN, TRAINING_WAYS, bytes_moved
from package import build_package
from report import Result, Table, duration, judge, present, print_details, python_table
from rows import BRAZE_PYTHON, Row
from run import exit_on_signals, select_rows
from workers import HERE, Worker

BRAZE_PATIENCE, PEER_PATIENCE = 30, 150  # Seconds for one answer.

Sample = list[list[float]]


class Lane:
    """A process for one library, in one way, on some rows. A library has several so that they compile side by side."""

    def __init__(self, library: str, way: str, rows: list[Row], device: str, caches: Path) -> None:
        self.library, self.way, self.rows = library, way, rows
        self.seconds: dict[Row, list[float]] = defaultdict(list)
        self.samples: dict[Row, Sample] = defaultdict(list)
        self.failed: set[Row] = set()
        self.version = ""
        variables = {
            **os.environ,
            "CUDA_CACHE_DISABLE": "1",
            "BRAZE_CUBLASLT": os.environ.get("BRAZE_CUBLASLT", peers_cublaslt()),
            "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
            "TRITON_CACHE_DIR": str(caches / "triton"),
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        python = [sys.executable, "-m", "braze"] if library == BRAZE_PYTHON else [sys.executable]
        command: list[Path | str] = [*python, HERE / "gpu_peer.py", library, way, device]
        self.worker = Worker(f"{library} {way}", command, Path.cwd(), variables)

    def abandon(self) -> None:
        self.failed.update(self.rows)
        self.worker.send(signal.SIGKILL)

    def ask(self, verb: str, row: Row, detail: object = "") -> Any:  # noqa: ANN401
        """None if the row fails, or has failed before."""
        if row in self.failed:
            return None
        patience = BRAZE_PATIENCE if self.library == BRAZE_PYTHON else PEER_PATIENCE
        watchdog = threading.Timer(patience, self.abandon)
        watchdog.start()
        try:
            answer = json.loads(" ".join(self.worker.ask(f"{verb} {row.name} {detail}")))
        except (SystemExit, json.JSONDecodeError):
            answer = None
            self.worker.end()
        finally:
            watchdog.cancel()
        if answer is None:
            reason = ", and was given up" if row in self.failed else ""
            print(f"FAILED: {self.worker.name} on '{verb} {row.name}'{reason}", flush=True)
            self.failed.add(row)
            if self.library == BRAZE_PYTHON:
                self.worker.end()  # A fault on the GPU outlasts its row, and braze is quick to start again.
        return answer

    def start(self) -> None:
        self.version = self.ask("about", self.rows[0]) or ""
        if not self.version:
            self.abandon()

    def make_first_calls(self) -> None:
        for row in self.rows:
            for round_number in range(row.rounds if row.mode == "first" else 0):
                if answer := self.ask("first", row, round_number):
                    self.seconds[row].append(answer[0])
                    self.samples[row] += answer[1]

    def prepare(self) -> None:
        for row in self.rows:
            if row.mode != "first":
                self.samples[row] = self.ask("prepare", row) or []

    def compile_all(self) -> None:
        self.make_first_calls()
        self.prepare()

    def time(self, row: Row) -> None:
        if seconds := self.ask("time", row):
            self.seconds[row].append(seconds)


def make_lanes(options: argparse.Namespace, scratch: Path) -> list[Lane]:
    lanes: list[Lane] = []
    for library in (BRAZE_PYTHON, *options.peers):
        rows = [row for row in options.rows if library not in row.skipped]
        training = [row for row in rows if row.function == TRAIN]
        large = [row for row in rows if row.mode == "memory"]
        small = [row for row in rows if row not in training + large]
        for way, group in (
            ("compiled", small),
            ("compiled", large),
            *((way, training) for way in TRAINING_WAYS[library]),
        ):
            if group:
                lanes.append(Lane(library, way, group, options.device, scratch / str(len(lanes))))
    return lanes


def difference(ours: Sample, theirs: Sample) -> float:
    """The greatest relative error, in the Euclidean norm, of any array."""
    if list(map(len, ours)) != list(map(len, theirs)):
        return math.inf
    errors = [math.dist(a, b) / (math.hypot(*b) or 1) for a, b in zip(ours, theirs, strict=True)]
    return math.nan if any(map(math.isnan, errors)) else max(errors)


def gather(row: Row, lanes: list[Lane]) -> Result:
    result = Result(row)
    lanes = [lane for lane in lanes if len(lane.seconds[row]) == row.rounds]
    ranked = [lane for lane in lanes if result.ranks(lane.library, lane.way)]
    for lane in lanes:
        if any(other.library == lane.library for other in ranked):
            result.samples[lane.library, lane.way] = lane.seconds[row]
    for other in ranked[1:]:
        pair = f"{ranked[0].worker.name} and {other.worker.name}"
        result.differences[pair] = difference(ranked[0].samples[row], other.samples[row])
    if BRAZE_PYTHON not in result.libraries():
        result.row = replace(row, python_targets=())  # There is nothing to judge.
    return result


def run(rows: list[Row], lanes: list[Lane], pool: ThreadPoolExecutor) -> Iterator[Result]:
    """Every request is made in the pool, which leaves this thread to signals."""
    start = time.perf_counter()
    list(pool.map(Lane.start, lanes))
    print(f"Started up after {duration(time.perf_counter() - start)}", flush=True)
    for lane in lanes:
        if lane.library == BRAZE_PYTHON:  # Its first calls are short enough to be lost in a wait for the driver.
            pool.submit(lane.compile_all).result()
    compiling = {lane: pool.submit(lane.compile_all) for lane in lanes if lane.library != BRAZE_PYTHON}
    for row in rows:
        takers = [lane for lane in lanes if row in lane.rows]
        for lane, work in compiling.items():
            if lane in takers or row.mode != "first":
                work.result()
        for lane in takers * (0 if row.mode == "first" else row.rounds):
            pool.submit(lane.time, row).result()
        yield gather(row, takers)
    print(f"\nFinished after {duration(time.perf_counter() - start)}")


def memory_table(results: list[Result], card: Card) -> Table:
    libraries = present(results)
    copies = [bytes_moved(COPY) / r.best("torch") for r in results if r.row == COPY and r.samples]
    ceilings = [ceiling for ceiling in (card.memory_speed, *copies) if ceiling]
    lines = [["Memory speed", *libraries, "share", "target", ""]]
    for result in results:
        speeds = {library: bytes_moved(result.row) / result.best(library) for library in result.libraries()}
        cells = {
            library: " ".join([f"{speed / 1e9:.0f}", *(f"{speed / ceiling:4.0%}" for ceiling in ceilings)])
            for library, speed in speeds.items()
        }
        judged = BRAZE_PYTHON in speeds and card.memory_speed
        verdict = judge(speeds[BRAZE_PYTHON] / card.memory_speed, MEMORY_TARGET) if judged else ["", "", ""]
        lines.append([result.row.title, *(cells.get(library, "") for library in libraries), *verdict])
    return Table(
        lines,
        "Each library has GB/s, read plus written, and then that as a share of the card's nominal speed and of\n"
        "PyTorch's copy, if it ran. The target is for braze's share of the nominal speed.",
    )


def print_summary(results: list[Result], lanes: list[Lane], card: Card) -> None:
    if races := [result for result in results if result.row.mode != "memory"]:
        print(f"\n{python_table(races).plain()}")
    if large := [result for result in results if result.row.mode == "memory"]:
        print(f"\n{memory_table(large, card).plain()}")
    print(f"\n{card.description}")
    for library, version in {lane.library: lane.version for lane in lanes if lane.version}.items():
        print(f"{library}: {version}")
    for lane in lanes:
        if lane.failed:
            print(f"FAILED: {lane.worker.name} on {', '.join(row.name for row in lane.rows if row in lane.failed)}")
    for result in results:
        if result.disagreements():
            print(f"RESULTS DIFFER: {result.row.name}")
    sys.stdout.flush()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"parts of the names of rows: {', '.join(r.name for r in GPU_ROWS)}")
    parser.add_argument("--peers", nargs="+", choices=[*GPU_PEERS, "none"], default=GPU_PEERS)
    parser.add_argument("--build", type=Path, help="build braze's package for this interpreter, under this folder")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses, on smaller inputs")
    options = parser.parse_args()
    options.peers = [name for name in GPU_PEERS if name in options.peers]
    chosen = select_rows(parser, options.rows, GPU_ROWS)
    copies = "torch" in options.peers and any(row.mode == "memory" for row in chosen)
    options.rows = [row for row in GPU_ROWS if (copies if row == COPY else row in chosen)]
    return options


def braze_has_gpu() -> bool:
    probe = [sys.executable, "-m", "braze", "-c", "import mlx.core as mx; print(mx.cuda.is_available())"]
    answer = subprocess.run(probe, stdout=subprocess.PIPE, text=True, check=False)
    if answer.returncode:
        sys.exit("Cannot run braze. Put its package in PYTHONPATH, or give --build.")
    return answer.stdout.split()[-1:] == ["True"]


def main() -> None:
    options = parse_options()
    card = find_card() if options.device == "cuda" else Card("A rehearsal on the CPU: the figures mean nothing", 1e12)
    if card and options.build:
        os.environ["PYTHONPATH"] = str(build_package(options.build.resolve() / "gpu", Path(sys.executable)))
    if not card or (options.device == "cuda" and not braze_has_gpu()):
        print("skipped: no GPU")
        return
    print(card.description, flush=True)
    exit_on_signals()
    results = []
    with contextlib.ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="braze-bench-", ignore_cleanup_errors=True))
        lanes = make_lanes(options, Path(scratch))
        for lane in lanes:
            cleanup.callback(lane.worker.end)
        pool = cleanup.enter_context(ThreadPoolExecutor(len(lanes) or 1))
        for lane in lanes:
            cleanup.callback(lane.abandon)  # First of all, so that the pool's threads stop waiting.
        for result in run(options.rows, lanes, pool):
            results.append(result)
            print_details(result)
            sys.stdout.flush()
        print_summary(results, lanes, card)
        faulty = any(lane.failed for lane in lanes) or any(result.disagreements() for result in results)
    if faulty:
        sys.exit("Some rows failed, or their results differ: see above.")


if __name__ == "__main__":
    main()
