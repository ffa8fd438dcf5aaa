"""Test data, and comparisons whose failures can be read."""

from __future__ import annotations

import random
import zlib
from collections.abc import Callable
from typing import Any

import pytest

from tests.rig.processes import TensorFlowError

# Codes that make TensorFlow carry on as if a file were absent or had ended.
MISLEADING = ("NotFound", "OutOfRange")


def option(scheme: str, **values: object) -> dict[str, str]:
    """Return the variables that set options of the plugin."""
    return {f"TF_PLUGIN_{scheme}_{name}".upper(): str(value) for name, value in values.items()}


def noise(size: int, seed: int = 0) -> bytes:
    return random.Random(f"{size} {seed}").randbytes(size)


def brief(value: Any) -> Any:
    """Replace long byte strings by their length and checksum, which pytest can show and diff."""
    if isinstance(value, dict):
        return {key: brief(item) for key, item in value.items()}
    if isinstance(value, list):
        return [brief(item) for item in value]
    if isinstance(value, bytes) and len(value) > 40:
        return f"{len(value)} bytes with checksum {zlib.crc32(value):08x}"
    return value


def assert_same(actual: Any, expected: Any) -> None:
    __tracebackhide__ = True
    if actual != expected:
        pytest.fail(f"got {brief(actual)}, expected {brief(expected)}")


def failure(call: Callable[..., object], *arguments: object) -> TensorFlowError:
    """Return the error of a call that must fail."""
    __tracebackhide__ = True
    with pytest.raises(TensorFlowError) as caught:
        call(*arguments)
    return caught.value


def outcome(call: Callable[..., object], *arguments: object) -> Any:
    """Return the result of a call that may fail, or its error, which must not mislead."""
    try:
        return call(*arguments)
    except TensorFlowError as error:
        if error.code in MISLEADING:
            raise
        return error
