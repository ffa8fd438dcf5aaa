"""Lets only a missing file mean "no checkpoint"."""

from __future__ import annotations

import os
from typing import Any

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.checkpoint.checkpoint_management import checkpoint_exists_internal
from tensorflow.python.training.checkpoint_state_pb2 import CheckpointState

from .patching import Call, intercept

_MANAGEMENT = "tensorflow.python.checkpoint.checkpoint_management"

# Each attempt but the last was overtaken by a trainer that saved again.
_ATTEMPTS = 5


def install() -> None:
    intercept(f"{_MANAGEMENT}:get_checkpoint_state", "checkpoint_dir", _state)
    intercept(f"{_MANAGEMENT}:latest_checkpoint", "checkpoint_dir", _latest)
    reader = "tensorflow.python.training.py_checkpoint_reader:NewCheckpointReader"
    intercept(reader, "filepattern", _reader)


def _state(call: Call, folder: str) -> Any:
    """TensorFlow answers None to any failure, and the job then saves over its checkpoints."""
    uri = os.path.join(folder, call.arguments["latest_filename"] or "checkpoint")
    text = _read(uri)
    if text is None:
        return None
    try:
        state = text_format.Merge(text.decode(), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise tf.errors.DataLossError(None, None, f"cannot parse {uri}: {error}") from None
    if not state.model_checkpoint_path:
        raise ValueError(f"{uri} names no checkpoint")
    state.model_checkpoint_path = os.path.join(folder, state.model_checkpoint_path)
    paths = state.all_model_checkpoint_paths
    paths[:] = [os.path.join(folder, path) for path in paths]
    return state


def _read(uri: str, attempts: int = _ATTEMPTS) -> bytes | None:
    try:
        if not tf.io.gfile.exists(uri):
            return None
        with tf.io.gfile.GFile(uri, "rb") as file:
            # A plain `read` takes its length from a `stat`, which may be of another version.
            return b"".join(iter(lambda: file.read(1 << 20), b""))
    except tf.errors.NotFoundError:
        return None
    except tf.errors.AbortedError:
        if attempts == 1:
            raise
        return _read(uri, attempts - 1)


def _latest(call: Call, folder: str) -> str | None:
    """TensorFlow answers None if the trainer deletes a checkpoint just after its name was read."""
    named = None
    for _ in range(_ATTEMPTS):
        state = _state(call, folder)
        if state is None:
            return None
        if state.model_checkpoint_path == named:
            tf.get_logger().error("%s is the latest checkpoint, and its files are missing", named)
            return None
        named = str(state.model_checkpoint_path)
        if checkpoint_exists_internal(named):
            return named
    raise tf.errors.AbortedError(None, None, f"the checkpoints in {folder} keep being replaced")


def _reader(call: Call, prefix: str) -> Any:
    """If looking for the index fails, TensorFlow tries the old format and reports on that."""
    try:
        return call()
    except (tf.errors.NotFoundError, tf.errors.InvalidArgumentError, ValueError) as error:
        # This raises the real cause, if it lasts.
        if not tf.io.gfile.glob(f"{prefix}.index"):
            raise
        message = f"{prefix}.index exists, and TensorFlow's search for it failed"
        raise tf.errors.UnavailableError(None, None, message) from error
