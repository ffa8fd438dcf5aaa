"""Keeps TensorBoard reloading after an outage. Tested on the TensorBoard of 2.12 and 2.22.

An error would end the thread that reloads, and leave the server showing old data for good.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import uris
from .patching import intercept, patch

_EVENTS = "tensorboard.backend.event_processing"


def install() -> None:
    add_runs = f"{_EVENTS}.plugin_event_multiplexer:EventMultiplexer.AddRunsFromDirectory"
    intercept(add_runs, "path", lambda call, uri: _survive(call, uri, call.arguments["self"]))
    patch(f"{_EVENTS}.plugin_event_accumulator:EventAccumulator.Reload", _reload)


def _reload(original: Any, run: Any) -> object:
    uri = uris.ours(run.path)
    return _survive(lambda: original(run), uri, run) if uri else original(run)


def _survive(load: Callable[[], object], uri: str, owner: object) -> object:
    try:
        return load()
    except tf.errors.OpError as error:
        logging.getLogger("tensorboard").error("cannot load %s, and will retry: %s", uri, error)
        return owner
