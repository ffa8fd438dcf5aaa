"""The TensorFlow end of `benchmark`: one job in a fresh process, whose figures it prints."""

import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from tests.rig.operations import load, memory


def read_files(pattern: str, shuffled: bool = False) -> int:
    names = sorted(tf.io.gfile.glob(pattern))
    if shuffled:
        random.Random(0).shuffle(names)
    return sum(len(tf.io.read_file(name).numpy()) for name in names)


def read_stream(uri: str) -> int:
    with tf.io.gfile.GFile(uri, "rb") as file:
        return sum(map(len, iter(lambda: file.read(1 << 20), b"")))


JOBS: dict[str, Callable[[str], int]] = {
    "in order": read_files,
    "shuffled": lambda pattern: read_files(pattern, shuffled=True),
    "stream": read_stream,
}


def main(job: str, uri: str, *libraries: str) -> None:
    for library in libraries:
        load(library)
    read_files(__file__)
    before = memory("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    size = JOBS[job](uri)
    print(json.dumps([size, time.perf_counter() - start, memory("VmHWM") - before]))


if __name__ == "__main__":
    main(*sys.argv[1:])
