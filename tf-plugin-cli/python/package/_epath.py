"""Importing this teaches `etils.epath`, and so TFDS, the plugin's schemes. Tested on etils 1.15.

A path is a `pathlib` path inside, which would fold `//`. So `hdfs://host/x` is kept as
`/hdfs:host/x`. This module does without TensorFlow, which epath imports at the first use.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from etils.epath import backend, gpath, register

from ._plugin import SCHEMES

# epath sends the schemes that it knows, such as s3, to TensorFlow by itself.
_SCHEMES = [it for it in SCHEMES if f"{it}://" not in register._URI_PREFIXES_TO_CLS]
_PREFIXES = tuple(f"{scheme}://" for scheme in _SCHEMES)
_ROOTS = tuple(f"{scheme}:" for scheme in _SCHEMES)

_others_parts = gpath._process_parts


def _process_parts(*parts: Any) -> Any:
    text = "/".join(map(os.fspath, parts))
    if text.startswith(_PREFIXES):
        return ("/" + text.replace("://", ":", 1),)
    return _others_parts(*parts)


def _uri(path: Any) -> str:
    scheme, _, authority = path.parts[1].partition(":")
    return "/".join([f"{scheme}://{authority}", *path.parts[2:]])


def _override(name: str, value: Callable[[Any], object]) -> None:
    others = getattr(gpath._GPath, name)

    def get(path: Any) -> object:
        parts = path.parts
        is_ours = len(parts) > 1 and parts[0] == "/" and parts[1].startswith(_ROOTS)
        return value(path) if is_ours else others.fget(path)

    setattr(gpath._GPath, name, property(get))


if _SCHEMES:
    _override("_uri_scheme", lambda path: path.parts[1].partition(":")[0])
    _override("_backend", lambda _: backend.tf_backend)
    _override("_path_str", _uri)
    gpath._process_parts = _process_parts
    register.register_path_cls(_PREFIXES)(gpath.PosixGPath)
