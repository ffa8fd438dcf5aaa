"""Mends the parts of TensorFlow that read a file in a way of their own."""

from __future__ import annotations

import contextlib
import gzip
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from .._imports import after_import
from . import uris
from .patching import Call, intercept, patch


def install() -> None:
    patch("tensorflow.python.ops.gen_lookup_ops:initialize_table_from_text_file_v2", _fill_table)
    intercept("tensorflow.lite.python.interpreter:Interpreter.__init__", "model_path", _interpreter)
    csv = "tensorflow.python.data.experimental.ops.readers"
    after_import(csv, _adapt_gzip, "adapt make_csv_dataset")


def _fill_table(original: Any, *args: Any, **kwargs: Any) -> Any:
    """With no size given TensorFlow counts the lines, and aborts the process if that fails."""
    call = Call(original, args, kwargs)
    name = call.arguments["filename"]
    if not tf.executing_eagerly() or call.arguments["vocab_size"] != -1:
        return call()
    if not (uri := uris.ours(tf.get_static_value(name))):
        return call()
    before = tf.io.gfile.stat(uri)
    result = call(vocab_size=_count_lines(uri) or -1)
    after = tf.io.gfile.stat(uri)
    # TensorFlow stops at the size that it was given, with no error.
    if (before.length, before.mtime_nsec) != (after.length, after.mtime_nsec):
        raise tf.errors.AbortedError(None, None, f"{uri} changed while it was read")
    return result


def _count_lines(uri: str) -> int:
    """Count as TensorFlow does, which ignores carriage returns."""
    count, last = 0, b"\n"
    with tf.io.gfile.GFile(uri, "rb") as file:
        while block := file.read(1 << 20):
            count += block.count(b"\n")
            last = block.rstrip(b"\r")[-1:] or last
    return count + (last != b"\n")


def _interpreter(call: Call, uri: str) -> None:
    if call.arguments["model_content"]:
        call()
        return
    with tf.io.gfile.GFile(uri, "rb") as file:
        call(model_path=None, model_content=file.read())


def _adapt_gzip(module: Any) -> None:
    """`make_csv_dataset` finds the columns of a compressed file with `gzip.open`."""
    original = module.gzip.open

    def gzip_open(path: Any, *args: Any, **kwargs: Any) -> Any:
        return (_open_gzip if uris.ours(path) else original)(path, *args, **kwargs)

    module.gzip = SimpleNamespace(open=gzip_open)


@contextlib.contextmanager
def _open_gzip(uri: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
    with tf.io.gfile.GFile(uri, "rb") as file, gzip.open(file, *args, **kwargs) as text:
        yield text
