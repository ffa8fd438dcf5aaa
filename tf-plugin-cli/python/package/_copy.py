"""Copies files and trees between any two filesystems."""

from __future__ import annotations

import collections
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import tensorflow as tf

from . import _control
from ._files import CHUNK, Path, writing
from ._listing import entries, join
from ._progress import Progress

T = TypeVar("T")


class Transfer(NamedTuple):
    source: str
    target: str
    size: int


def copytree(src: Path, dst: Path, *, workers: int = 16, progress: bool | None = None) -> int:
    """Copy all that the directory `src` holds into `dst`, and return the number of files.

    `dst` is created if need be. Each file is replaced whole or not at all, and others there stay.
    The first failure ends the copy. `progress` shows a bar, by default only on a terminal.
    """
    if workers < 1:
        raise ValueError("workers must be at least 1")
    pool = _Pool(workers)
    levels, files = _plan(os.fspath(src), os.fspath(dst), pool)
    tf.io.gfile.makedirs(dst)
    for directories in levels:
        pool.run(tf.io.gfile.mkdir, directories)
    if progress is None:
        progress = sys.stderr is not None and sys.stderr.isatty()
    with Progress(len(files), sum(file.size for file in files), progress) as bar:

        def advance(length: int) -> None:
            pool.check()
            bar.add(size=length)

        def copy(file: Transfer) -> None:
            copy_file(file, advance, is_target_checked=True)
            bar.add(files=1)

        pool.run(copy, files)
    return len(files)


def copy_file(file: Transfer, advance: Callable[[int], None], *, is_target_checked: bool) -> None:
    """Copy one file whole, and tell `advance` of its bytes as they go."""
    source, target, size = file
    if _control.library_of(source) and source.partition("://")[0] == target.partition("://")[0]:
        # The server may be able to copy it.
        with _control.write_mode(target, is_target_checked=is_target_checked):
            tf.io.gfile.copy(source, target, overwrite=True)
        advance(size)
        return
    with tf.io.gfile.GFile(source, "rb") as reader:
        chunk = reader.read(CHUNK)
        with writing(target, is_target_checked=is_target_checked) as writer:
            while chunk:
                writer.write(chunk)
                advance(len(chunk))
                chunk = reader.read(CHUNK)


def _plan(src: str, dst: str, pool: _Pool) -> tuple[list[list[str]], list[Transfer]]:
    """Find the directories to create, by depth, and the files to copy. Nothing is changed."""
    levels: list[list[str]] = []
    files, deeper = [], [(src, dst, tf.io.gfile.exists(dst))]

    def compare(folders: tuple[str, str, bool]) -> None:
        source, target, has_target = folders
        is_dir_there = {it.name: it.is_dir for it in entries(target)} if has_target else {}
        for name, is_dir, size in entries(source):
            ends = join(source, name), join(target, name)
            if is_dir_there.get(name, is_dir) != is_dir:
                message = f"cannot copy {ends[0]} to {ends[1]}: only one of them is a directory"
                raise tf.errors.FailedPreconditionError(None, None, message)
            if is_dir:
                deeper.append((*ends, name in is_dir_there))
            else:
                files.append(Transfer(*ends, size))

    while level := deeper.copy():
        deeper.clear()
        pool.run(compare, level)
        levels.append([target for _, target, is_there in deeper if not is_there])
    return levels, files


class _Pool:
    """Unlike `ThreadPoolExecutor`, it does not make Ctrl-C wait for a silent server."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._failures: list[BaseException] = []

    def check(self) -> None:
        """End the job that calls this, if another has failed."""
        if self._failures:
            raise tf.errors.CancelledError(None, None, "the copy was stopped")

    def run(self, job: Callable[[T], None], items: Sequence[T]) -> None:
        waiting = collections.deque(items)

        def work() -> None:
            while not self._failures:
                try:
                    item = waiting.popleft()
                except IndexError:
                    return
                try:
                    job(item)
                except BaseException as failure:
                    self._failures.append(failure)

        threads = [threading.Thread(target=work, daemon=True) for _ in items[: self._workers]]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        except BaseException as interruption:
            self._failures.append(interruption)
            # Jobs that are not stuck remove their temporary files meanwhile.
            deadline = time.monotonic() + 1
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(deadline - time.monotonic())
            raise
        if self._failures:
            raise self._failures[0]
