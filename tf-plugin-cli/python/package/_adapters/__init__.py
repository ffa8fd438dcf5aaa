"""Mends the Python that drops a filesystem's errors or goes round TensorFlow.

An adapter acts only on this plugin's URIs. It passes every other call on, to the original or to
the same adapter in another plugin's wheel. Those for TensorFlow are tested on 2.12 to 2.22.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._autoload import is_off
from .._imports import after_import
from . import checkpoints, gfile, keras, local_disk, readers, registration, tensorboard, uris
from .patching import update_aliases


def install(schemes: Sequence[str]) -> None:
    """Adapt the libraries that are imported, and the others when they are."""
    if uris.schemes:
        return
    uris.schemes = tuple(schemes)
    for adapter in (gfile, checkpoints, readers, local_disk, registration, tensorboard):
        adapter.install()
    if not is_off("TF_PLUGIN_KERAS"):
        keras.install()
    update_aliases()
    epath = f"{__package__.rpartition('.')[0]}._epath"
    after_import("etils.epath", lambda _: __import__(epath), "adapt etils.epath")
