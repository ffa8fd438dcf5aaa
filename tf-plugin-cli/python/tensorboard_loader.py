"""Loads a filesystem plugin into TensorBoard, which imports this module when it starts.

It stands beside the plugin's package and not in it. TensorBoard also runs without TensorFlow, and
an entry point that cannot be imported would keep it from starting at all.
"""

import importlib
import warnings

from tensorboard.plugins import base_plugin

_PACKAGE = __name__[len("_") : -len("_tensorboard")]

#: TensorBoard's own base class, which adds no dashboard.
Loader = base_plugin.TBLoader

try:
    importlib.import_module(_PACKAGE)
except ImportError as error:
    warnings.warn(f"TensorBoard runs without {_PACKAGE}: {error}", RuntimeWarning, stacklevel=1)
