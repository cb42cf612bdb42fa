"""The measurements of a row, and how they are printed."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from rows import BRAZE_C, BRAZE_PYTHON, PEERS, ROWS, STEADY_MEAN_TARGET, PythonTarget, Row


@dataclass
class Result:
    row: Row
    samples: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))  # By library, way.
    differences: dict[str, float] = field(default_factory=dict)
    new_kernels: int = 0

    def median(self, library: str, way: str) -> float:
        return statistics.median(self.samples[library, way])

    def ranks(self, library: str, way: str) -> bool:
        if library == BRAZE_PYTHON and way.endswith("builtin"):
            return False  # The row is about the formula as a user writes it out.
        return way.startswith("compiled") or not self.row.compilers_only

    def best(self, peer: str) -> float:
        return min(
            self.median(library, way) for library, way in self.samples if library == peer and self.ranks(peer, way)
        )

    def libraries(self) -> set[str]:
        return {library for library, _ in self.samples}

    def against(self, target: PythonTarget) -> tuple[str, float] | None:
        """The best of the target's rivals in this run, and its time over braze's through Python."""
        rival = min(self.libraries().intersection(target.rivals), key=self.best, default=None)
        return (rival, self.best(rival) / self.best(BRAZE_PYTHON)) if rival else None

    def show(self, value: float) -> str:
        return size(value) if self.row.unit == "bytes" else duration(value)

    def cells(self, libraries: list[str]) -> list[str]:
        return [self.show(self.best(library)) if library in self.libraries() else "" for library in libraries]

    def disagreements(self) -> list[str]:
        return [pair for pair, value in self.differences.items() if value > self.row.tolerance or math.isnan(value)]


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3), ("us", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{figure(seconds / size)} {unit}"


def size(count: float) -> str:
    return f"{figure(count / 1e6)} MB" if count >= 1e6 else f"{count:.0f} B"


def figure(value: float) -> str:
    """Three digits or more, and never an exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def print_details(result: Result) -> None:
    print(f"\n{result.row.title} ({result.row.name})")
    for (library, way), samples in result.samples.items():
        spread = f"{result.show(min(samples))} to {result.show(max(samples))}"
        note = "" if result.ranks(library, way) else "  not ranked"
        print(f"  {library:11} {way:17} {result.show(result.median(library, way)):>8}  ({spread}){note}")
    for pair in result.disagreements():
        print(f"  RESULTS DIFFER: {pair}, by {result.differences[pair]:.1e}")
    if result.differences and not result.disagreements():
        worst = max(result.differences.values())
        print(f"  results agree within {worst:.0e}" if worst else "  results are equal")


def judge(ratio: float, target: float | None) -> list[str]:
    if target is None:
        return [figure(ratio), "", ""]
    return [figure(ratio), f"{target:.3g}", "met" if ratio >= target else "MISSED"]


def c_lines(result: Result, others: list[str]) -> list[list[str]]:
    row, compiled = result.row, result.median(BRAZE_C, "compiled")
    times = [result.best(peer) for peer in others if peer in PEERS]
    verdict = judge(min(times) / compiled, row.target) if times else ["", "", ""]
    lines = [[row.title, duration(compiled), *result.cells(others), *verdict]]
    blanks = [""] * len(others)
    if row.eager_target:
        eager = result.median(BRAZE_C, "eager")
        lines.append(["  uncompiled", duration(eager), *blanks, *judge(compiled / eager, row.eager_target)])
    if row.mode == "growing":
        lines.append(
            ["  new kernels", str(result.new_kernels), *blanks, "", "0", "MISSED" if result.new_kernels else "met"]
        )
    return lines


def python_lines(result: Result, libraries: list[str]) -> list[list[str]]:
    """A line for each target that has a rival in this run."""
    verdicts = []
    for target in result.row.python_targets:
        if standing := result.against(target):
            rival, ratio = standing
            verdicts.append([rival, *judge(ratio, target.least)])
    times = [result.row.title, *result.cells(libraries)]
    first, *rest = verdicts or [[""] * 4]
    return [times + first, *([""] * len(times) + verdict for verdict in rest)]


