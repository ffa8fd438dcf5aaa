"""Python file objects for any path that TensorFlow can reach."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from types import TracebackType
from typing import IO, Any, Union, cast

import tensorflow as tf

from . import _control
from ._adapters import uris
from ._replace import replacing

Path = Union[str, "os.PathLike[str]"]

CHUNK = 1 << 20


def open(
    uri: Path,
    mode: str = "r",
    *,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
) -> IO[Any]:
    """Open a file as the built-in `open` does, in the mode "r", "w" or "a", with or without "b".

    What is written appears when the file is closed, and an exception inside its `with` block keeps
    the old file. Text is UTF-8 by default. Failures are TensorFlow's errors.
    """
    uri, kind = os.fspath(uri), mode.replace("b" if "b" in mode else "t", "", 1)
    uris.ours(uri)  # It refuses a URI whose slashes pathlib has folded.
    if kind not in ("r", "w", "a"):
        raise ValueError(f'the mode must be "r", "w" or "a", with or without "b", and not {mode!r}')
    if "b" in mode and (encoding, errors, newline) != (None, None, None):
        raise ValueError("a binary mode takes no encoding, errors or newline")
    text: Any = {"encoding": encoding or "utf-8", "errors": errors, "newline": newline}
    # A wrong encoding must be found before there is a writer, which would store an empty file.
    io.TextIOWrapper(io.BytesIO(), **text)
    file: Any = io.BufferedReader(_Reader(uri)) if kind == "r" else _Writer(uri, f"{kind}b")
    # Text that is held back would be lost if the writer were finalised first.
    return cast(IO[Any], file if "b" in mode else _Text(file, **text, write_through=True))


@contextlib.contextmanager
def writing(uri: str, *, is_target_checked: bool = False) -> Iterator[Any]:
    """Give a GFile whose contents replace `uri` if the block succeeds."""
    staging = contextlib.nullcontext(uri) if _control.publishes_on_close(uri) else replacing(uri)
    with staging as name, _closed_on_success(name, "wb", is_target_checked) as file:
        yield file


@contextlib.contextmanager
def _appending(uri: str) -> Iterator[Any]:
    """Hold the new bytes back, since many stores add them in place."""
    with tempfile.SpooledTemporaryFile(8 * CHUNK) as held:
        yield held
        held.seek(0)
        with _closed_on_success(uri, "ab", False) as file:
            shutil.copyfileobj(held, file, CHUNK)


@contextlib.contextmanager
def _closed_on_success(uri: str, mode: str, is_target_checked: bool) -> Iterator[Any]:
    file = tf.io.gfile.GFile(uri, mode)
    try:
        with _control.write_mode(uri, is_target_checked=is_target_checked):
            file.write(b"")  # A GFile opens at its first use.
        yield file
        file.close()
    finally:
        # A traceback can keep the GFile alive for long, and with it an unfinished upload.
        file._writable_file = None


class _Reader(io.RawIOBase):
    mode = "rb"

    def __init__(self, uri: str) -> None:
        self.name = uri
        self._position = 0
        self._file = tf.io.gfile.GFile(uri, "rb")
        self._file.read(0)  # A GFile opens at its first use.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._file.size()
        if offset < 0:
            raise OSError(f"cannot seek before the start of {self.name}")
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        data = self._read(min(len(buffer), 16 * CHUNK))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._read(CHUNK), b""))

    def close(self) -> None:
        self._file.close()
        super().close()

    def _read(self, length: int) -> bytes:
        try:
            if self._file.tell() != self._position:
                self._file.seek(self._position)
        except tf.errors.OutOfRangeError:
            return b""
        data: bytes = self._file.read(length)
        self._position += len(data)
        return data


class _Writer(io.BufferedIOBase):
    def __init__(self, uri: str, mode: str) -> None:
        self.name, self.mode = uri, mode
        self._failure: BaseException | None = None
        self._is_in_block = False
        self._ending = contextlib.ExitStack()
        is_longer = mode == "ab" and tf.io.gfile.exists(uri)
        self._position: int = tf.io.gfile.stat(uri).length if is_longer else 0
        self._file = self._ending.enter_context(_appending(uri) if mode == "ab" else writing(uri))
        # Unlike `__del__`, this runs at exit while TensorFlow still works, and shows a failure.
        self._finalizer = weakref.finalize(self, _store_unclosed, self._ending, os.getpid())

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, buffer: Any) -> int:
        if self.closed or not self._finalizer.alive:
            raise ValueError("write to closed file")
        data = buffer if isinstance(buffer, bytes) else memoryview(buffer).tobytes()
        try:
            self._file.write(data)
        except BaseException as failure:
            self.abandon(failure)
            self._failure = failure
            raise
        self._position += len(data)
        return len(data)

    def abandon(self, cause: BaseException) -> None:
        self._failure = None
        super().close()
        self._ending.__exit__(type(cause), cause, cause.__traceback__)

    def close(self) -> None:
        # Whoever ignored a failed write must not take the file for stored.
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure
        super().close()
        # A wrapper closes the file as an exception passes. The block's end knows if it was caught.
        if not (self._is_in_block and sys.exc_info()[1]):
            self._ending.close()

    def __enter__(self) -> _Writer:
        self._is_in_block = True
        return super().__enter__()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._is_in_block = False
        return self.close() if cause is None else self.abandon(cause)

    def __del__(self) -> None:
        """The base class would close the file, and hide a failure to store it."""


def _store_unclosed(ending: contextlib.ExitStack, opener: int) -> None:
    if os.getpid() == opener:
        ending.close()


class _Text(io.TextIOWrapper):
    def tell(self) -> int:
        """The base class refuses a writer, which cannot seek."""
        return cast(_Writer, self.buffer).tell() if self.writable() else super().tell()

    def close(self) -> None:
        super().close()
        self.buffer.close()  # The base class skips a buffer that a failure has closed.

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if cause is not None and isinstance(self.buffer, _Writer):
            self.buffer.abandon(cause)
        self.close()

    def __del__(self) -> None:
        """The buffer sees to itself."""
