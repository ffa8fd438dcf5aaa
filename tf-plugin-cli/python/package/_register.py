"""Hands the library to TensorFlow, and adapts Python for the schemes that it wins."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import tensorflow as tf

from . import _adapters, _hooks, _os
from ._plugin import LIBRARY, SCHEMES


def register() -> None:
    if tuple(map(int, tf.__version__.split(".")[:2])) < _os.OLDEST_TENSORFLOW:
        oldest = ".".join(map(str, _os.OLDEST_TENSORFLOW))
        raise ImportError(
            f"On this system {__package__} needs TensorFlow {oldest} or later: {tf.__version__} "
            "would register its schemes and then not find them",
            name=__package__,
        )
    free = _free_schemes()
    # The program may have registered the library by its path.
    if not free and _os.loaded(LIBRARY):
        _adapt(SCHEMES)
        return
    try:
        tf.experimental.register_filesystem_plugin(LIBRARY)
    except (tf.errors.OpError, RuntimeError, OSError) as error:
        # TensorFlow tries every scheme and reports only the first failure.
        if not isinstance(error, tf.errors.AlreadyExistsError) or _free_schemes():
            message = f"TensorFlow {tf.__version__} could not load {LIBRARY}: {error}"
            raise ImportError(message, name=__package__, path=LIBRARY) from error
    if free:
        _adapt(free)
    if taken := ", ".join(f"{scheme}://" for scheme in SCHEMES if scheme not in free):
        message = f"{__package__} does not serve {taken}, which another filesystem registered first"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _adapt(schemes: Sequence[str]) -> None:
    _adapters.install(schemes)
    _hooks.install()


def _free_schemes() -> list[str]:
    registered = tf.io.gfile.get_registered_schemes()
    return [scheme for scheme in SCHEMES if scheme not in registered]
