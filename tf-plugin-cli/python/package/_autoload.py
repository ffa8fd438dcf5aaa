"""Loads the plugin when a program imports TensorFlow.

Every Python in the environment runs this as it starts, so it imports next to nothing.
"""

import os

from ._imports import after_import


def is_off(variable: str) -> bool:
    """Whether an environment variable says no."""
    return os.environ.get(variable, "").strip().lower() in ("0", "false", "no", "off")


def install(package: str) -> None:
    # The variable is read late, so that a program can set it before its own imports.
    def load(module: str) -> None:
        if not is_off("TF_PLUGIN_AUTOLOAD"):
            __import__(module)

    after_import("tensorflow", lambda _: load(package), f"load {package}")
    # TFDS reads a dataset's path before it imports TensorFlow.
    after_import("etils.epath", lambda _: load(f"{__package__}._epath"), f"load {package}")
