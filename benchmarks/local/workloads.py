"""What each job does in TensorFlow.

A workload prepares a folder once, and returns a function that sets up one timing. That takes the
prefix of a side, such as `posix://`, and gives the step to time, which checks its own result.
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchmarks.local.catalogue import BYTES, DIRECTORIES, FILES, MIB

Step = Callable[[], None]
SetUp = Callable[[str], Step]

RECORD = os.urandom(1024 - 16)  # The format adds 16 bytes.


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"the job gave {actual}, and not {expected}")


def plant_tree(root: Path, scale: int) -> None:
    for index in range(DIRECTORIES * scale):
        directory = root / f"day-{index}"
        directory.mkdir(parents=True)
        for part in range(FILES // DIRECTORIES):
            os.close(os.open(f"{directory}/part-{part}.rec", os.O_CREAT))


def write_records(name: str, scale: int) -> None:
    with tf.io.TFRecordWriter(name) as writer:
        for _ in range(BYTES * scale // 1024):
            writer.write(RECORD)


def warm_memory(folder: Path, scale: int) -> None:
    """Fill and free as much page cache as a job will.

    A virtual machine can hand free memory back to its host, and the first touch of such a page then
    costs several times what the write does.
    """
    with tempfile.TemporaryFile(dir=folder) as scratch:
        scratch.writelines([bytes(MIB)] * (BYTES * scale // MIB))


def count(dataset: Any) -> int:
    return sum(len(batch) for batch in dataset.batch(1000))


def checkpoint(scale: int) -> Any:
    shape = [4 * MIB // tf.float32.size]
    values = [tf.Variable(tf.random.uniform(shape)) for _ in range(64 * scale)]
    return tf.train.Checkpoint(values=values)


def glob(folder: Path, scale: int) -> SetUp:
    plant_tree(folder, scale)
    return globbing(folder, "*/*.rec", FILES * scale)


def globbing(folder: Path, pattern: str, matches: int) -> SetUp:
    return lambda side: lambda: expect(len(tf.io.gfile.glob(f"{side}{folder}/{pattern}")), matches)


def write(folder: Path, scale: int) -> SetUp:
    path = folder / "records"

    def step(side: str) -> None:
        write_records(f"{side}{path}", scale)
        expect(path.stat().st_size, BYTES * scale)

    def set_up(side: str) -> Step:
        path.unlink(missing_ok=True)
        warm_memory(folder, scale)
        return lambda: step(side)

    return set_up


def rmtree(folder: Path, scale: int) -> SetUp:
    return removing(folder / "tree", lambda root: plant_tree(root, scale))


def removing(root: Path, plant: Callable[[Path], None]) -> SetUp:
    def step(side: str) -> None:
        tf.io.gfile.rmtree(f"{side}{root}")
        expect(root.exists(), False)

    def set_up(side: str) -> Step:
        plant(root)
        return lambda: step(side)

    return set_up


def read(folder: Path, scale: int) -> SetUp:
    write_records(f"{folder}/records", scale)

    def step(side: str) -> None:
        records = tf.data.TFRecordDataset(f"{side}{folder}/records")
        expect(count(records), BYTES * scale // 1024)

    return lambda side: lambda: step(side)


def loading(folder: Path, elements: int) -> SetUp:
    tf.data.Dataset.from_tensors(RECORD).repeat(elements).save(str(folder))
    return lambda side: lambda: expect(count(tf.data.Dataset.load(f"{side}{folder}")), elements)


def copy(folder: Path, scale: int) -> SetUp:
    source, copied = folder / "source", folder / "copy"
    write_records(str(source), scale)

    def step(side: str) -> None:
        tf.io.gfile.copy(f"{side}{source}", f"{side}{copied}")
        expect(copied.stat().st_size, BYTES * scale)

    def set_up(side: str) -> Step:
        copied.unlink(missing_ok=True)
        warm_memory(folder, scale)
        return lambda: step(side)

    return set_up


def save(folder: Path, scale: int) -> SetUp:
    state, run = checkpoint(scale), folder / "run"

    def step(side: str) -> None:
        state.write(f"{side}{run}/model")
        expect((run / "model.data-00000-of-00001").stat().st_size > BYTES * scale, True)

    def set_up(side: str) -> Step:
        shutil.rmtree(run, ignore_errors=True)
        warm_memory(folder, scale)
        return lambda: step(side)

    return set_up


def restore(folder: Path, scale: int) -> SetUp:
    state = checkpoint(scale)
    state.write(f"{folder}/model")

    def step(side: str) -> None:
        state.read(f"{side}{folder}/model").assert_consumed()

    return lambda side: lambda: step(side)


def scan(folder: Path, scale: int) -> SetUp:
    """`TFRecordDataset` makes the reads. Its records are long, so that parsing costs little."""
    records, record = BYTES * scale // (64 << 10), os.urandom((64 << 10) - 16)
    with tf.io.TFRecordWriter(f"{folder}/records") as writer:
        for _ in range(records):
            writer.write(record)

    def step(side: str) -> None:
        dataset = tf.data.TFRecordDataset(f"{side}{folder}/records", buffer_size=256 << 10)
        expect(sum(len(batch) for batch in dataset.batch(16)), records)

    return lambda side: lambda: step(side)


def cold_scan(folder: Path, scale: int) -> SetUp:
    scanning = scan(folder, scale)

    def set_up(side: str) -> Step:
        with (folder / "records").open() as records:
            os.posix_fadvise(records.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return scanning(side)

    return set_up


def stars(folder: Path, scale: int) -> SetUp:
    """A matcher that backtracks tries every way to place the stars before it meets the `b`."""
    for index in range(1000):
        (folder / f"{'a' * 240}{index}").touch()
    plain, brackets = (globbing(folder, star * 12 * scale + "*b*", 0) for star in ("*a", "*[a]"))

    def step(side: str) -> None:
        plain(side)()
        brackets(side)()

    return lambda side: lambda: step(side)


def plant_chain(root: Path, levels: int) -> None:
    """Descriptors reach deeper than any path can."""
    root.mkdir(exist_ok=True)
    directory = os.open(root, os.O_DIRECTORY)
    for _ in range(levels):
        os.mkdir("d", dir_fd=directory)
        parent, directory = directory, os.open("d", os.O_DIRECTORY, dir_fd=directory)
        os.close(parent)
    os.close(directory)


def deep_glob(folder: Path, scale: int) -> SetUp:
    plant_chain(folder, 150 * scale)
    return globbing(folder, "*/" * 150 * scale, 1)


def deep_rmtree(folder: Path, scale: int) -> SetUp:
    return removing(folder / "tree", lambda root: plant_chain(root, 2000 * scale))


WORKLOADS: dict[str, Callable[[Path, int], SetUp]] = {
    "glob": glob,
    "write": write,
    "rmtree": rmtree,
    "read": read,
    "cold-read": cold_scan,
    "load": lambda folder, scale: loading(folder, 50_000 * scale),
    "buffered-load": lambda folder, scale: loading(folder, 50_000 * scale),
    "copy": copy,
    "save": save,
    "restore": restore,
    "slow-read": scan,
    "slow-load": lambda folder, scale: loading(folder, 1000 * scale),
    "stars": stars,
    "deep-glob": deep_glob,
    "deep-rmtree": deep_rmtree,
}
