"""A TensorFlow filesystem plugin. Importing TensorFlow or this package registers its schemes."""

from . import _register
from ._copy import copytree
from ._files import open as open
from ._plugin import LIBRARY, SCHEMES
from ._plugin import __version__ as __version__
from ._settings import configure, stats

# A star import must not hide the built-in `open`.
__all__ = ["LIBRARY", "SCHEMES", "configure", "copytree", "stats"]

_register.register()
