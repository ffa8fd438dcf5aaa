"""Runs code once a module has been imported, and never causes that import."""

from __future__ import annotations

import sys

# Importing `typing` would slow the start of every Python.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Action = Callable[[ModuleType], object]


def after_import(name: str, action: Action, purpose: str) -> None:
    """Call `action` now if the module is imported, and whenever it is imported later.

    A failure is logged as "could not `purpose`", and leaves the import unharmed.
    """

    def attempt(module: ModuleType) -> None:
        try:
            action(module)
        except Exception as error:
            # Not `warnings`, which a program can turn into errors.
            import logging

            logging.getLogger(__package__).warning("tf-plugin could not %s: %s", purpose, error)

    _FINDER.actions.setdefault(name, []).append(attempt)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    module = sys.modules.get(name)
    if module is None:
        return
    if getattr(module.__spec__, "_initializing", False):
        _after_running(module, attempt)
    else:
        attempt(module)


def _after_running(module: Any, action: Action) -> None:
    """For the module that is importing TensorFlow, and has yet to define its own functions."""

    class Spec(type(module.__spec__)):  # type: ignore[misc]
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            # importlib clears this flag at the end, and has dropped a module that failed.
            if name == "_initializing" and not value and self.name in sys.modules:
                action(module)

    module.__spec__.__class__ = Spec


class _Finder:
    """Lets the other finders find a module, and wraps the loader that they choose."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Action]] = {}
        # Another hook, such as a second plugin's, asks every finder too.
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (it.find_spec(name, path, target) for it in finders)), None)
        finally:
            self._searching.remove(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self.actions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, actions: list[Action]) -> None:
        self._loader = loader
        self._actions = actions

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for action in self._actions:
            action(module)


_FINDER = _Finder()
