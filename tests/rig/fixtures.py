"""The fixtures of every remote plugin's tests. A conftest adds `launcher` and `variables`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.rig import loopback
from tests.rig.processes import Launcher, Process


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    """Ends servers and processes with the test."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(
    launcher: Launcher, variables: loopback.Variables, stack: ExitStack, tmp_path: Path
) -> Callable[..., Process]:
    """Starts a TensorFlow process. Its arguments add to the usual variables, and None unsets."""
    numbers = itertools.count()

    def start(launcher: Launcher = launcher, **changes: str | None) -> Process:
        process = launcher.start({**variables, **changes}, tmp_path / f"output-{next(numbers)}")
        stack.callback(process.kill)
        return process

    return start


@pytest.fixture
def tf(start: Callable[..., Process]) -> Process:
    return start()
