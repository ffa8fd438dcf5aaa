"""The TensorFlow end of `processes`: imports TensorFlow once, then forks for each client."""

from __future__ import annotations

import os
import signal
import socket
import sys
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any

import tensorflow as tf

from tests.rig import operations


class Session:
    """Runs one client's calls, and holds the files that it has open."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._objects: dict[int, Any] = {}

    def serve(self) -> None:
        reply: tuple[str | None, Any]
        while True:
            try:
                name, arguments = self._connection.recv()
            except EOFError:
                os._exit(0)
            try:
                reply = None, getattr(self, name)(*arguments)
            except tf.errors.OpError as error:
                reply = type(error).__name__, error.message
            except Exception as error:
                reply = type(error).__name__, str(error)
            self._connection.send(reply)

    def configure(self, environment: dict[str, str], log: str) -> int:
        os.environ.clear()
        os.environ.update(environment)
        with open(log, "ab") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
        return os.getpid()

    def call(self, name: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(operations if hasattr(operations, name) else tf.io.gfile, name)(*arguments)

    def create(self, name: str, arguments: tuple[Any, ...]) -> int:
        created = self.call(name, arguments)
        self._objects[id(created)] = created
        return id(created)

    def call_method(self, key: int, name: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self._objects[key], name)(*arguments)

    def drop(self, key: int) -> None:
        del self._objects[key]

    def fork(self) -> int:
        """Fork. Each side answers on its own connection."""
        offered = Connection(recv_handle(self._connection))
        pid = os.fork()
        if pid == 0:
            self._connection = offered
        return pid

    def exit(self) -> None:
        """End as a script does, with the interpreter's clean-up of all that is still open."""
        self._connection.send((None, None))
        sys.exit(0)


def main() -> None:
    control = socket.socket(fileno=sys.stdin.fileno())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        connection = Connection(descriptors[0])
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            Session(connection).serve()
        connection.close()
    os._exit(0)


if __name__ == "__main__":
    main()
