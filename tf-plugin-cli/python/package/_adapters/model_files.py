"""Moves a Keras model of one or many files between a local folder and a store.

Keras finds the shards of weights, or the parts of an unzipped model, through an index file. To
replace such a model, every new file first goes to the folder `INDEX.saving`, the index last.
From then on the new model is the stored one, and its files move into place. A reader takes each
file from that folder if it is still there. So a save that is cut short leaves one whole model.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import tensorflow as tf

gfile = tf.io.gfile

#: The index of an unzipped model.
CONFIG = "config.json"
_SHARD_INDEX = "weights.json"


def upload(local: Path, folder: str) -> None:
    """Store the files under `local`."""
    names = [it.relative_to(local).as_posix() for it in local.rglob("*") if it.is_file()]
    index = next((name for name in names if _is_index(name)), None)
    if index and is_staged(folder, index):
        _move_into_place(folder, index)
    is_replacement = index and gfile.exists(f"{folder}/{index}")
    target = folder
    if index and is_replacement:
        target = _staging(folder, index)
        with contextlib.suppress(tf.errors.NotFoundError):
            gfile.rmtree(target)
    for name in sorted(names, key=_is_index):
        _put(gfile.copy, str(local / name), f"{target}/{name}")
    if index and is_replacement:
        _move_into_place(folder, index)


def download(folder: str, name: str, local: Path) -> None:
    """Fetch a file and, if it is an index, the rest of its model."""
    if not _is_index(name):
        gfile.copy(f"{folder}/{name}", str(local / name))
        return
    staging = _staging(folder, name)
    sources = [staging, folder] if is_staged(folder, name) else [folder]
    index = f"{sources[0]}/{name}"
    version = _version(index)
    gfile.copy(index, str(local / name))
    if name == CONFIG:
        names = {it for source in sources for it in _files(source, skip=staging)}
    else:
        places = json.loads((local / name).read_bytes())["weight_map"].values()
        names = {it for place in places for it in ([place] if isinstance(place, str) else place)}
    for other in names - {name}:
        copy = (local / other).resolve()
        if local.resolve() not in copy.parents:
            raise ValueError(f"{index} leads to {other!r}, which is outside its folder")
        copy.parent.mkdir(parents=True, exist_ok=True)
        is_moving = sources[0] == staging and gfile.exists(f"{staging}/{other}")
        gfile.copy(f"{staging if is_moving else folder}/{other}", str(copy))
    if not gfile.exists(index) or _version(index) != version:
        raise tf.errors.AbortedError(None, None, f"{folder}/{name} was replaced while it was read")


def is_staged(folder: str, index: str) -> bool:
    """Whether a whole new model is on its way into place."""
    return bool(gfile.exists(f"{_staging(folder, index)}/{index}"))


def _move_into_place(folder: str, index: str) -> None:
    staging = _staging(folder, index)
    # A reader that knows nothing of staging must fail, and not mix old files with new.
    with contextlib.suppress(tf.errors.NotFoundError):
        gfile.remove(f"{folder}/{index}")
    for name in sorted(_files(staging), key=_is_index):
        _put(gfile.rename, f"{staging}/{name}", f"{folder}/{name}")
    with contextlib.suppress(tf.errors.NotFoundError):
        gfile.rmtree(staging)


def _put(move: Callable[..., None], source: str, target: str) -> None:
    try:
        move(source, target, overwrite=True)
    except tf.errors.NotFoundError:
        gfile.makedirs(target.rpartition("/")[0])
        move(source, target, overwrite=True)


def _files(folder: str, skip: str = "") -> Iterator[str]:
    for child in gfile.listdir(folder):
        child = child.rstrip("/")
        if not gfile.isdir(f"{folder}/{child}"):
            yield child
        elif f"{folder}/{child}" != skip:
            yield from (f"{child}/{name}" for name in _files(f"{folder}/{child}"))


def _is_index(name: str) -> bool:
    return name == CONFIG or (name.endswith(_SHARD_INDEX) and "/" not in name)


def _staging(folder: str, index: str) -> str:
    return f"{folder}/{index}.saving"


def _version(uri: str) -> tuple[int, int]:
    status = gfile.stat(uri)
    return status.length, status.mtime_nsec
