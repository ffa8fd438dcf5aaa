"""TensorFlow processes that a test drives call by call.

Importing TensorFlow takes seconds. So one process imports it, and forks a child for each client.
The child gets its own environment and only then loads the plugin, which therefore starts afresh.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import socket
import subprocess
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

from tests.rig import REPOSITORY, environments, loopback

# Only a hang takes this long.
HANG_SECONDS = 90

PEER = "tensorflow_io"


def peer_python() -> Path:
    """Return an interpreter with tensorflow-io and the last TensorFlow that it was built for."""
    return environments.python("tensorflow-io", ["tensorflow-cpu==2.16.2", "tensorflow-io==0.37.1"])


def environment(variables: loopback.Variables) -> dict[str, str]:
    """Return the environment of a TensorFlow process that imports modules from tests/."""
    return loopback.environment({"PYTHONPATH": str(REPOSITORY), **variables})


class TensorFlowError(Exception):
    """An exception in the other process. `code` is "NotFound" for NotFoundError, and so on."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(f"{name}: {message}")
        self.code = name.removesuffix("Error")
        self.message = message


class DeathError(RuntimeError):
    """A process ended in the middle of a call."""

    def __init__(self, process: Process) -> None:
        super().__init__(f"TensorFlow died:\n{process.output()}")
        self.process = process


class Process:
    """Any other method runs the function of that name in `operations` or `tf.io.gfile`."""

    def __init__(self, connection: Connection, log: Path) -> None:
        self._connection = connection
        self._log = log
        self.pid = 0

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: self.request("call", name, arguments)

    def open(self, uri: str, mode: str) -> Handle:
        return Handle(self, self.request("create", "GFile", (uri, mode)))

    def follow(self, uri: str) -> Handle:
        return Handle(self, self.request("create", "Follower", (uri,)))

    def summaries(self, folder: str) -> Handle:
        return Handle(self, self.request("create", "Summaries", (folder,)))

    def fork(self) -> Process:
        ours, theirs = Pipe()
        self._connection.send(("fork", ()))
        send_handle(self._connection, theirs.fileno(), self.pid)
        theirs.close()
        child = Process(ours, self._log)
        child.pid = self._receive("fork")
        child._receive("fork")
        return child

    def exit(self) -> None:
        self.request("exit")

    def output(self) -> str:
        """Return all that the process has printed."""
        return self._log.read_text(errors="replace")

    def kill(self) -> None:
        # Its end of the connection closes when it ends, after which the id may be another's.
        if not self._connection.closed and not self._connection.poll():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self._connection.close()

    def request(self, name: str, *arguments: Any) -> Any:
        self._connection.send((name, arguments))
        return self._receive(name)

    def _receive(self, name: str) -> Any:
        if not self._connection.poll(HANG_SECONDS):
            raise TimeoutError(f"TensorFlow hangs in a {name}")
        try:
            error, result = self._connection.recv()
        except EOFError:
            raise DeathError(self) from None
        if error:
            raise TensorFlowError(error, result)
        return result


class Handle:
    """An object in a TensorFlow process, with that object's methods."""

    def __init__(self, process: Process, key: int) -> None:
        self._process = process
        self._key = key

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call = functools.partial(self._process.request, "call_method", self._key, name)
        return lambda *arguments: call(arguments)

    def drop(self) -> None:
        """Let the garbage collector have the object."""
        self._process.request("drop", self._key)

    def inherited_by(self, child: Process) -> Handle:
        return Handle(child, self._key)


class Launcher:
    """Starts processes that have `plugin` loaded: a shared library, or a package to import."""

    def __init__(self, python: Path, plugin: str) -> None:
        self.python = python
        self.plugin = plugin

    def __enter__(self) -> Launcher:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._parent = subprocess.Popen(
                [self.python, "-m", "tests.rig.worker"], stdin=theirs.fileno(), env=environment({})
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._control.close()
        self._parent.kill()
        self._parent.wait()

    def start(self, variables: loopback.Variables, log: Path) -> Process:
        ours, theirs = Pipe()
        with theirs:
            socket.send_fds(self._control, [b"."], [theirs.fileno()])
        process = Process(ours, log)
        process.pid = process.request("configure", environment(variables), str(log))
        process.load(self.plugin)
        return process
