"""What `tf-plugin wheel` packed beside this code."""

from pathlib import Path

from ._os import LIBRARY_NAME

_FOLDER = Path(__file__).parent

#: The plugin's shared library, for loading it from C or C++.
LIBRARY = str(_FOLDER / LIBRARY_NAME)

#: The URI schemes that the plugin serves.
SCHEMES = tuple((_FOLDER / "schemes.txt").read_text(encoding="utf-8").splitlines())

__version__ = (_FOLDER / "version.txt").read_text(encoding="utf-8")
