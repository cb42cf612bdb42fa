"""Times braze, from C and from Python, beside MLX, JAX and torch.compile, and checks that their results agree.

The peers are installed under the build folder, unless BRAZE_BENCH_ENV names an environment that has them.
braze's Python package is built for their interpreter, and is left out when there are no peers.
All use as many threads as braze does, so BRAZE_THREADS sets the number for all.
The tables go to bench/speed.md under the build folder, and the chart beside them or where BRAZE_BENCH_CHART says.
"""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from chart import draw, list_bars
from growth import beside_busy_core, measure_graph, measure_memory
from imports import measure_imports
from package import build_package
from report import Result, duration, print_details, tables
from rows import BRAZE_C, BRAZE_PYTHON, PEERS, ROWS, SHORT_SCAN, STEADY, Row
from workers import Python, Worker, braze_worker, peers_interpreter


def compare(result: Result, ways: dict[Worker, list[str]]) -> None:
    braze, *others = ways
    for ours in ways[braze]:
        braze.ask(f"save {ours} result")
        for other in others:
            for theirs in ways[other]:
                [difference] = other.ask(f"compare {theirs} result")
                result.differences[f"{braze.name} {ours} and {other.name} {theirs}"] = float(difference)


def prepare(worker: Worker, request: str) -> list[str]:
    if worker.name in (BRAZE_C, BRAZE_PYTHON):
        worker.end()  # Its plan cache would know the shapes that it has met, even under a new function.
    return worker.ask(request)


def measure(row: Row, workers: list[Worker]) -> Result:
    """The libraries take turns, so that a busy spell on the machine falls on them all. The first worker is braze."""
    result = Result(row)
    workers = [worker for worker in workers if worker.name not in row.skipped]
    ways: dict[Worker, list[str]] = {}
    for round_number in range(row.rounds):
        request, afresh = row.request(round_number), row.mode != "steady"
        for worker in workers:
            if afresh or round_number == 0:
                ways[worker] = prepare(worker, request)
            for index, way in enumerate(ways[worker]):
                if afresh and index and worker.name == BRAZE_PYTHON:
                    prepare(worker, request)  # Or it could reuse the plans of the way before.
                seconds, *kernels = worker.ask(f"time {way}")
                result.samples[worker.name, way].append(float(seconds))
                result.new_kernels = max([result.new_kernels, *map(int, kernels)])
    compare(result, ways)
    return result


def measure_beside_short_scan(row: Row, workers: list[Worker]) -> Result:
    result = measure(row, workers)
    # With the same peers in between, which leave the caches as cold for one as for the other.
    short = measure(replace(row, shape=(10, *row.shape[1:])), workers)
    result.samples[SHORT_SCAN, "compiled"] = short.samples[BRAZE_PYTHON, "compiled"]
    return result


def describe_machine(braze: Worker) -> int:
    """Returns the number of threads."""
    isa, threads, copy_seconds, flops, read_bandwidth = braze.ask("about")
    copy, peak = float(copy_seconds), float(flops)
    print(f"braze: {isa}; threads: {threads}")
    print(f"Memory: {2 * (64 << 20) / copy / 1e9:.1f} GB/s read plus written, so copying 64 MB takes {duration(copy)}")
    print(f"FMA peak: {peak / 1e9:.0f} GFLOP/s, so a matmul of 1024 cubed takes at least {duration(2**31 / peak)}")
    print(f"Reading alone: {float(read_bandwidth) / 1e9:.1f} GB/s", flush=True)
    return int(threads)


def select_rows(parser: argparse.ArgumentParser, words: list[str], rows: list[Row] = ROWS) -> list[Row]:
    for word in words:
        if not any(row.matches(word) for row in rows):
            parser.error(f"no row's name contains '{word}'; the rows are {', '.join(row.name for row in rows)}")
    return [row for row in rows if not words or any(map(row.matches, words))]


