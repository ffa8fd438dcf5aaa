"""A directory's entries with their kinds and sizes, in as few requests as the store allows."""

from __future__ import annotations

from typing import NamedTuple

import tensorflow as tf

from . import _control


class Entry(NamedTuple):
    name: str
    is_dir: bool
    size: int


def join(directory: str, name: str) -> str:
    return directory + name if directory.endswith("/") or not name else f"{directory}/{name}"


def entries(directory: str) -> list[Entry]:
    """List a directory in order of name, following links. Every failure raises."""
    if library := _control.library_of(directory):
        rows = _control.rows(3, "list", directory, library=library)
    else:
        rows = [[name.rstrip("/"), "", ""] for name in tf.io.gfile.listdir(directory)]
    return sorted(_entry(directory, *row) for row in rows)


def _entry(directory: str, name: str, kind: str, size: str) -> Entry:
    if name in ("", ".", "..") or "/" in name:
        message = f"{directory} lists the name {name!r}, which leads out of it"
        raise tf.errors.DataLossError(None, None, message)
    if kind == "directory" or (kind == "file" and size):
        return Entry(name, kind == "directory", int(size or 0))
    found = tf.io.gfile.stat(join(directory, name))
    return Entry(name, found.is_directory, 0 if found.is_directory else found.length)
