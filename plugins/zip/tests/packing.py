"""Makes archives with Python's own writer."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping

from tests.rig.checks import noise


def pack(members: Mapping[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method, compresslevel=1) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return packed.getvalue()


def small_files(count: int) -> dict[str, bytes]:
    """Return files of 8 KB that do not compress, as images do not."""
    return {f"images/{number:06}": noise(8000, number) for number in range(count)}


def inside(uri: str) -> str:
    """Return the URI of what an archive on another scheme holds."""
    return "zip://" + uri.replace("://", "/", 1)