def exit_on_signals() -> None:
    """Leaving by an exception ends the workers, which are stopped and would otherwise stay for ever."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"{STEADY}, or parts of the names of rows: {', '.join(row.name for row in ROWS)}"
    )
    parser.add_argument("--peers", nargs="+", choices=[*PEERS, "none"], default=PEERS)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder that holds bench/braze-bench")
    parser.add_argument("--stock-malloc", action="store_true", help="do not have the peers' malloc keep freed memory")
    parser.add_argument("--package", type=Path, help="a folder that holds a built `braze`: time it, and nothing from C")
    parser.add_argument("--rounds", type=int, help="in place of each row's own number")
    options = parser.parse_args()
    if options.rounds is not None and options.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {options.rounds}")
    options.rows = [replace(row, rounds=options.rounds or row.rounds) for row in select_rows(parser, options.rows)]
    options.peers = [name for name in PEERS if name in options.peers]
    if options.package and not options.peers:
        parser.error("--package needs at least one peer; bench/loop.py times a package alone")
    if options.package and not any(options.package.glob("braze/_core*.so")):
        parser.error(f"--package names {options.package}, which has no braze/_core*.so")
    if not options.peers:
        options.rows = [row for row in options.rows if not row.python_only]
        if not options.rows:
            parser.error("those rows run in the peers' Python, so they need at least one peer")
    options.build = options.build.resolve()
    return options


def start_python(options: argparse.Namespace, python: Python, cleanup: contextlib.ExitStack) -> list[Worker]:
    """braze's worker, and then the peers'."""
    peers = [python.peer_worker(name, options.stock_malloc) for name in options.peers]
    workers = [python.braze_worker(), *peers]
    for worker in workers:
        cleanup.callback(worker.end)
    for peer in peers:
        print(f"{peer.name}: {peer.ask('about')[0]}", flush=True)
    return workers


def run(options: argparse.Namespace, cleanup: contextlib.ExitStack) -> Iterator[Result]:
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="braze-bench-")))
    in_c = [] if options.package else [braze_worker(options.build, scratch)]
    threads = int(os.environ.get("BRAZE_THREADS") or len(os.sched_getaffinity(0))) if options.package else 0
    for braze in in_c:
        cleanup.callback(braze.end)
        threads = describe_machine(braze)
    if options.peers:
        executable = peers_interpreter(options.build)
        package = options.package.resolve() if options.package else build_package(options.build, executable)
        python = Python(executable, package, scratch, threads)
    if "BRAZE_THREADS" in os.environ:  # JAX sizes its pool by the affinity mask alone.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    in_python = start_python(options, python, cleanup) if options.peers else []
    for row in options.rows:
        if row.mode == "import":
            yield measure_imports(row, python)
        elif row.name in ("scan-first", "scan-compile"):
            yield measure_beside_short_scan(row, in_python)
        elif row.mode == "graph":
            yield measure_graph(row, python)
        elif row.mode == "memory":
            yield measure_memory(row, python, options.peers)
        elif row.is_growth:
            with beside_busy_core(python) as workers:
                yield measure(row, workers)
        else:
            yield measure(row, in_python if row.python_only else [*in_c, *in_python])


def write_summaries(options: argparse.Namespace, results: list[Result]) -> None:
    folder = options.build / "bench"
    files = {folder / "speed.md": "\n\n".join(table.markdown() for table in tables(results)) + "\n"}
    if bars := list_bars(results):
        files[Path(os.environ.get("BRAZE_BENCH_CHART") or folder / "speed.svg")] = draw(bars, options.peers)
    for path, contents in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(contents, encoding="utf-8")
    print(f"\nWrote {' and '.join(map(str, files))}")


def main() -> None:
    options = parse_options()
    exit_on_signals()
    results = []
    with contextlib.ExitStack() as cleanup:
        for result in run(options, cleanup):
            results.append(result)
            print_details(result)
            sys.stdout.flush()
    for table in tables(results):
        print(f"\n{table.plain()}")
    if any(result.disagreements() for result in results):
        sys.exit("Some results differ: see above.")
    write_summaries(options, results)


if __name__ == "__main__":
    main()
