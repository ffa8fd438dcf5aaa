"""All that differs between systems."""

from __future__ import annotations

import ctypes
import os
import sys

if sys.platform == "win32":
    LIBRARY_NAME = "plugin.dll"
    # Before this, each of TensorFlow's modules had a list of filesystems of its own.
    OLDEST_TENSORFLOW = (2, 20)

    def loaded(path: str) -> ctypes.CDLL | None:
        """Return the library, if this process has loaded it."""
        find = ctypes.WinDLL("kernel32").GetModuleHandleW
        find.argtypes, find.restype = [ctypes.c_wchar_p], ctypes.c_void_p
        return ctypes.CDLL(path) if find(path) else None

else:
    LIBRARY_NAME = "plugin.so"
    OLDEST_TENSORFLOW = (0, 0)

    def loaded(path: str) -> ctypes.CDLL | None:
        """Return the library, if this process has loaded it."""
        try:
            return ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
        except OSError:
            return None
