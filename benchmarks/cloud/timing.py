"""Imports TensorFlow once, and forks a process for each order that arrives on stdin.

That process gets its own environment and only then loads a plugin, which therefore starts afresh.
Orders and answers are lines of JSON.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchmarks.cloud.workloads import INPUTS, JOBS
from tests.rig import operations


def warm_up() -> None:
    """Have TensorFlow do its lazy imports and start its threads, without the plugin."""
    with tempfile.TemporaryDirectory() as folder:
        operations.save_dataset(f"{folder}/dataset", 1)
        operations.load_dataset(f"{folder}/dataset")
        path = operations.save_checkpoint(folder, [[1.0]])
        tf.train.Checkpoint(values=[tf.Variable([0.0])]).restore(path).expect_partial()


def make_input(name: str, folder: str, scale: int) -> None:
    INPUTS[name](folder, scale)


def measure(name: str, root: str, scale: int, plugin: str | None, epoch: int) -> dict[str, Any]:
    if plugin:
        operations.load(plugin)
    warm_up()
    for _ in range(1, epoch):
        list(JOBS[name](root, scale))
        ctypes.CDLL(None).malloc_trim(0)
    steps = JOBS[name](root, scale)
    next(steps)
    Path("/proc/self/clear_refs").write_text("5")  # Starts the kernel's peak afresh.
    idle = operations.memory("VmRSS")
    started, cpu = time.monotonic(), time.process_time()
    next(steps)
    return {
        "started": started,
        "seconds": time.monotonic() - started,
        "cpu_seconds": time.process_time() - cpu,
        "memory": operations.memory("VmHWM") - idle,
        "result": next(steps, None),
    }


def obey(environment: dict[str, str], action: str, arguments: list[Any]) -> int:
    os.environ.clear()
    os.environ.update(environment)
    try:
        print(json.dumps((measure if action == "measure" else make_input)(*arguments)), flush=True)
    except Exception as error:
        # An error from a graph starts with the stack that built the graph.
        print(type(error).__name__, str(error).split("\n\n")[-1], file=sys.stderr, flush=True)
        return 1
    return 0


def main() -> None:
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            # tensorflow-io aborts in an ordinary exit.
            os._exit(obey(**json.loads(line)))
        print(f"exit {operations.wait_for_child(child)}", flush=True)


if __name__ == "__main__":
    main()
