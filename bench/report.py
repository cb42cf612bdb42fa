"""The measurements of a row, and how they are printed."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from rows import Row

TOLERANCE = 1e-4


@dataclass
class Result:
    row: Row
    samples: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))  # By library, way.
    differences: dict[str, float] = field(default_factory=dict)
    new_kernels: int = 0

    def median(self, library: str, way: str) -> float:
        return statistics.median(self.samples[library, way])

    def ranks(self, way: str) -> bool:
        return way.startswith("compiled") or not self.row.compilers_only

    def best(self, peer: str) -> float:
        return min(self.median(library, way) for library, way in self.samples if library == peer and self.ranks(way))

    def disagreements(self) -> list[str]:
        return [pair for pair, value in self.differences.items() if value > TOLERANCE or math.isnan(value)]


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3), ("us", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{figure(seconds / size)} {unit}"


def figure(value: float) -> str:
    """Three digits or more, and never an exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def print_details(result: Result) -> None:
    print(f"\n{result.row.title} ({result.row.name})")
    for (library, way), samples in result.samples.items():
        spread = f"{duration(min(samples))} to {duration(max(samples))}"
        note = "" if result.ranks(way) else "  not ranked"
        print(f"  {library:6} {way:17} {duration(result.median(library, way)):>8}  ({spread}){note}")
    for pair in result.disagreements():
        print(f"  RESULTS DIFFER: {pair}, by {result.differences[pair]:.1e}")
    if result.differences and not result.disagreements():
        print(f"  results agree within {max(result.differences.values()):.0e}")


def judge(ratio: float, target: float | None) -> list[str]:
    if target is None:
        return [figure(ratio), "", ""]
    return [figure(ratio), f"{target:.3g}", "met" if ratio >= target else "MISSED"]


def table_lines(result: Result, peers: list[str]) -> list[list[str]]:
    row, compiled = result.row, result.median("braze", "compiled")
    times = [result.best(peer) for peer in peers]
    verdict = judge(min(times) / compiled, row.target) if peers else ["", "", ""]
    lines = [[row.title, duration(compiled), *map(duration, times), *verdict]]
    blanks = [""] * len(peers)
    if row.eager_target:
        eager = result.median("braze", "eager")
        lines.append(["  uncompiled", duration(eager), *blanks, *judge(compiled / eager, row.eager_target)])
    if row.mode == "growing":
        lines.append(
            ["  new kernels", str(result.new_kernels), *blanks, "", "0", "MISSED" if result.new_kernels else "met"]
        )
    return lines


def print_table(results: list[Result], peers: list[str]) -> None:
    lines = [["Work", "braze", *peers, "ratio", "target", ""]]
    lines += [line for result in results for line in table_lines(result, peers)]
    print()
    for title, *cells, verdict in lines:
        print(f"{title:26}{''.join(cell.rjust(9) for cell in cells)}  {verdict}".rstrip())
    print("\nTimes are medians, each peer's for its best way. A ratio is the best peer's time over braze's;")
    print("for uncompiled code it is braze's compiled time over its uncompiled time.")
