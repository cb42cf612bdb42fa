"""Draws each row's ratio to the best peer as SVG: bars from 1 on a log axis, in two columns."""

import math
import statistics
from dataclasses import dataclass
from html import escape

from report import Result, figure, steady_ratios, steady_target
from rows import PEERS, PythonTarget

NAMES = {"mlx": "MLX", "jax": "JAX", "torch": "PyTorch"}
MARGIN, TOP, LINE, LABEL, PLOT, NOTE = 16, 84, 17, 190, 170, 100  # In pixels. A column is a label, a plot and a note.
COLUMN = LABEL + PLOT + NOTE

# The chart has a background of its own, since a page's theme need not be the system's.
STYLE = """
text { font: 11px system-ui, sans-serif; fill: #1f2328 } .heading { font-size: 15px; font-weight: 600 }
.page { fill: #fff } .quiet { fill: #59636e } .grid { fill: #d8dee4 } .mark { fill: #1f2328 }
.win { fill: #2f81d6 } .loss { fill: #d9600f } .end { text-anchor: end } .middle { text-anchor: middle }
@media (prefers-color-scheme: dark) {
  text, .mark { fill: #e6edf3 } .page { fill: #0d1117 } .quiet { fill: #9198a1 } .grid { fill: #30363d }
}
"""


@dataclass(frozen=True)
class Bar:
    title: str
    ratio: float
    rival: str
    target: float | None


@dataclass(frozen=True)
class Axis:
    left: float
    low: float
    high: float

    def at(self, ratio: float) -> float:
        return self.left + PLOT * math.log(ratio / self.low) / math.log(self.high / self.low)


def list_bars(results: list[Result]) -> list[Bar]:
    bars = []
    for result in results:
        if not result.row.is_growth and (standing := result.against(PythonTarget(PEERS, 1))):
            target = next((target.least for target in result.row.python_targets if target.rivals == PEERS), None)
            bars.append(Bar(result.row.title, standing[1], NAMES[standing[0]], target))
    if len(ratios := steady_ratios(results)) > 1:
        title = f"Mean of {len(ratios)} steady rows"
        bars.insert(0, Bar(title, statistics.geometric_mean(ratios), "", steady_target(ratios)))
    return bars


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{style}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" class="{style}"/>'


def draw_bar(bar: Bar, axis: Axis, y: int) -> list[str]:
    start, end = sorted((axis.at(1), axis.at(bar.ratio)))
    title = f"… {bar.title.strip()}" if bar.title.startswith(" ") else bar.title
    note = axis.left + PLOT + 38
    return [
        text(axis.left - 8, y + 12, title, "end"),
        box(start, y + 3, max(end - start, 1), 11, "win" if bar.ratio >= 1 else "loss"),
        *([box(axis.at(bar.target) - 0.5, y + 1, 1, 15, "mark")] if bar.target else []),
        text(note, y + 12, figure(bar.ratio), "end" if bar.ratio >= 1 else "end loss"),
        text(note + 6, y + 12, bar.rival, "quiet"),
    ]


def draw_column(bars: list[Bar], axis: Axis) -> list[str]:
    parts = []
    for power in range(math.ceil(math.log10(axis.low)), math.floor(math.log10(axis.high)) + 1):
        x = axis.at(10**power)
        parts += [box(x - 0.5, TOP, 1, LINE * len(bars), "grid"), text(x, TOP - 6, f"{10**power:g}", "quiet middle")]
    return parts + [part for index, bar in enumerate(bars) for part in draw_bar(bar, axis, TOP + LINE * index)]


def draw(bars: list[Bar], peers: list[str]) -> str:
    values = [0.5, 10, *(bar.ratio for bar in bars), *(bar.target for bar in bars if bar.target)]
    lines = math.ceil(len(bars) / 2)
    width, height = 2 * (COLUMN + MARGIN), TOP + LINE * lines + MARGIN
    heading = f"How many times as fast braze is as the best of {', '.join(NAMES[peer] for peer in peers)}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img">',
        f"<title>{heading}</title><style>{STYLE}</style>",
        box(0, 0, width, height, "page"),
        text(MARGIN, 28, heading, "heading"),
        text(MARGIN, 47, "Through Python, on a log scale. Losses point left, and a tick marks a target.", "quiet"),
    ]
    for index, column in enumerate(filter(None, (bars[:lines], bars[lines:]))):
        parts += draw_column(column, Axis(MARGIN + index * COLUMN + LABEL, min(values), max(values)))
    return "\n".join([*parts, "</svg>\n"])
