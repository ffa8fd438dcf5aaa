"""Loads plugins into real TensorFlow, in this process, a fresh one or a forked one."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Optional

_registered: set[Path] = set()


def register(library: Path) -> None:
    """Register a plugin with this process's TensorFlow, unless that was done already."""
    import tensorflow as tf

    if library.resolve() not in _registered:
        tf.experimental.register_filesystem_plugin(str(library))
        _registered.add(library.resolve())


def run_with(
    library: Path, program: str, *arguments: str, variables: Optional[Mapping[str, str]] = None
) -> "subprocess.CompletedProcess[str]":
    """Run `program` in a fresh process that has imported `sys` and `tf` and loaded the plugin."""
    prelude = "import sys, tensorflow as tf\n"
    prelude += "tf.experimental.register_filesystem_plugin(sys.argv.pop(1))\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(program), str(library), *arguments]
    environment = {**os.environ, **(variables or {})}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def in_forked_child(job: Callable[[], None]) -> None:
    """Fork, run `job` in the child, and raise if it fails or hangs."""
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join(timeout=120)
    if child.exitcode != 0:
        child.kill()
        raise AssertionError(f"the forked child's exit code is {child.exitcode}")
