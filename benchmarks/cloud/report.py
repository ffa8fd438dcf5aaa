"""Shows what was measured: as a table, as a chart, and request by request."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median, median_high

from benchmarks.chart import svg, text
from benchmarks.cloud.catalogue import Job
from benchmarks.cloud.sides import LOCAL, YARDSTICK, Sample
from tests.rig import MIB
from tests.rig.proxy import Exchange

COLUMNS = ("Job", "Side", "Time", "Ratio", "CPU", "Requests", "Bytes moved", "Peak MiB")
COLOURS = {YARDSTICK: "#e0913a", LOCAL: "#999"}
OTHER_COLOURS = ("#4c8bc9", "#5aa469", "#9a6fb0", "#c75c5c")
LABELS, PLOT, MARGIN, BAR = 470, 340, 60, 12
TIMELINE_WIDTH = 60


@dataclass
class Result:
    job: Job
    # The bytes that the job reads or writes.
    needed: int
    # A side that failed has none.
    samples: dict[str, list[Sample]]

    def seconds(self) -> dict[str, float]:
        sides = self.samples.items()
        return {side: median(s.seconds for s in samples) for side, samples in sides if samples}

    def rows(self) -> Iterator[list[str]]:
        """The ratio is to the slower of obstore and local disk, or for a cache to local disk."""
        seconds = self.seconds()
        is_cached = not {"epoch2", "process2"}.isdisjoint(self.job.variants)
        rulers = [LOCAL] if is_cached else [LOCAL, YARDSTICK]
        ruler = max(seconds.get(side, 0) for side in rulers) if rulers[-1] in seconds else None
        for index, (side, samples) in enumerate(self.samples.items()):
            title = "" if index else self.job.title
            if not samples:
                yield [title, side, "failed", *[""] * (len(COLUMNS) - 3)]
                continue
            moved = median(s.traffic.downloaded + s.traffic.uploaded for s in samples)
            share = f", {moved / self.needed:.2f} of those needed" if self.needed else ""
            peaks = [s.memory for s in samples if s.memory is not None]
            yield [
                *(title, side, f"{seconds[side]:.2f} s"),
                f"{seconds[side] / ruler:.2f}" if ruler and side not in COLOURS else "",
                f"{median(s.cpu_seconds for s in samples):.2f} s",
                "" if side == LOCAL else f"{median_high(len(s.traffic) for s in samples):,}",
                "" if side == LOCAL else f"{moved / MIB:,.1f} MiB{share}",
                f"{max(peaks) / MIB:.0f}" if peaks else "",
            ]


def draw(results: Sequence[Result]) -> str:
    """Return a bar chart of every side's time."""
    times = [(result.job.title, result.seconds()) for result in results]
    longest = max(seconds for _, sides in times for seconds in sides.values())
    names = dict.fromkeys(side for _, sides in times for side in sides)
    others = [name for name in names if name not in COLOURS]
    colours = COLOURS | {name: OTHER_COLOURS[i % 4] for i, name in enumerate(others)}

    def bar(x: int, y: int, width: int, side: str) -> str:
        size = f'width="{width}" height="{BAR - 1}"'
        return f'<rect x="{x}" y="{y - BAR + 2}" {size} fill="{colours[side]}"/>'

    marks, y = [], 2 * BAR
    for index, side in enumerate(names):
        x = 10 + 130 * index
        marks += [bar(x, y, BAR, side), text(x + BAR + 5, y, side)]
    y += BAR
    for title, sides in times:
        y += BAR
        marks.append(text(10, y + BAR * (len(sides) + 1) // 2, title.replace("`", "")))
        for side, seconds in sides.items():
            y, width = y + BAR, max(1, round(PLOT * seconds / longest))
            marks += [bar(LABELS, y, width, side), text(LABELS + width + 5, y, f"{seconds:.2f} s")]
    return svg(LABELS + PLOT + MARGIN, y + BAR, marks)


class Timeline:
    """Notes when each reply ends, which the proxy's own record leaves out."""

    def __init__(self) -> None:
        self._ends: dict[int, float] = {}

    def pass_through(self, exchange: Exchange) -> None:
        try:
            exchange.pass_through()
        finally:
            self._ends[id(exchange.record)] = time.monotonic()

    def lines(self, sample: Sample) -> Iterator[str]:
        """A request is dashes until its reply starts, and then hashes. Times are in ms."""
        for request in sample.traffic:
            moments = request.started, request.answered, self._ends.get(id(request), math.inf)
            start, reply, end = (min(at - sample.started, sample.seconds) for at in moments)
            a, b, c = (int(TIMELINE_WIDTH * at / sample.seconds) for at in (start, reply, end))
            line = (" " * a + "-" * (b - a) + "#" * max(c - b, 1)).ljust(TIMELINE_WIDTH + 1)
            name = request.query.get("prefix") or request.path.rpartition("/")[2]
            size = request.downloaded + request.uploaded
            what = f"{request.kind} {name} @{request.offset:,} {size:,} B -> {request.status}"
            yield f"{start * 1000:7.0f} {end * 1000:7.0f} |{line}| {what}"
