"""Lets a program register filesystems of its own, though this plugin was loaded before them."""

from __future__ import annotations

import os
from typing import Any

import tensorflow as tf

from .._plugin import LIBRARY
from . import uris
from .patching import patch


def install() -> None:
    patch("tensorflow.python.framework.load_library:register_filesystem_plugin", _register)


def _register(original: Any, plugin_location: str) -> None:
    try:
        original(plugin_location)
    except tf.errors.AlreadyExistsError as error:
        if not set(uris.schemes) & set(error.message.split()):
            raise
        # tensorflow-io is imported for its ops too. It has the schemes that were free.
        is_tensorflow_io = os.path.basename(plugin_location).startswith("libtensorflow_io")
        if not is_tensorflow_io and not os.path.samefile(plugin_location, LIBRARY):
            package = __name__.partition(".")[0]
            message = f"{error.message}, by {package}. TF_PLUGIN_AUTOLOAD=0 keeps that from loading"
            raise tf.errors.AlreadyExistsError(None, None, message) from None
