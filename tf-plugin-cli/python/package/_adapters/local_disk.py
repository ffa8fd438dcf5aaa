"""Keeps what was meant for a store out of a local folder with a name like `s3:`."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable
from typing import Any

from . import uris
from .patching import intercept, patch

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

# The events of Python's own file calls, with the place of the path among their arguments.
_EVENTS = {"open": 0, "os.mkdir": 0, "os.rename": 1}


def install() -> None:
    for target, parameter in _WRITERS.items():
        intercept(f"tensorflow.python.{target}", parameter)
    for name in _GFILE:
        patch(f"tensorflow.python.lib.io._pywrap_file_io:{name}", _refuse_folded)
    sys.addaudithook(_auditor(tuple(f"{scheme}:/" for scheme in uris.schemes)))


def _refuse_folded(original: Any, path: Any, *args: Any) -> Any:
    uris.ours(path)
    return original(path, *args)


def _auditor(starts: tuple[str, ...]) -> Callable[[str, tuple[Any, ...]], None]:
    """The hook outlives this module's globals as Python exits, so it uses none."""
    events, fsdecode, path_types = _EVENTS, os.fsdecode, (str, bytes, os.PathLike)
    package = __name__.partition(".")[0]
    advice = (
        "Python's own file calls would take this URI for a local path. Keep it as a string, use "
        f"tf.io.gfile.makedirs, and pass the file from {package}.open in place of its name"
    )
    # Libraries that try `open` first and then a URL count on FileNotFoundError.
    codes = {"open": errno.ENOENT, "os.mkdir": errno.EINVAL, "os.rename": errno.EINVAL}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events and isinstance(path := arguments[events[event]], path_types):
            # `makedirs` starts with the scheme alone.
            text = fsdecode(path) + ("/" if event == "os.mkdir" else "")
            if text.startswith(starts):
                raise OSError(codes[event], advice, path)

    return audit
