"""Sends Keras's files through TensorFlow, for this plugin's schemes and no other path.

Keras gives some paths to h5py or `open`, which take `s3://b/m.h5` for a local folder named `s3:`.
Those calls get a temporary local copy instead. TF_PLUGIN_KERAS=0 turns this off.
"""

from __future__ import annotations

import functools
import inspect
import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf

gfile = tf.io.gfile

# Where Keras 3 and 2.13 to 2.15, Keras 2.12, and tf-keras keep their code.
_ROOTS = ("keras.src", "keras", "tf_keras.src")

# Each function has the endings of the paths that need a copy. The inner ones are here because a
# program may have imported the public ones by name already.
_ANY, _HDF5 = ("",), (".h5", ".hdf5")
_FUNCTIONS = {
    "saving.saving_api.save_model": _HDF5,
    "saving.saving_api.save_weights": _HDF5,
    "saving.saving_api.load_weights": (*_HDF5, ".keras"),
    "saving.saving_lib._save_model_to_dir": _ANY,
    "saving.saving_lib._load_model_from_dir": _ANY,
    "saving.saving_lib.save_weights_only": _ANY,
    "saving.saving_lib.load_weights_only": _ANY,
    "saving.legacy.hdf5_format.save_model_to_hdf5": _ANY,
    "legacy.saving.legacy_h5_format.save_model_to_hdf5": _ANY,
    "legacy.saving.legacy_h5_format.load_model_from_hdf5": _ANY,
}

# The files by which Keras finds the others.
_INDEXES = ("config.json", "weights.json")


def adapt(schemes: Iterable[str]) -> None:
    """Adapt the Keras that TensorFlow has imported, if any."""
    prefixes = tuple(f"{scheme}://" for scheme in schemes)
    adapted = set()
    for root in _ROOTS:
        for path, endings in _FUNCTIONS.items():
            module, _, name = f"{root}.{path}".rpartition(".")
            if function := getattr(sys.modules.get(module), name, None):
                setattr(sys.modules[module], name, _with_local_copy(function, prefixes, endings))
                adapted.add(name)
    utilities: Any = sys.modules.get("keras.src.utils.file_utils")
    if hasattr(utilities, "File"):
        utilities.File = _with_closed(utilities.File, prefixes)
    if "keras" in sys.modules and not {"save_model_to_hdf5", "save_weights_only"} <= adapted:
        message = f"{__package__} does not know this Keras: save to a local path, then copy"
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _with_local_copy(
    function: Callable[..., Any], prefixes: tuple[str, ...], endings: tuple[str, ...]
) -> Callable[..., Any]:
    signature = inspect.signature(function)
    parameter = "dirpath" if "dirpath" in signature.parameters else "filepath"

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        uri = str(call.arguments.get(parameter))
        if not uri.startswith(prefixes):
            return function(*args, **kwargs)
        # Keras would look for the file on local disk, and so overwrite it without asking.
        if not call.arguments.get("overwrite", True) and gfile.exists(uri):
            if not _ask_to_overwrite(uri):
                return None
            call.arguments["overwrite"] = True
        if not uri.endswith(endings):
            return function(*call.args, **call.kwargs)

        folder, name = (uri.rstrip("/"), "") if parameter == "dirpath" else uri.rsplit("/", 1)
        with tempfile.TemporaryDirectory() as local:
            call.arguments[parameter] = str(Path(local, name))
            if "load" in function.__name__:
                _download(folder, name, Path(local))
                return function(*call.args, **call.kwargs)
            function(*call.args, **call.kwargs)
            _upload(Path(local), folder)
            return None

    return wrapper


def _ask_to_overwrite(uri: str) -> bool:
    modules = (sys.modules.get(f"{root}.utils.io_utils") for root in _ROOTS)
    return bool(next(filter(None, modules)).ask_to_proceed_with_overwrite(uri))


def _download(folder: str, name: str, local: Path) -> None:
    """Copy a file and the shards that it names or, with no name, the whole folder."""
    if not name:
        local.mkdir(exist_ok=True)
        for child in gfile.listdir(folder):
            child = child.rstrip("/")
            if child in ("", ".", "..") or "/" in child:
                raise ValueError(f"{folder} holds {child!r}, which cannot be a file's name")
            if gfile.isdir(f"{folder}/{child}"):
                _download(f"{folder}/{child}", "", local / child)
            else:
                gfile.copy(f"{folder}/{child}", str(local / child))
        return
    gfile.copy(f"{folder}/{name}", str(local / name))
    if name.endswith("weights.json"):
        places = json.loads((local / name).read_bytes())["weight_map"].values()
        shards = {it for place in places for it in ([place] if isinstance(place, str) else place)}
        for shard in shards:
            # `with_name` refuses a name that leads out of the folder.
            gfile.copy(f"{folder}/{shard}", str((local / name).with_name(shard)))


def _upload(local: Path, folder: str) -> None:
    """Copy the index last, so that a save that is cut short cannot load as half old, half new."""
    files = {f"{folder}/{it.relative_to(local)}": it for it in local.rglob("*") if it.is_file()}
    indexes = [uri for uri, it in files.items() if it.parent == local and uri.endswith(_INDEXES)]
    for uri in filter(gfile.exists, indexes):
        gfile.remove(uri)
    for uri in sorted(files, key=indexes.__contains__):
        try:
            gfile.copy(str(files[uri]), uri, overwrite=True)
        except tf.errors.NotFoundError:
            gfile.makedirs(uri.rpartition("/")[0])
            gfile.copy(str(files[uri]), uri, overwrite=True)


class _File(gfile.GFile):  # type: ignore[misc, name-defined]
    """Has the `closed` that CSVLogger asks for."""

    closed = False

    def close(self) -> None:
        super().close()
        self.closed = True


def _with_closed(function: Callable[..., Any], prefixes: tuple[str, ...]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(path: Any, mode: str = "r") -> Any:
        return (_File if str(path).startswith(prefixes) else function)(path, mode)

    return wrapper
