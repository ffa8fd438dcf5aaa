"""Whole-file reads and writes through TensorFlow."""

from typing import AnyStr

import tensorflow as tf


def write(uri: AnyStr, contents: bytes, mode: str = "wb") -> None:
    """Store `contents`, and close the file."""
    with tf.io.gfile.GFile(uri, mode) as file:
        file.write(contents)


def read(uri: AnyStr) -> bytes:
    """Return the file's contents."""
    with tf.io.gfile.GFile(uri, "rb") as file:
        return bytes(file.read())
