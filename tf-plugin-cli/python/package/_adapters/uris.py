"""Tells this plugin's URIs from every other path."""

from __future__ import annotations

import os

#: The schemes that TensorFlow sends to this plugin.
schemes: tuple[str, ...] = ()


def ours(path: object) -> str | None:
    """Return the text of one of the plugin's URIs. Refuse one that was made a local path."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    text = os.fsdecode(path).replace(os.sep, "/")
    start, colon, rest = text.partition(":/")
    if not colon:
        return None
    if start in schemes and rest.startswith("/"):
        return text
    name = os.path.basename(start)
    if start in schemes or (
        name in schemes and start == os.path.abspath(name).replace(os.sep, "/")
    ):
        raise ValueError(
            f"{text!r} would be on local disk, since it has one slash after its scheme. "
            "pathlib.Path, os.path.normpath and os.path.abspath fold the two slashes of a URI: "
            "keep it as a string, and join names with tf.io.gfile.join"
        )
    return None
