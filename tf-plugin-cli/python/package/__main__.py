"""`python -m PACKAGE ls`, `cp` and `doctor`."""

from __future__ import annotations

import argparse
import os
import sys
import time

import tensorflow as tf

from . import _control
from ._copy import Transfer, copy_file, copytree
from ._listing import Entry, entries, join
from ._plugin import LIBRARY, SCHEMES
from ._progress import Progress
from ._settings import configure


def ls(uri: str) -> None:
    """list a directory, with each file's size in bytes"""
    found = tf.io.gfile.stat(uri)
    listed = entries(uri) if found.is_directory else [Entry(_name(uri), False, found.length)]
    for name, is_dir, size in listed:
        # A name from a server must not be able to drive the terminal.
        name = name if name.isprintable() else ascii(name)
        print(f"{'':>14}  {name}/" if is_dir else f"{size:>14}  {name}")


def cp(source: str, target: str) -> None:
    """copy a file, or all that a directory holds"""
    found = tf.io.gfile.stat(source)
    if found.is_directory:
        copytree(source, target)
        return
    if target.endswith("/"):
        tf.io.gfile.makedirs(target)
    if tf.io.gfile.isdir(target):
        target = join(target, _name(source))
    with Progress(1, found.length, sys.stderr.isatty()) as bar:
        file = Transfer(source, target, found.length)
        copy_file(file, lambda length: bar.add(size=length), is_target_checked=False)
        bar.add(files=1)


def doctor(uri: str) -> None:
    """show the endpoint, credentials and options in force for a URI, and the server's answer"""
    if uri.partition("://")[0] not in SCHEMES or "://" not in uri:
        sys.exit(f"expected a URI that starts with one of {', '.join(f'{s}://' for s in SCHEMES)}")
    print(f"{__package__} in TensorFlow {tf.__version__}")
    settings = _describe(uri)
    # Whoever is asking wants the first answer, and not a minute of retries.
    hurried = {name: _HURRIED[name] for name, *_ in settings if name in _HURRIED}
    if hurried:
        configure(uri.partition("://")[0], **hurried)
    start = time.monotonic()
    try:
        found = tf.io.gfile.stat(uri)
        took = time.monotonic() - start
    finally:
        # Some facts, such as the source of the credentials, are known only after a request.
        for name, value, _ in (row for row in _describe(uri) if not row[2]):
            print(f"{name}: {value}")
        print("options:")
        for name, value, source in (row for row in settings if row[2]):
            print(f"  {name} = {value}  [{source}]")
        sys.stdout.flush()
    what = "a directory" if found.is_directory else f"a file of {found.length} bytes"
    print(f"answer: {what}, in {took * 1000:.0f} ms")


def _describe(uri: str) -> list[list[str]]:
    """Each option's name, value and source. A fact has no source."""
    return _control.rows(3, "describe", uri) if _control.library_of(uri) == LIBRARY else []


_HURRIED = {"retry_attempts": "1", "retry_timeout": ""}


def _name(uri: str) -> str:
    """The last part of a path. A web address's query is none of it, and may be a signature."""
    is_web = uri.startswith(("http://", "https://"))
    return (uri.partition("?")[0] if is_web else uri).rpartition("/")[2]


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for run, names in ((ls, ["uri"]), (cp, ["source", "target"]), (doctor, ["uri"])):
        command = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        for name in names:
            command.add_argument(name)
    arguments = vars(parser.parse_args())
    try:
        arguments.pop("run")(**arguments)
        sys.stdout.flush()
    except tf.errors.OpError as error:
        sys.exit(f"{type(error).__name__}: {error.message}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would complain as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
