"""Times the posix plugin, the layers and the shim beside their peers, in real TensorFlow."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import chart
from benchmarks.local.catalogue import JOBS, MIB
from benchmarks.tables import print_table
from tests.rig import REPOSITORY, cargo, environments

SHIM = "shim"
VARIABLES = {
    "PYTHONPATH": str(REPOSITORY),
    "TF_CPP_MIN_LOG_LEVEL": "2",
    # No cache, so that every round reaches the backend.
    "TF_PLUGIN_LAYERED_LAYERS": "read_ahead",
}


@dataclass(frozen=True)
class Side:
    seconds: list[float]
    memory: int | None

    def time(self) -> str:
        seconds = median(self.seconds)
        return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


@dataclass(frozen=True)
class Result:
    ours: Side
    peer: Side | None = None

    def ratios(self) -> list[float]:
        pairs = zip(self.peer.seconds, self.ours.seconds) if self.peer else ()
        return [peer / ours for peer, ours in pairs]

    def peaks(self) -> str:
        peaks = (side.memory for side in (self.ours, self.peer) if side)
        return " / ".join(f"{peak / MIB:.0f}" for peak in peaks if peak is not None)


def run(python: Path, libraries: Sequence[Path], name: str, scale: int, rounds: int) -> Result:
    """Time one job in a fresh process."""
    print(f"{name} at {scale}x", file=sys.stderr, flush=True)
    command = [python, "-m", "benchmarks.local.timing", name, scale, rounds, *libraries]
    environment = {**os.environ, **VARIABLES, **JOBS[name].variables}
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}\nthe job {name} failed")
    return Result(**{side: Side(**fields) for side, fields in json.loads(done.stdout).items()})


def speed_rows(results: dict[str, Result]) -> Iterable[list[str]]:
    for name, result in results.items():
        job, ratios = JOBS[name], result.ratios()
        if result.peer:
            times = [result.ours.time(), result.peer.time()]
            spread = f"{min(ratios):.3g} to {max(ratios):.3g}"
            yield [job.title, *times, f"{median(ratios):.3g}x", spread]


def growth_rows(usual: dict[str, Result], large: dict[str, Result]) -> Iterable[list[str]]:
    for name, result in large.items():
        before = usual[name]
        growth = median(result.ours.seconds) / median(before.ours.seconds)
        ratio = f"{median(result.ratios()):.3g}x" if result.peer else "-"
        times = [before.ours.time(), result.ours.time(), f"{growth:.1f}x", ratio]
        yield [JOBS[name].title, *times, before.peaks(), result.peaks()]


def shim_rows(python: Path) -> Iterable[list[str]]:
    framework = environments.site_packages(python) / "tensorflow/libtensorflow_framework.so.2"
    program = cargo.binary("overhead", release=True)
    for line in subprocess.check_output([program, framework], text=True).splitlines():
        operation, direct, shim, allocations = line.split()
        added = float(shim) - float(direct)
        yield [operation, f"{direct} ns", f"{shim} ns", f"{added:.1f} ns", allocations]


def parse_arguments() -> argparse.Namespace:
    names = [*JOBS, SHIM]
    parser = argparse.ArgumentParser(prog="benchmarks/run local", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"default: {' '.join(names)}")
    parser.add_argument("--release", choices=environments.RELEASES, default="2.21")
    parser.add_argument("--rounds", type=int, default=15, help="timings a side (default: 15)")
    parser.add_argument("--quick", action="store_true", help="leave out ten times the size")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the ratios in this file")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.jobs if name not in names]:
        parser.error(f"no job is called {unknown[0]}: choose from {', '.join(names)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    arguments.jobs = arguments.jobs or names
    return arguments


def main() -> None:
    arguments = parse_arguments()
    python = environments.tensorflow(arguments.release)
    names, rounds = [name for name in JOBS if name in arguments.jobs], arguments.rounds
    libraries = [cargo.library("tf-plugin-posix")]
    if any(JOBS[name].is_remote for name in names):
        libraries.append(cargo.library("layered"))
    usual = {name: run(python, libraries, name, 1, rounds) for name in names}
    names = [] if arguments.quick else names
    large = {name: run(python, libraries, name, 10, min(rounds, 3)) for name in names}

    print(f"TensorFlow {environments.RELEASES[arguments.release]}, {os.cpu_count()} processors")
    print_table(["Job", "Ours", "Peer", "Ratio", "Range"], speed_rows(usual))
    peaks = ["Peak MiB: ours / peer", "Peak at 10x"]
    columns = ["Job", "Ours", "Ours at 10x", "Growth", "Ratio at 10x", *peaks]
    print_table(columns, growth_rows(usual, large))
    if SHIM in arguments.jobs:
        columns = ["Call", "Direct", "Through the shim", "Added", "Allocations"]
        print_table(columns, shim_rows(python))
    ratios = {name: median(result.ratios()) for name, result in usual.items() if result.peer}
    if arguments.chart and ratios:
        arguments.chart.write_text(chart.draw(ratios))


if __name__ == "__main__":
    main()
