"""The TensorFlow end of `benchmark`. It prints each measurement's samples as JSON."""

import functools
import json
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import tensorflow as tf

ROUNDS, MIB, LARGE_MIB = 9, 256, 2560
PIECE = b"\1" * (1 << 20)


def write(uri: str, mib: int) -> None:
    with tf.io.gfile.GFile(uri, "wb") as file:
        for _ in range(mib):
            file.write(PIECE)


def read(uri: str, mib: int) -> None:
    with tf.io.gfile.GFile(uri, "rb") as file:
        assert sum(map(len, iter(functools.partial(file.read, len(PIECE)), b""))) == mib << 20


def resident_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main(library: str, peer: str, url: str) -> None:
    tf.experimental.register_filesystem_plugin(library)
    samples = defaultdict(list)
    # First, so that it counts all that the plugin keeps. It also warms the daemons up.
    before = resident_mib("VmRSS")
    for job in (write, read):
        Path("/proc/self/clear_refs").write_text("5")
        job(f"{url}/large", LARGE_MIB)
        samples[f"{job.__name__} 2.5 GiB, MiB"].append(resident_mib("VmHWM") - before)
    tf.io.gfile.remove(f"{url}/large")

    for index in range(ROUNDS):
        for job in (write, read):
            for side in sorted(("plugin", "alone"), reverse=index % 2 == 1):
                start = time.perf_counter()
                if side == "plugin":
                    job(f"{url}/file", MIB)
                    seconds = time.perf_counter() - start
                else:
                    command = [peer, url, job.__name__, "/file", str(MIB)]
                    seconds = float(subprocess.check_output(command))
                samples[f"{job.__name__} 256 MiB, {side}, s"].append(seconds)
    print(json.dumps(samples))


if __name__ == "__main__":
    main(*sys.argv[1:])
