"""Runs when Python starts, by a `.pth` file. It is installed as `_PACKAGE_startup.py`.

Importing the plugin's package would import TensorFlow. So this module poses as a second package
in the same folder, whose modules can be imported without running that `__init__.py`.
"""

import os

_PACKAGE = __name__[len("_") : -len("_startup")]

__path__ = [os.path.join(os.path.dirname(__file__), _PACKAGE)]

__import__(f"{__name__}._autoload", fromlist=["install"]).install(_PACKAGE)
