"""Times braze beside MLX, JAX and torch.compile, and checks that their results agree.

The peers are installed under the build folder, unless BRAZE_BENCH_ENV names an environment that has them.
All use as many threads as braze does, so BRAZE_THREADS sets the number for all.
"""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path

from report import Result, duration, print_details, print_table
from rows import ROWS, Row
from workers import Worker, braze_worker, peer_worker, peers_environment

PEERS = ["mlx", "jax", "torch"]


def compare(result: Result, braze: Worker, ways: dict[Worker, list[str]]) -> None:
    for ours in ways[braze]:
        braze.ask(f"save {ours} result")
        for peer in (worker for worker in ways if worker is not braze):
            for theirs in ways[peer]:
                [difference] = peer.ask(f"compare {theirs} result")
                result.differences[f"braze {ours} and {peer.name} {theirs}"] = float(difference)


def measure(row: Row, braze: Worker, peers: list[Worker]) -> Result:
    """The libraries take turns, so that a busy spell on the machine falls on them all."""
    result = Result(row)
    ways: dict[Worker, list[str]] = {}
    for round_number in range(row.rounds):
        afresh = round_number == 0 or row.mode != "steady"
        if afresh:
            braze.end()  # Its plan cache would know the last round's shapes, even under a new function.
        for worker in (braze, *peers):
            if afresh:
                ways[worker] = worker.ask(row.request(round_number))
            for way in ways[worker]:
                seconds, *kernels = worker.ask(f"time {way}")
                result.samples[worker.name, way].append(float(seconds))
                result.new_kernels = max([result.new_kernels, *map(int, kernels)])
    compare(result, braze, ways)
    return result


def describe_machine(braze: Worker) -> int:
    """Returns the number of threads."""
    isa, threads, copy_seconds, flops, read_bandwidth = braze.ask("about")
    copy, peak = float(copy_seconds), float(flops)
    print(f"braze: {isa}; threads: {threads}")
    print(f"Memory: {2 * (64 << 20) / copy / 1e9:.1f} GB/s read plus written, so copying 64 MB takes {duration(copy)}")
    print(f"FMA peak: {peak / 1e9:.0f} GFLOP/s, so a matmul of 1024 cubed takes at least {duration(2**31 / peak)}")
    print(f"Reading alone: {float(read_bandwidth) / 1e9:.1f} GB/s")
    return int(threads)


def select_rows(parser: argparse.ArgumentParser, words: list[str]) -> list[Row]:
    for word in words:
        if not any(word in row.name for row in ROWS):
            parser.error(f"no row's name contains '{word}'; the rows are {', '.join(row.name for row in ROWS)}")
    return [row for row in ROWS if not words or any(word in row.name for word in words)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"parts of the names of rows: {', '.join(row.name for row in ROWS)}")
    parser.add_argument("--peers", nargs="+", choices=[*PEERS, "none"], default=PEERS)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder that holds bench/braze-bench")
    parser.add_argument("--stock-malloc", action="store_true", help="do not have the peers' malloc keep freed memory")
    options = parser.parse_args()
    options.rows = select_rows(parser, options.rows)
    options.peers = [name for name in PEERS if name in options.peers]
    options.build = options.build.resolve()
    return options


def run(options: argparse.Namespace, cleanup: contextlib.ExitStack) -> list[Result]:
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="braze-bench-")))
    environment = peers_environment(options.build) if options.peers else Path()
    braze = braze_worker(options.build, scratch)
    cleanup.callback(braze.end)
    threads = describe_machine(braze)
    if "BRAZE_THREADS" in os.environ:  # JAX sizes its pool by the affinity mask alone.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    peers = [peer_worker(name, environment, scratch, threads, options.stock_malloc) for name in options.peers]
    for peer in peers:
        cleanup.callback(peer.end)
        print(f"{peer.name}: {peer.ask('about')[0]}", flush=True)
    results = []
    for row in options.rows:
        results.append(measure(row, braze, peers))
        print_details(results[-1])
        sys.stdout.flush()
    return results


def main() -> None:
    options = parse_options()
    # Leaving by an exception ends the workers, which are stopped and would otherwise stay for ever.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with contextlib.ExitStack() as cleanup:
        results = run(options, cleanup)
    print_table(results, options.peers)
    if any(result.disagreements() for result in results):
        sys.exit("Some results differ: see above.")


if __name__ == "__main__":
    main()
