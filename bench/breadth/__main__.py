"""Times every op, every layer and some small programs beside NumPy, PyTorch and JAX, and checks braze's results.

Run it as `PYTHONPATH=bench python3 -m breadth`. The peers and braze's package are found or made as bench/run.py does.
"""

import argparse
import contextlib
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from breadth.measure import Outcome, measure
from breadth.row import Draw, Row
from breadth.table import EXCEPTIONS, ROWS
from package import build_package
from report import duration, figure
from run import exit_on_signals
from workers import HERE, Python, Worker, braze_worker, peers_interpreter

PEERS = ("numpy", "torch", "jax")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="breadth", description=__doc__)
    parser.add_argument("rows", nargs="*", help="parts of the names of rows, such as sort, nn., program: or /grad")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="by default a new one")
    parser.add_argument("--fraction", type=float, default=1, help="run this share of the rows, chosen by the seed")
    parser.add_argument("--peers", nargs="+", choices=[*PEERS, "none"], default=PEERS)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder that holds bench/braze-bench")
    parser.add_argument("--package", type=Path, help="a folder that holds a built `braze`, in place of building one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--verbose", action="store_true", help="print each row as it ends, and why a peer sat it out")
    parser.add_argument("--list", action="store_true", help="print the rows, and the public names that have none")
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.fraction <= 1:
        parser.error("--rounds must be at least 1, and --fraction above 0 and at most 1")
    if options.package and not any(options.package.glob("braze/_core*.so")):
        parser.error(f"--package names {options.package}, which has no braze/_core*.so")
    for word in options.rows:
        if not any(row.matches(word) for row in ROWS):
            parser.error(f"no row's name contains '{word}'; --list prints the names")
    options.peers = [name for name in PEERS if name in options.peers]
    options.build = options.build.resolve()
    return options


def select_rows(options: argparse.Namespace) -> list[Row]:
    rows = [row for row in ROWS if not options.rows or any(map(row.matches, options.rows))]
    if not options.peers:
        rows = [row for row in rows if row.from_c]
    if not (options.build / "bench" / "braze-bench").exists():
        print(f"The rows from C are left out, since {options.build} has no bench/braze-bench.")
        rows = [row for row in rows if not row.from_c]
    if not rows:
        sys.exit("No row is left: those in Python need a peer, and those from C need braze-bench.")
    return random.Random(options.seed).sample(rows, max(1, round(options.fraction * len(rows))))


def start_python(options: argparse.Namespace, scratch: Path) -> list[Worker]:
    """braze's worker, and then the peers'."""
    cores = sorted(os.sched_getaffinity(0))
    threads = int(os.environ.get("BRAZE_THREADS") or len(cores))
    executable = peers_interpreter(options.build)
    package = options.package.resolve() if options.package else build_package(options.build, executable)
    os.sched_setaffinity(0, cores[:threads])  # JAX sizes its pool by the affinity mask alone.
    python, program = Python(executable, package, scratch, threads), ("-m", "breadth.worker")
    workers = [python.braze_worker(program), *(python.peer_worker(name, False, program) for name in options.peers)]
    for worker in workers:
        worker.variables["PYTHONPATH"] = os.pathsep.join([str(HERE), str(package)])
    return workers


def line(outcome: Outcome, peers: list[str]) -> str:
    ours, *theirs = outcome.seconds.values() or [0.0]
    times = [ours, *(outcome.seconds.get(peer) for peer in peers)]
    cells = "".join(f"{duration(seconds) if seconds else '':>10}" for seconds in times)
    return f"{figure(outcome.ratio) if theirs else '':>7}  {outcome.row.name:40}{cells}  {outcome.description}"


def summary(title: str, outcomes: list[Outcome]) -> str:
    ratios = [outcome.ratio for outcome in outcomes]
    behind = sum(ratio < 1 for ratio in ratios)
    mean = figure(statistics.geometric_mean(ratios))
    return f"{title:20}{len(ratios):4} rows, geometric mean {mean}, behind on {behind} ({behind / len(ratios):.0%})"


def print_report(outcomes: list[Outcome], options: argparse.Namespace) -> None:
    right = [outcome for outcome in outcomes if not outcome.fault]
    ranked = sorted((outcome for outcome in right if len(outcome.seconds) > 1), key=lambda outcome: outcome.ratio)
    alone = [outcome for outcome in right if len(outcome.seconds) == 1]
    print(f"\n{'ratio':>7}  {'row':40}{''.join(f'{name:>10}' for name in ('braze', *options.peers))}  drawn")
    for outcome in (*ranked, *alone):
        print(line(outcome, options.peers))
    print(f"\nA ratio is the best peer's time over braze's. The seed was {options.seed}.")
    in_python = [outcome for outcome in ranked if not outcome.row.from_c]
    groups = {
        "Through Python": in_python,
        "  small": [outcome for outcome in in_python if not Draw(outcome.row, options.seed).large],
        "  large": [outcome for outcome in in_python if Draw(outcome.row, options.seed).large],
        "  gradients": [outcome for outcome in in_python if outcome.row.with_gradient],
        "  layers": [outcome for outcome in in_python if outcome.row.layer],
        "  programs": [outcome for outcome in in_python if outcome.row.public_name == "program"],
        "From C": [outcome for outcome in ranked if outcome.row.from_c],
    }
    for title, members in groups.items():
        if members:
            print(summary(title, members))
    if alone:
        print(f"No peer ran {len(alone)} of the rows, so those are neither ranked nor checked.")


def run(options: argparse.Namespace, cleanup: contextlib.ExitStack) -> list[str]:
    """Returns the faults."""
    rows = select_rows(options)
    print(f"Seed {options.seed}, {len(rows)} rows", flush=True)
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="braze-bench-")))
    in_c = braze_worker(options.build, scratch)
    in_python, *peers = start_python(options, scratch) if options.peers else [in_c]
    for worker in (in_c, in_python, *peers):
        cleanup.callback(worker.end)
    for peer in peers:
        print(f"{peer.name}: {peer.ask('about')[0]}", flush=True)
    faults = [f"{name} has no row, and no reason in table.py" for name in (in_python.ask("uncovered") if peers else [])]
    outcomes = []
    for row in rows:
        outcome = measure(row, options.seed, in_c if row.from_c else in_python, peers, options.rounds)
        outcomes.append(outcome)
        if outcome.fault:
            faults.append(f"{row.name} ({outcome.description}): {outcome.fault}")
        if options.verbose:
            notes = [f"{'':11}{peer}: {why}" for peer, why in outcome.absent.items()]
            print(
                line(outcome, options.peers),
                *notes,
                *([f"FAULT {faults[-1]}"] if outcome.fault else []),
                sep="\n",
                flush=True,
            )
    print_report(outcomes, options)
    return faults


def main() -> None:
    options = parse_options()
    if options.list:
        print(*(row.name for row in ROWS), sep="\n")
        for reason, names in EXCEPTIONS.items():
            print(f"\nNo row, as each {reason}:", *names.split())
        return
    exit_on_signals()
    with contextlib.ExitStack() as cleanup:
        faults = run(options, cleanup)
    if faults:
        sys.exit("\n".join(["", "Faults:", *faults]))


if __name__ == "__main__":
    main()
