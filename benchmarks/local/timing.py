"""Times one job in this process's TensorFlow, and prints the samples as JSON.

The arguments are the job, the scale, the number of rounds and the plugin libraries.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.local.catalogue import JOBS
from benchmarks.local.workloads import WORKLOADS, SetUp
from tests.rig import plugins


def seconds(set_up: SetUp, side: str) -> float:
    step = set_up(side)
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def memory(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024


def peak_memory(set_up: SetUp, side: str) -> int:
    """Return how far the resident size rises, once malloc has given back what it keeps spare."""
    step = set_up(side)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    step()
    return memory("VmHWM") - before


def measure(name: str, folder: Path, scale: int, rounds: int) -> dict[str, dict[str, object]]:
    job, set_up = JOBS[name], WORKLOADS[name](folder, scale)
    os.sync()
    sides = {"ours": "layered://" if job.is_remote else "posix://"}
    if job.has_peer and not job.is_remote:
        sides["peer"] = ""
    seconds(set_up, sides["ours"])  # TensorFlow traces and loads kernels on first use.
    peaks = {side: peak_memory(set_up, prefix) for side, prefix in sides.items()}
    times: dict[str, list[float]] = {side: [] for side in sides}
    for index in range(rounds):
        for side in sorted(sides, reverse=index % 2 == 1):
            times[side].append(seconds(set_up, sides[side]))
        # This peer only sleeps, for most of a minute, so once is enough.
        if job.is_remote and scale == 1 and index == rounds // 2:
            times["peer"] = [seconds(set_up, "slow://")] * rounds
    return {side: {"seconds": times[side], "memory": peaks.get(side)} for side in times}


def main() -> None:
    name, scale, rounds, *libraries = sys.argv[1:]
    for library in libraries:
        plugins.register(Path(library))
    folder = tempfile.mkdtemp()
    try:
        print(json.dumps(measure(name, Path(folder), int(scale), int(rounds))))
    finally:
        # Python's own rmtree recurses, and some of these trees are too deep for it.
        subprocess.run(["rm", "-rf", folder], check=True)


if __name__ == "__main__":
    main()
