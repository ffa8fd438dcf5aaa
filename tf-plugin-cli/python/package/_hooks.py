"""Tells the library of two things that only Python sees: changed variables, and Ctrl-C.

Each hook calls what it replaces, so those of several wheels stack.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import _control


@functools.lru_cache(maxsize=None)
def install() -> None:
    if _control.is_available():
        os.putenv = _reporting(os.putenv)
        os.unsetenv = _reporting(os.unsetenv)
        _watch_interrupts()


def _reporting(change: Callable[..., None]) -> Callable[..., None]:
    """The library cannot look for itself: reading the environment as it changes can crash."""

    @functools.wraps(change)
    def change_and_report(name: Any, *value: Any) -> None:
        change(name, *value)
        # `os.environ` takes note only after this call.
        if os.environ.get(os.fsdecode(name)) != next(map(os.fsdecode, value), None):
            _control.call("variable_changed", os.fsdecode(name))

    return change_and_report


def _watch_interrupts() -> None:
    """Have waits cancelled while a KeyboardInterrupt is due. A program's own handler is obeyed."""
    # `signal.signal` looks its worker up on each call, even if it was imported by name.
    builtin: Any = sys.modules["_signal"]
    set_handler, interrupt = builtin.signal, signal.default_int_handler

    @functools.wraps(interrupt)
    def acknowledge_and_interrupt(number: int, frame: FrameType | None) -> None:
        _control.call("acknowledge_interrupt")
        caller = _outside_an_errors_constructor(frame)
        if caller is None or caller is frame:
            interrupt(number, frame)
        else:
            # pybind11 would turn an exception from here into a RuntimeError, so the caller raises.
            caller.f_trace = lambda *_: acknowledge_and_interrupt(number, caller)
            sys.settrace(lambda *_: None)

    @functools.wraps(set_handler)
    def set_and_watch(number: int, handler: Any) -> Any:
        if number != signal.SIGINT or inspect.unwrap(handler) is not builtin.default_int_handler:
            return set_handler(number, handler)
        previous = set_handler(number, signal.default_int_handler)
        _control.call("watch_interrupts")
        return previous

    # asyncio and others compare the handler in force with this name.
    signal.default_int_handler = acknowledge_and_interrupt  # type: ignore[assignment]
    builtin.signal = set_and_watch
    if signal.getsignal(signal.SIGINT) is interrupt:
        with contextlib.suppress(ValueError):  # Only the main thread may set a handler.
            signal.signal(signal.SIGINT, interrupt)


def _outside_an_errors_constructor(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code.co_name == "__init__":
        if not isinstance(frame.f_locals.get("self"), BaseException):
            break
        frame = frame.f_back
    return frame
