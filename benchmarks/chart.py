"""Draws the ratios as an SVG bar chart."""

import math
from collections.abc import Iterable, Mapping
from xml.sax.saxutils import escape

from benchmarks.local.catalogue import JOBS

LABELS, PLOT, MARGIN, ROW = 330, 400, 60, 26
LOWEST, TICKS = 0.5, (1, 2, 5, 10, 20, 50, 100, 200, 500)
HEADINGS = {
    False: "posix:// against the built-in filesystem",
    True: "Read-ahead against none, at 20 ms a call",
}


def draw(ratios: Mapping[str, float]) -> str:
    """Return the chart of the jobs' ratios, on a logarithmic axis."""
    highest = max(ratios.values())

    def x(ratio: float) -> int:
        return LABELS + round(PLOT * math.log(max(ratio / LOWEST, 1), max(highest, 2) / LOWEST))

    marks, y, heading = [], 6, None
    for name, ratio in ratios.items():
        job = JOBS[name]
        if heading != HEADINGS[job.is_remote]:
            heading, y = HEADINGS[job.is_remote], y + ROW
            marks.append(text(10, y, heading, 'font-weight="bold"'))
        y += ROW
        left, right = sorted((x(1), x(ratio)))
        marks += [
            text(10, y, job.title.replace("`", "")),
            f'<rect x="{left}" y="{y - 13}" width="{right - left}" height="17" fill="#4c8bc9"/>',
            text(right + 6, y, f"{ratio:.3g}x"),
        ]
    grid = []
    for tick in (tick for tick in TICKS if tick <= highest):
        grid.append(f'<path d="M{x(tick)} {ROW}V{y + 12}" stroke="#ddd"/>')
        grid.append(text(x(tick), y + 28, f"{tick}x", 'text-anchor="middle"'))
    grid.append(text(x(1), y + 50, "Times as fast as the peer"))
    return svg(LABELS + PLOT + MARGIN, y + 62, [*grid, *marks])


def svg(width: int, height: int, marks: Iterable[str]) -> str:
    size = f'width="{width}" height="{height}"'
    top = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([top, f'<rect {size} fill="#fff"/>', *marks, "</svg>\n"])


def text(x: int, y: int, words: str, attributes: str = 'fill="#111"') -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'
