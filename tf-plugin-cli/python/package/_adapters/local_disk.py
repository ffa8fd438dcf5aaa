"""Keeps what was meant for a store out of a local folder with a name like `s3:`."""

from __future__ import annotations

import errno
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from . import uris
from .patching import Call, intercept, patch

# What TensorFlow's Python hands straight to C++, with the parameter that holds the path.
_WRITERS = {
    "checkpoint.checkpoint:TrackableSaver.save": "file_prefix",
    "data.ops.cache_op:_cache": "filename",
    "data.ops.save_op:_save": "path",
    "data.ops.snapshot_op:_snapshot": "path",
    "lib.io.tf_record:TFRecordWriter.__init__": "path",
    "ops.gen_io_ops:write_file": "filename",
    "ops.summary_ops_v2:create_file_writer": "logdir",
    "ops.summary_ops_v2:create_file_writer_v2": "logdir",
    "profiler.profiler_v2:start": "logdir",
    "training.saver:Saver.save": "save_path",
}

# The rest of `tf.io.gfile` that could change something, or give an empty answer.
_GFILE = ("CreateDir", "GetMatchingFiles", "RecursivelyCreateDir", "WritableFile")

_ADVICE = (
    "Python's own file calls would take this URI for a local path. Use tf.io.gfile.makedirs, and "
    f"pass the file from {__name__.partition('.')[0]}.open in place of its name"
)


def install() -> None:
    for target, parameter in _WRITERS.items():
        intercept(f"tensorflow.python.{target}", parameter)
    for name in _GFILE:
        patch(f"tensorflow.python.lib.io._pywrap_file_io:{name}", _refuse_folded)
    intercept("os:makedirs", "name", _refuse_makedirs)
    intercept("pathlib:Path.mkdir", "self")
    # Only a folder that an earlier mistake left lets `open` succeed, and a hook slows all Python.
    if any(os.path.isdir(f"{scheme}:") for scheme in uris.schemes):
        sys.addaudithook(_auditor(tuple(f"{scheme}:/" for scheme in uris.schemes)))


def _refuse_folded(original: Any, path: Any, *args: Any) -> Any:
    uris.ours(path)
    return original(path, *args)


def _refuse_makedirs(_: Call, uri: str) -> None:
    raise OSError(errno.EINVAL, _ADVICE, uri)


def _auditor(starts: tuple[str, ...]) -> Callable[[str, tuple[Any, ...]], None]:
    """The hook outlives this module's globals as Python exits, so it uses none."""
    places = {"open": 0, "os.mkdir": 0, "os.rename": 1}
    fsdecode, path_types = os.fsdecode, (str, bytes, os.PathLike)
    # This is the error that `open` gives where there is no such folder.
    refusal = functools.partial(FileNotFoundError, errno.ENOENT, _ADVICE)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        path = arguments[places[event]] if event in places else None
        if isinstance(path, path_types) and fsdecode(path).startswith(starts):
            raise refusal(path)

    return audit