def steady_ratios(results: list[Result]) -> list[float]:
    standings = [result.against(result.row.python_targets[0]) for result in results if result.row.in_mean]
    return [ratio for _, ratio in filter(None, standings)]


def steady_target(ratios: list[float]) -> float | None:
    """The target is for all the steady rows together, so a part of them has none."""
    return STEADY_MEAN_TARGET if len(ratios) == sum(row.in_mean for row in ROWS) else None


def mean_lines(results: list[Result], libraries: list[str]) -> list[list[str]]:
    ratios = steady_ratios(results)
    if len(ratios) < 2:
        return []
    verdict = judge(statistics.geometric_mean(ratios), steady_target(ratios))
    return [[f"Geometric mean, {len(ratios)} steady", *[""] * len(libraries), "", *verdict]]


def growth_line(result: Result) -> list[str]:
    [target] = result.row.python_targets
    standing = result.against(target)
    verdict = judge(standing[1], target.least) if standing else ["", "", ""]
    return [result.row.title, *result.cells([BRAZE_PYTHON, *target.rivals]), *target.rivals, *verdict]


def present(results: list[Result]) -> list[str]:
    """The libraries that ran in Python, in the order of their columns."""
    return [name for name in (BRAZE_PYTHON, *PEERS, "numpy") if any(name in result.libraries() for result in results)]


@dataclass(frozen=True)
class Table:
    lines: list[list[str]]  # The first is the heading. Each has a title first and a verdict last.
    note: str

    def plain(self) -> str:
        widths = [max(9, 2 + max(map(len, column))) for column in zip(*self.lines, strict=True)][1:]
        lines = [
            f"{title:28}{''.join(map(str.rjust, cells, widths))}  {verdict}" for title, *cells, verdict in self.lines
        ]
        return "\n".join([*map(str.rstrip, lines), "", self.note])

    def markdown(self) -> str:
        """A ratio that misses its target is in bold."""
        lines = []
        for title, *cells, ratio, target, verdict in self.lines:
            shown = [f"… {title.strip()}" if title.startswith(" ") else title, *cells]
            shown += [f"**{ratio}**" if verdict == "MISSED" else ratio, target]
            lines.append(f"| {' | '.join(shown)} |".replace(" us |", " µs |"))
        return "\n".join([lines[0], "|---|" + "--:|" * (len(self.lines[0]) - 2), *lines[1:], "", self.note])


def c_table(results: list[Result]) -> Table:
    others = present(results)
    heading = ["Work", BRAZE_C, *others, "ratio", "target", ""]
    return Table(
        [heading, *(line for result in results for line in c_lines(result, others))],
        "Times are medians, each Python library's for its best way. A ratio is the best peer's time over braze's\n"
        "from C; for uncompiled code it is braze's compiled time over its uncompiled time.",
    )


def python_table(results: list[Result]) -> Table:
    libraries = present(results)
    heading = ["Through Python", *libraries, "rival", "ratio", "target", ""]
    lines = [line for result in results for line in python_lines(result, libraries)]
    return Table(
        [heading, *lines, *mean_lines(results, libraries)],
        "Times are medians, each library's for its best way. A ratio is the rival's time over braze's.",
    )


def growth_table(results: list[Result]) -> Table:
    heading = ["Growth", BRAZE_PYTHON, "reference", "which is", "ratio", "target", ""]
    return Table([heading, *map(growth_line, results)], "A ratio is the reference over braze's figure.")


def tables(results: list[Result]) -> list[Table]:
    timed = [result for result in results if not result.row.is_growth]
    groups = (
        (c_table, [result for result in timed if BRAZE_C in result.libraries()]),
        (python_table, [result for result in timed if result.row.python_targets and present([result])]),
        (growth_table, [result for result in results if result.row.is_growth]),
    )
    return [make_table(group) for make_table, group in groups if group]
