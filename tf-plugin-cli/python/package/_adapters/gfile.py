"""Makes `tf.io.gfile` raise the failures that it takes for an answer."""

from __future__ import annotations

import os
from typing import Any

import tensorflow as tf
from tensorflow.python.lib.io import _pywrap_file_io as native

from .. import _control
from .._replace import replacing
from . import uris
from .patching import Call, intercept, patch

_FILE_IO = "tensorflow.python.lib.io.file_io"
_NATIVE = "tensorflow.python.lib.io._pywrap_file_io"


def install() -> None:
    # `listdir` and `walk` ask `isdir`.
    intercept(f"{_FILE_IO}:is_directory_v2", "path", _isdir)
    intercept(f"{_FILE_IO}:file_exists_v2", "path", _exists)
    patch(f"{_NATIVE}:BufferedInputStream", _open_reader)
    patch(f"{_NATIVE}:CopyFile", _copy)
    patch(f"{_NATIVE}:RenameFile", _rename)


def _isdir(_: Call, uri: str) -> bool:
    try:
        if native.IsDirectory(os.fsencode(uri)):
            return True
    except tf.errors.NotFoundError:
        return False
    return _deny_or_raise()


def _exists(call: Call, _: str) -> bool:
    try:
        return bool(call())
    except tf.errors.FailedPreconditionError:
        pass
    return _deny_or_raise()


def _deny_or_raise() -> bool:
    """FAILED_PRECONDITION means that a file is in the way, or a fault such as a bad certificate."""
    if failure := _control.take_failure():
        raise failure
    return False


class _Reader:
    """TensorFlow's stream, whose `readline` takes a failure for the end of the file."""

    def __init__(self, stream: Any) -> None:
        self.read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self._readline = stream.readline

    def readline(self) -> bytes:
        line: bytes = self._readline()
        if not line.endswith(b"\n"):
            # The stream remembers why it ended, and `read` raises that with no new request.
            line += self.read(1)
        return line


def _open_reader(original: Any, path: Any, *args: Any) -> Any:
    return _Reader(original(path, *args)) if uris.ours(path) else original(path, *args)


def _copy(original: Any, source: bytes, target: bytes, overwrite: bool) -> None:
    if not any([uris.ours(source), uris.ours(target)]):
        original(source, target, overwrite)
        return
    _check_overwrite(target, overwrite)
    if source.partition(b"://")[:2] == target.partition(b"://")[:2]:
        original(source, target, True)
        return
    # Between schemes TensorFlow writes to the target as it reads, and keeps what it has so far.
    destination = os.fsdecode(target)
    if _control.publishes_on_close(destination):
        with _control.write_mode(destination, is_target_checked=False):
            original(source, target, True)
        return
    if tf.io.gfile.isdir(destination):
        destination = tf.io.gfile.join(destination, os.path.basename(os.fsdecode(source)))
    with replacing(destination) as temporary:
        original(source, os.fsencode(temporary), True)


def _rename(original: Any, source: bytes, target: bytes, overwrite: bool) -> None:
    if any([uris.ours(source), uris.ours(target)]):
        _check_overwrite(target, overwrite)
        overwrite = True
    original(source, target, overwrite)


def _check_overwrite(target: bytes, overwrite: bool) -> None:
    """TensorFlow's own check takes a failure for "does not exist", and overwrites."""
    if not overwrite and tf.io.gfile.exists(target):
        raise tf.errors.AlreadyExistsError(
            None, None, f"file already exists: {os.fsdecode(target)}"
        )
