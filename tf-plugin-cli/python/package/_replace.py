"""Replaces a file whole, on any filesystem that TensorFlow has."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator

import tensorflow as tf


@contextlib.contextmanager
def replacing(target: str) -> Iterator[str]:
    """Give a name to write to, which becomes `target` if the block succeeds.

    Until then `target` is the old file, even if the process is killed.
    """
    if target.startswith("file:///"):
        target = target[len("file://") :]
    is_local = "://" not in target
    # A rename would replace a device, a pipe or a read-only file, where a write does not.
    if is_local and os.path.exists(target) and not _is_writable_file(target):
        yield target
        return
    # The name is not the target's with a suffix, which could be too long or match a job's glob.
    name = f"tf-plugin-{uuid.uuid4().hex}.tmp"
    if is_local:
        target = os.path.realpath(target)
        temporary = os.path.join(os.path.dirname(target), name)
    else:
        temporary = f"{target.rpartition('/')[0]}/{name}"
    opener = os.getpid()
    try:
        yield temporary
        if is_local and os.path.exists(target):
            shutil.copymode(target, temporary)
    except BaseException:
        # A forked child that exits unwinds its parent's block too.
        if os.getpid() == opener:
            with contextlib.suppress(tf.errors.OpError):
                tf.io.gfile.remove(temporary)
        raise
    try:
        tf.io.gfile.rename(temporary, target, overwrite=True)
    except tf.errors.OpError as error:
        # A rename may delete its target and then fail, which leaves this as the only copy.
        with contextlib.suppress(tf.errors.OpError):
            if tf.io.gfile.exists(target):
                tf.io.gfile.remove(temporary)
                temporary = ""
        if not temporary:
            raise
        raise type(error)(None, None, f"{error.message}. The new file is {temporary}") from None


def _is_writable_file(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.W_OK)
