"""A progress bar on one line of a terminal."""

from __future__ import annotations

import sys
import threading
import time

_WIDTH = 24
_SECONDS_BETWEEN_DRAWS = 0.1


class Progress:
    def __init__(self, files: int, size: int, is_shown: bool) -> None:
        self._all_files, self._all_size, self._is_shown = files, size, is_shown
        self._files = self._size = 0
        self._drawn = 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> Progress:
        self.add()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._draw("\n")
            self._is_shown = False

    def add(self, files: int = 0, size: int = 0) -> None:
        with self._lock:
            self._files += files
            self._size += size
            if time.monotonic() - self._drawn >= _SECONDS_BETWEEN_DRAWS:
                self._draw("")

    def _draw(self, end: str) -> None:
        self._drawn = time.monotonic()
        if self._is_shown:
            share = (self._size + self._files) / max(self._all_size + self._all_files, 1)
            bar = "#" * int(min(share, 1) * _WIDTH)
            files = f"{self._files:,}/{self._all_files:,} files"
            size = f"{self._size / 2**20:,.1f}/{self._all_size / 2**20:,.1f} MiB"
            print(f"\r[{bar:{_WIDTH}}] {files}, {size}", end=end, file=sys.stderr, flush=True)
