"""Sends Keras's files through TensorFlow. Tested on Keras 2.12 to 3.16, and on tf-keras.

Keras gives some paths to h5py or `open`, and writes others in place. Those calls get a temporary
local copy instead.
"""

from __future__ import annotations

import contextlib
import importlib
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from . import model_files
from .patching import Call, intercept

gfile = tf.io.gfile

# Where Keras 3 and 2.13 to 2.15, Keras 2.12, and tf-keras keep their code.
_ROOTS = ("keras.src", "keras", "tf_keras.src")

# Other names are SavedModels and checkpoints, which TensorFlow handles, or reach an inner function.
_ONE_FILE = (".h5", ".hdf5", ".keras")


def install() -> None:
    for root in _ROOTS:
        save, load = partial(_save, root), _load
        adapters: dict[str, tuple[str, Any]] = {
            "saving.saving_api:save_model": ("filepath", partial(save, endings=_ONE_FILE)),
            "saving.saving_api:save_weights": ("filepath", partial(save, endings=_ONE_FILE)),
            "saving.saving_api:load_model": ("filepath", _load_model),
            "saving.saving_api:load_weights": ("filepath", partial(load, endings=_ONE_FILE)),
            "saving.saving_lib:_save_model_to_dir": ("dirpath", _save_folder),
            "saving.saving_lib:_load_model_from_dir": ("dirpath", _load_folder),
            "saving.saving_lib:save_weights_only": ("filepath", save),
            "saving.saving_lib:load_weights_only": ("filepath", load),
            "saving.legacy.hdf5_format:save_model_to_hdf5": ("filepath", save),
            "legacy.saving.legacy_h5_format:save_model_to_hdf5": ("filepath", save),
            "legacy.saving.legacy_h5_format:load_model_from_hdf5": ("filepath", load),
            "export.litert:LiteRTExporter.export": ("filepath", save),
            "utils.image_utils:save_img": ("path", partial(save, parameter="path")),
            "utils.image_utils:load_img": ("path", partial(load, parameter="path")),
            "utils.file_utils:File": ("path", lambda call, uri: _File(uri, call.arguments["mode"])),
            "callbacks.orbax_checkpoint:OrbaxCheckpoint.__init__": ("directory", _refuse_orbax),
        }
        for target, (parameter, adapter) in adapters.items():
            intercept(f"{root}.{target}", parameter, adapter, optional=True)
        # A folded URI is refused before the first epoch, and not after it.
        for module in ("callbacks", "callbacks.model_checkpoint"):
            intercept(f"{root}.{module}:ModelCheckpoint.__init__", "filepath", optional=True)


def _save(
    root: str, call: Call, uri: str, endings: tuple[str, ...] = ("",), parameter: str = "filepath"
) -> Any:
    # Keras would look for the file on local disk, and so overwrite it without asking.
    if not call.arguments.get("overwrite", True) and gfile.exists(uri):
        if not importlib.import_module(f"{root}.utils.io_utils").ask_to_proceed_with_overwrite(uri):
            return None
        call.arguments["overwrite"] = True
    if not uri.endswith(endings):
        return call()
    folder, name = uri.rsplit("/", 1)
    with _scratch_folder() as local:
        call(**{parameter: str(Path(local, name))})
        model_files.upload(Path(local), folder)
    return None


@contextlib.contextmanager
def _scratch_folder() -> Iterator[str]:
    """Keras leaves a file open when it fails. Windows cannot delete that, which would hide why."""
    folder = tempfile.mkdtemp()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _save_folder(call: Call, uri: str) -> None:
    with _scratch_folder() as local:
        call(dirpath=local)
        model_files.upload(Path(local), uri.rstrip("/"))


def _load(
    call: Call, uri: str, endings: tuple[str, ...] = ("",), parameter: str = "filepath"
) -> Any:
    if not uri.endswith(endings):
        return call()
    folder, name = uri.rsplit("/", 1)
    with _scratch_folder() as local:
        model_files.download(folder, name, Path(local))
        return call(**{parameter: str(Path(local, name))})


def _load_folder(call: Call, uri: str, parameter: str = "dirpath") -> Any:
    with _scratch_folder() as local:
        model_files.download(uri.rstrip("/"), model_files.CONFIG, Path(local))
        return call(**{parameter: local})


def _load_model(call: Call, uri: str) -> Any:
    """Keras knows an unzipped model by its index, which a save that was cut short has staged."""
    if not uri.endswith(_ONE_FILE) and model_files.is_staged(uri.rstrip("/"), model_files.CONFIG):
        return _load_folder(call, uri, "filepath")
    return call()


def _refuse_orbax(_: Call, uri: str) -> None:
    raise ValueError(
        f"OrbaxCheckpoint cannot save to {uri}, because Orbax does not write through TensorFlow. "
        "Use keras.callbacks.ModelCheckpoint, or save to a local folder and copy that"
    )


class _File(gfile.GFile):  # type: ignore[misc, name-defined]
    """Has the `closed` that CSVLogger asks for."""

    closed = False

    def close(self) -> None:
        super().close()
        self.closed = True
