"""Small helpers that the tests share."""

from __future__ import annotations

import random
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pytest

from cloud.rig import MIB, faults
from cloud.rig.processes import TensorFlowError
from cloud.rig.proxy import Fault, Proxy
from cloud.rig.stores import ObjectStore

# The smallest part that S3 takes, and a size that needs three of them.
PART = 5 * MIB
MULTIPART = 2 * PART + 1234

# The S3 servers that run here, besides MinIO.
SERVERS = ("seaweed", "ceph", "garage")
# The S3 services that the defaults must suit. The others are MinIO behind their rules.
VENDORS = ("amazon", "r2", "google", *SERVERS)
_ONLY_IN_FULL = ("ceph", "garage")

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}

# Codes that make TensorFlow carry on as if a file were absent or had ended.
MISLEADING = ("NotFound", "OutOfRange")


def on(*schemes: str) -> pytest.MarkDecorator:
    """Run a test on these schemes, in place of s3 and az."""
    return pytest.mark.parametrize("scheme", schemes)


on_every_scheme = on("s3", "az", "http")


def at(*vendors: str, slow: Collection[str] = ()) -> pytest.MarkDecorator:
    """Run a test on each of `SERVERS` and of the keys of `services.STRICT` that is named."""
    cases = [
        pytest.param(
            "az" if vendor == "azure" else "s3",
            vendor,
            id=vendor,
            marks=[pytest.mark.full] if vendor in (*slow, *_ONLY_IN_FULL) else [],
        )
        for vendor in vendors
    ]
    return pytest.mark.parametrize(("scheme", "vendor"), cases)


def each_fault(*names: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("fault", [getattr(faults, name) for name in names], ids=names)


def patient(scheme: str) -> dict[str, None]:
    """Return the changes that bring back the plugin's own retry settings."""
    return dict.fromkeys(option(scheme, retry_attempts=0, retry_initial_delay=0))


def require(store: ObjectStore, feature: str) -> None:
    if feature in store.server.lacks:
        pytest.skip(f"{store.server.name} has no {feature}")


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


def each_request_broken(proxy: Proxy, fault: Fault, *kinds: str) -> Iterator[int]:
    """Repeat a loop's body, breaking its first request, then its second, up to its last."""
    for position in range(100):
        rule = proxy.inject(fault, *kinds, times=1, after=position)
        yield position
        proxy.heal()
        if not rule.hits:
            assert position > 0, "the fault met no request"
            return
    pytest.fail("the operation takes over 100 requests")
