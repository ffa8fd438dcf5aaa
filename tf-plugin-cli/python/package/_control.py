"""The library's second C entry, `tf_plugin_control`. A library in another language lacks it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

import tensorflow as tf

from . import _os
from ._plugin import LIBRARY

_VERSION = 1

# Every wheel adds its library, so that one's `copytree` is as quick on another's schemes.
_LIBRARIES: list[str] = vars(sys).setdefault("_tf_plugin_libraries", [])
_LIBRARIES.append(LIBRARY)

_TABLES: dict[str, _Table | None] = {}

_Call = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.POINTER(ctypes.c_char_p),
    ctypes.c_size_t,
    ctypes.POINTER(ctypes.c_void_p),
    ctypes.POINTER(ctypes.c_size_t),
)


class _Table(ctypes.Structure):
    _fields_ = (("call", _Call), ("free", ctypes.CFUNCTYPE(None, ctypes.c_void_p)))


def _table(library: str) -> _Table | None:
    if library not in _TABLES and (loaded := _os.loaded(library)):
        _TABLES[library] = _table_of(loaded)
    return _TABLES.get(library)


def _table_of(library: ctypes.CDLL) -> _Table | None:
    entry = getattr(library, "tf_plugin_control", None)
    if entry is None:
        return None
    entry.argtypes, entry.restype = [ctypes.c_uint32], ctypes.POINTER(_Table)
    table = entry(_VERSION)
    return table.contents if table else None


def is_available() -> bool:
    return _table(LIBRARY) is not None


def call(command: str, *arguments: str, library: str = LIBRARY) -> list[str]:
    """Run one command and return its reply, or raise TensorFlow's error."""
    table = _table(library)
    if table is None:
        raise _error(tf.errors.UNIMPLEMENTED, f"{command} needs a plugin built on tf-plugin-sdk")
    words = [os.fsencode(word) for word in (command, *arguments)]
    if any(b"\0" in word for word in words):
        raise ValueError("a name or a value holds a NUL")
    reply, length = ctypes.c_void_p(), ctypes.c_size_t()
    array = (ctypes.c_char_p * len(words))(*words)
    code = table.call(array, len(words), ctypes.byref(reply), ctypes.byref(length))
    fields = os.fsdecode(ctypes.string_at(reply, length.value)).split("\0")[:-1]
    table.free(reply)
    if code:
        raise _error(code, fields[0])
    return fields


def rows(width: int, command: str, *arguments: str, library: str = LIBRARY) -> list[list[str]]:
    """Run a command whose reply is a table."""
    fields = call(command, *arguments, library=library)
    return [fields[start : start + width] for start in range(0, len(fields), width)]


def library_of(uri: str) -> str | None:
    """Return the library whose commands can reach `uri`, from any wheel."""
    scheme, separator, _ = uri.partition("://")
    libraries = filter(_table, _LIBRARIES) if separator else ()
    return next((it for it in libraries if scheme in call("schemes", library=it)), None)


def publishes_on_close(uri: str) -> bool:
    """Say whether `uri` is known to stay the old file until its writer is closed."""
    library = library_of(uri)
    return library is not None and call("publishes_on_close", uri, library=library) == ["true"]


def take_failure() -> tf.errors.OpError | None:
    """Return why this thread's last `isdir`, `exists` or `remove` failed.

    A healthy answer, such as "not found" or "it is a file", is no failure.
    """
    fields = call("take_failure") if is_available() else None
    return _error(int(fields[0]), fields[1]) if fields else None


@contextlib.contextmanager
def write_mode(uri: str, *, is_target_checked: bool) -> Iterator[None]:
    """Have `uri` abandoned unless it is closed, if this thread opens it meanwhile."""
    library = library_of(uri)
    if library is None:
        yield
        return
    mode = ["requires_close", "checked_target"] if is_target_checked else ["requires_close"]
    try:
        call("write_mode", *mode, library=library)
        yield
    finally:
        call("write_mode", library=library)


def _error(code: int, message: str) -> tf.errors.OpError:
    from tensorflow.python.framework.errors_impl import exception_type_from_error_code

    return exception_type_from_error_code(code)(None, None, message)
