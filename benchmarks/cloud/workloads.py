"""The jobs as TensorFlow runs them, and their inputs.

A job is a generator: it gets ready, yields, does the timed work, yields, and yields its result.
`scale` multiplies the number of files, or the size of a single one.
"""

from __future__ import annotations

import functools
import random
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from tests.rig import KIB, MIB, operations

Steps = Iterator[Any]

_STAMP = 8
_FILLER = random.Random(0).randbytes(MIB - _STAMP)
_RECORD = 128 * KIB - 16  # The format adds 16 bytes.


def _block(number: int, size: int = MIB) -> bytes:
    return number.to_bytes(_STAMP, "little") + _FILLER[: size - _STAMP]


def _checkpoint(scale: int, factor: float) -> Any:
    values = tf.range(128 * MIB // 200 // 4, dtype=tf.float32)
    variables = [tf.Variable((values + n) * factor) for n in range(200 * scale)]
    return tf.train.Checkpoint(values=variables)


def _write_shards(folder: str, shards: int, mib: int) -> None:
    for shard in range(shards):
        with tf.io.TFRecordWriter(f"{folder}/{shard:05}.rec") as writer:
            for record in range(8 * mib):
                writer.write(_block(shard << 32 | record, _RECORD))


def _write_tree(folder: str, directories: int, files: int, size: int) -> None:
    for number in range(directories * files):
        path = Path(folder, f"{number // files:03}", f"{number:05}.rec")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(_block(number, size))


# Each writes to a local folder.
INPUTS: dict[str, Callable[[str, int], object]] = {
    "nothing": lambda folder, scale: None,
    "records": lambda folder, scale: _write_shards(folder, 1, 256 * scale),
    "shards": lambda folder, scale: _write_shards(folder, 64 * scale, 8),
    "images": lambda folder, scale: _write_tree(folder, 1, 500 * scale, 16 * KIB),
    "classes": lambda folder, scale: _write_tree(folder, 10, 100 * scale, 64 * KIB),
    "days": lambda folder, scale: _write_tree(folder, 50 * scale, 40, 16),
    "runs": lambda folder, scale: _write_tree(folder, 10 * scale, 30, 16),
    "dataset": lambda folder, scale: operations.save_dataset(folder, 200 * scale),
    "checkpoint": lambda folder, scale: _checkpoint(scale, 1).save(f"{folder}/model"),
}


def _epoch(
    dataset: Callable[[], Any], measure: Callable[[Any], Any], autotune: bool, threads: int = 0
) -> Steps:
    """One op consumes the dataset, so that neither Python nor tracing is what is timed."""
    options = tf.data.Options()
    options.autotune.enabled = autotune
    if threads:
        options.threading.private_threadpool_size = threads

    def add_up() -> Any:
        elements = dataset().with_options(options)
        return elements.reduce(tf.constant(0, tf.int64), lambda total, item: total + measure(item))

    traced = tf.function(add_up, autograph=False).get_concrete_function()
    yield
    total = int(traced())
    yield
    yield total


def _fingerprint(item: Any) -> Any:
    """It covers the stamp and the length. Hashing every byte would slow the fastest sides."""
    start = tf.strings.to_hash_bucket_fast(tf.strings.substr(item, 0, _STAMP), 1 << 30)
    return start + tf.cast(tf.strings.length(item), tf.int64)


def records(root: str, scale: int, *, autotune: bool = False) -> Steps:
    """With `autotune`, TensorFlow often rounds the time up to 0.64 s, 1.3 s, 2.6 s and so on."""
    return _epoch(lambda: tf.data.TFRecordDataset(f"{root}/00000.rec"), _fingerprint, autotune)


def shards(root: str, scale: int, *, at_once: int | None = None) -> Steps:
    def dataset() -> Any:
        names = tf.data.Dataset.list_files(f"{root}/*.rec", shuffle=False)
        return tf.data.TFRecordDataset(names, num_parallel_reads=at_once)

    return _epoch(dataset, _fingerprint, autotune=False)


def images(
    root: str, scale: int, *, shuffle: bool = False, calls: int | None = None, threads: int = 0
) -> Steps:
    def dataset() -> Any:
        names = tf.data.Dataset.list_files(f"{root}/000/*.rec", shuffle=shuffle, seed=1)
        return names.map(tf.io.read_file, num_parallel_calls=calls)

    return _epoch(
        dataset, lambda item: tf.strings.to_hash_bucket_fast(item, 1 << 30), False, threads
    )


def _read_in_turn(root: str, count: int, mib: int) -> Steps:
    yield
    files = [tf.io.gfile.GFile(f"{root}/{shard:05}.rec", "rb") for shard in range(count)]
    pieces = (file.read(MIB) for _ in range(mib) for file in files)
    ends = [zlib.crc32(piece[:64] + piece[-64:]) for piece in pieces]
    yield
    yield ends


def walk(root: str, scale: int) -> Steps:
    yield
    found = list(tf.io.gfile.walk(root))
    yield
    yield sorted(name for _, _, names in found for name in names)


def glob(root: str, scale: int) -> Steps:
    yield
    matches = tf.io.gfile.glob(f"{root}/*/*.rec")
    yield
    yield sorted(match.removeprefix(root) for match in matches)


def rmtree(root: str, scale: int) -> Steps:
    yield
    tf.io.gfile.rmtree(root)
    yield


def dataset(root: str, scale: int) -> Steps:
    yield
    elements = operations.load_dataset(root)
    yield
    yield elements


def restore(root: str, scale: int) -> Steps:
    checkpoint = _checkpoint(scale, 0)
    yield
    checkpoint.restore(f"{root}/model-1").assert_consumed()
    yield
    yield [zlib.crc32(variable.numpy()) for variable in checkpoint.values]


def save(root: str, scale: int) -> Steps:
    checkpoint = _checkpoint(scale, 1)
    yield
    checkpoint.save(f"{root}/model")
    yield


def save_in_background(root: str, scale: int) -> Steps:
    """The first save makes the copies of the variables, so the second is timed."""
    checkpoint = _checkpoint(scale, 1)
    options = tf.train.CheckpointOptions(experimental_enable_async_checkpoint=True)
    checkpoint.save(f"{root}/model", options)
    checkpoint.sync()
    yield
    checkpoint.save(f"{root}/model", options)
    yield
    checkpoint.sync()


def write(root: str, scale: int) -> Steps:
    yield
    with tf.io.gfile.GFile(f"{root}/file", "wb") as file:
        for number in range(256 * scale):
            file.write(_block(number))
    yield


JOBS: dict[str, Callable[[str, int], Steps]] = {
    "records": records,
    "records-autotuned": functools.partial(records, autotune=True),
    "shards": shards,
    "shards-parallel": functools.partial(shards, at_once=16),
    "readers": lambda root, scale: _read_in_turn(root, 64 * scale, 8),
    "images": images,
    "shuffled": functools.partial(images, shuffle=True),
    "images-parallel": functools.partial(images, calls=16),
    "images-pool": functools.partial(images, calls=16, threads=16),
    "walk": walk,
    "glob": glob,
    "rmtree": rmtree,
    "dataset": dataset,
    "restore": restore,
    "save": save,
    "save-async": save_in_background,
    "read": lambda root, scale: _read_in_turn(root, 1, 256 * scale),
    "write": write,
}
