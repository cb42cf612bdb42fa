"""Calls one row's function again and again in this process, for a profiler: `python -m braze bench/loop.py ROW`."""

import argparse
import statistics
import time

from libraries import LOADERS
from peer import Case
from report import duration
from rows import ROWS


def main() -> None:
    rows = {row.name: row for row in ROWS if row.mode == "steady" and not row.is_growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=rows)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--way", help="one of those that run.py lists for the row; the default is the first")
    parser.add_argument("--library", choices=LOADERS, default="mlx", help="mlx is braze under `python -m braze`")
    options = parser.parse_args()
    row = rows[options.row]
    case = Case(LOADERS[options.library](), row.mode, row.function, row.shape)
    way = options.way or next(iter(case.ways), None)
    if way not in case.ways:
        parser.error(f"{options.library} has no way '{way}' for {row.name}, only: {', '.join(case.ways)}")
    case.settle(way)
    deadline = time.perf_counter() + options.seconds
    samples = [case.time(way)]
    while time.perf_counter() < deadline:
        samples.append(case.time(way))
    print(f"{row.name}, {way}: median {duration(statistics.median(samples))}, least {duration(min(samples))}")


if __name__ == "__main__":
    main()
