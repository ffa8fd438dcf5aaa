"""Small helpers that the tests share."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import pytest

from tests.rig import MIB, faults
from tests.rig.checks import option
from tests.rig.proxy import Fault, Proxy

# The smallest part that S3 takes, and a size that needs three of them.
PART = 5 * MIB
MULTIPART = 2 * PART + 1234

# The S3 servers that run here, besides MinIO.
SERVERS = ("seaweed", "ceph", "garage")
# The S3 services that the defaults must suit. The others are MinIO behind their rules.
VENDORS = ("amazon", "r2", "google", *SERVERS)
_ONLY_IN_FULL = ("ceph", "garage")

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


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
