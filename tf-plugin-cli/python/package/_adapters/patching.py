"""Wraps other libraries' functions, whatever the order of a program's imports.

A target is written `module:function` or `module:Class.method`.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from .._imports import after_import
from . import uris

# Each replaced function, with its wrapper.
_wrappers: dict[object, object] = {}


class Call:
    """A call that has not been made yet."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self._function = function
        self._bound = inspect.signature(function).bind(*args, **kwargs)
        self._bound.apply_defaults()
        self.arguments = self._bound.arguments

    def __call__(self, **changes: Any) -> Any:
        self.arguments.update(changes)
        return self._function(*self._bound.args, **self._bound.kwargs)


def patch(target: str, adapter: Callable[..., Any]) -> None:
    """Send every call to `adapter(original, *args, **kwargs)`."""
    _replace(target, lambda original: functools.partial(adapter, original), optional=False)


def intercept(
    target: str,
    parameter: str,
    adapter: Callable[[Call, str], Any] = lambda call, _: call(),
    *,
    optional: bool = False,
) -> None:
    """Send a call to `adapter(call, uri)` if `parameter` is one of the plugin's URIs.

    Even with no adapter, a folded URI is refused. An optional target is one that only some
    releases have.
    """

    def adapt(original: Callable[..., Any]) -> Callable[..., Any]:
        position = list(inspect.signature(original).parameters).index(parameter)

        def route(*args: Any, **kwargs: Any) -> Any:
            uri = uris.ours(args[position] if position < len(args) else kwargs.get(parameter))
            return adapter(Call(original, args, kwargs), uri) if uri else original(*args, **kwargs)

        return route

    _replace(target, adapt, optional)


def _replace(target: str, adapt: Callable[[Any], Callable[..., Any]], optional: bool) -> None:
    module_name, _, path = target.partition(":")
    *classes, name = path.split(".")

    def replace(module: ModuleType) -> None:
        try:
            owner = functools.reduce(getattr, classes, module)
            original = getattr(owner, name)
        except AttributeError:
            if optional:
                return
            raise
        adapted = adapt(original)

        # With the original's module name, autograph leaves the wrapper as it is.
        @functools.wraps(original, updated=() if isinstance(original, type) else ("__dict__",))
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return adapted(*args, **kwargs)

        setattr(owner, name, wrapper)
        _wrappers[original] = wrapper

    after_import(module_name, replace, f"adapt {target}")


def update_aliases() -> None:
    """Reach the modules that took a function by name, as `tf.io.gfile` does, before its patch."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # Asking a lazy module for an attribute in the usual way would load it.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                if type(value) is FunctionType and value in _wrappers:
                    setattr(module, name, _wrappers[value])
