"""Options and counters."""

from __future__ import annotations

import datetime
import os

from . import _control


def configure(target: str, /, **options: object) -> None:
    """Set options for a scheme, as in "s3", or for one bucket or host, as in "s3://partner".

    It works at any time, and files that are already open keep their settings. `None` takes back
    what an earlier call set. If any option is refused, none changes.
    """
    changes = [name if it is None else f"{name}={_text(name, it)}" for name, it in options.items()]
    _control.call("configure", target.strip(), *changes)


def stats() -> dict[str, dict[str, float]]:
    """Return this process's counters by scheme, as in `stats()["s3"]["retries"]`.

    They are `requests`, `retries`, `bytes_read`, `bytes_written`, `wait_seconds` and `cache_hits`.
    """
    schemes: dict[str, dict[str, float]] = {}
    for scheme, name, count in _control.rows(3, "stats"):
        counters = schemes.setdefault(scheme, {})
        if name == "wait_nanos":
            counters["wait_seconds"] = int(count) / 1e9
        else:
            counters[name] = int(count)
    return schemes


def _text(name: str, value: object) -> str:
    """Write a value as its environment variable would hold it."""
    if isinstance(value, (list, tuple, set)):
        items = [_text(name, item) for item in value]
        if any("," in item for item in items):
            raise ValueError(f"an item of {name} holds a comma, which would split it in two")
        return ",".join(items)
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()}s"
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    return str(value)
