"""A TensorFlow filesystem plugin. Importing this package registers its URI schemes."""

import ctypes
import os
import warnings

import tensorflow as tf

from . import _keras
from ._plugin import LIBRARY, SCHEMES

__all__ = ["LIBRARY", "SCHEMES"]


def _missing_schemes() -> "list[str]":
    registered = tf.io.gfile.get_registered_schemes()
    return [scheme for scheme in SCHEMES if scheme not in registered]


def _is_loaded() -> bool:
    try:
        ctypes.CDLL(LIBRARY, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def _register() -> None:
    missing = _missing_schemes()
    # A reload runs this again, and must not take the plugin's own schemes for a rival's.
    if not missing and _is_loaded():
        return
    try:
        tf.experimental.register_filesystem_plugin(LIBRARY)
    except (tf.errors.OpError, RuntimeError, OSError) as error:
        # TensorFlow tries every scheme and reports only the first failure.
        if not isinstance(error, tf.errors.AlreadyExistsError) or _missing_schemes():
            message = f"TensorFlow {tf.__version__} could not load {LIBRARY}: {error}"
            raise ImportError(message, name=__name__, path=LIBRARY) from error
    taken = ", ".join(f"{scheme}://" for scheme in SCHEMES if scheme not in missing)
    if taken:
        message = f"{__name__} does not serve {taken}, which another filesystem registered first"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    if os.environ.get("TF_PLUGIN_KERAS", "").strip().lower() not in ("0", "false", "no", "off"):
        _keras.adapt(missing)


_register()
