"""What a test can ask of a TensorFlow process, beyond the functions of `tf.io.gfile`."""

from __future__ import annotations

import importlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.lib.io import tf_record


def load(plugin: str) -> None:
    """Register a shared library, or import a package that registers its own."""
    if plugin.endswith(".so"):
        tf.experimental.register_filesystem_plugin(plugin)
    else:
        importlib.import_module(plugin)


def set_variable(name: str, value: str) -> None:
    os.environ[name] = value


def read(uri: str) -> bytes:
    """Read a file as the ReadFile kernel does: ask for its size, then read once."""
    return bytes(tf.io.read_file(uri).numpy())


def read_in_pieces(uri: str, size: int = 1 << 20) -> bytes:
    with tf.io.gfile.GFile(uri, "rb") as file:
        return b"".join(iter(lambda: file.read(size), b""))


def read_at(uri: str, offset: int, length: int) -> bytes:
    with tf.io.gfile.GFile(uri, "rb") as file:
        file.seek(offset)
        return bytes(file.read(length))


def write(uri: str, data: bytes, mode: str = "wb") -> None:
    with tf.io.gfile.GFile(uri, mode) as file:
        file.write(data)


def read_whole(uri: str) -> bytes:
    """Read a file as `GFile.read()` does: open it, ask for its size, then read that much."""
    with tf.io.gfile.GFile(uri, "rb") as file:
        return bytes(file.read())


def read_lines(uri: str) -> list[bytes]:
    with tf.io.gfile.GFile(uri, "rb") as file:
        return list(file)


def walk(uri: str) -> list[Any]:
    return list(tf.io.gfile.walk(uri))


def write_side_by_side(uris: list[str], data: bytes) -> None:
    with ThreadPoolExecutor(len(uris)) as pool:
        list(pool.map(lambda uri: write(uri, data), uris))


class Summaries:
    """Writes an event file, which TensorFlow syncs at every flush."""

    def __init__(self, folder: str) -> None:
        self._writer = tf.summary.create_file_writer(folder)

    def add(self, tag: str) -> None:
        with self._writer.as_default():
            tf.summary.write(tag, 1.0, step=0)
        self._writer.flush()


def size(uri: str) -> int:
    return int(tf.io.gfile.stat(uri).length)


def modified(uri: str) -> float:
    return float(tf.io.gfile.stat(uri).mtime_nsec / 1e9)


def write_records(uri: str, records: list[bytes]) -> None:
    with tf.io.TFRecordWriter(uri) as writer:
        for record in records:
            writer.write(record)


def read_records(uri: str) -> list[bytes]:
    return list(tf.data.TFRecordDataset(uri).as_numpy_iterator())


def read_on_threads(uris: list[str], count: int) -> list[bytes]:
    options = tf.data.Options()
    options.threading.private_threadpool_size = count
    files = tf.data.Dataset.from_tensor_slices(uris).map(tf.io.read_file, num_parallel_calls=count)
    return list(files.with_options(options).as_numpy_iterator())


def read_first_record(uri: str) -> bytes:
    """Fetch a record of any size with a single read. Wrong bytes fail its checksum."""
    return bytes(tf_record.tf_record_random_reader(uri).read(0)[0])


class Follower:
    """Reads a record file as TensorBoard does: one handle, asked again after its end."""

    def __init__(self, uri: str) -> None:
        self._records = tf_record.tf_record_iterator(uri)

    def new_records(self) -> list[bytes]:
        return list(self._records)


def save_checkpoint(folder: str, values: list[list[float]], keep: int = 2) -> str:
    checkpoint = tf.train.Checkpoint(values=[tf.Variable(value) for value in values])
    return str(tf.train.CheckpointManager(checkpoint, folder, keep).save())


def restore_checkpoint(folder: str) -> list[list[float]] | None:
    """Return the newest checkpoint's values, or None where training would start from scratch."""
    path = tf.train.latest_checkpoint(folder)
    if path is None:
        return None
    reader = tf.compat.v1.train.NewCheckpointReader(path)
    names = sorted(name for name in reader.get_variable_to_shape_map() if "values/" in name)
    return [reader.get_tensor(name).tolist() for name in names]


def save_dataset(folder: str, length: int) -> None:
    tf.data.Dataset.range(length).save(folder)


def load_dataset(folder: str) -> list[int]:
    return [int(element) for element in tf.data.Dataset.load(folder)]


def wait_for_child(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def memory(field: str) -> int:
    """Return VmRSS, VmHWM or another of the kernel's figures for this process, in bytes."""
    kibibytes: Any = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes[1]) << 10
