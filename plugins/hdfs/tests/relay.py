"""A relay in front of a NameNode, which gives the answers that Hadoop 2.7 never does."""

from __future__ import annotations

import contextlib
import io
import socket
import socketserver
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tests.rig import loopback

# A protocol buffer: the values of each field, by its number.
Message = dict[int, list[Any]]


def _read_varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(stream) << 7


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def decode(data: bytes) -> Message:
    """The NameNode's messages hold only varints and byte strings."""
    stream, message = io.BytesIO(data), Message()
    while stream.tell() < len(data):
        key, value = _read_varint(stream), _read_varint(stream)
        message.setdefault(key >> 3, []).append(stream.read(value) if key & 7 else value)
    return message


def encode(message: Message) -> bytes:
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, values in message.items()
        for value in values
    )


def _receive(stream: io.BufferedIOBase) -> list[Message]:
    """Return the messages of one frame, or none at the end."""
    data = stream.read(int.from_bytes(stream.read(4), "big"))
    frame, messages = io.BytesIO(data), []
    while frame.tell() < len(data):
        messages.append(decode(frame.read(_read_varint(frame))))
    return messages


def _frame(messages: list[Message]) -> bytes:
    data = b"".join(_varint(len(it)) + it for it in map(encode, messages))
    return len(data).to_bytes(4, "big") + data


class JavaError(Exception):
    """A rule raises it to answer with that class of Hadoop's. Any other error hangs up."""


@dataclass
class Call:
    method: str
    header: Message
    request: Message
    # Passes the call on, and returns the reply.
    forward: Callable[[], Message]


class Relay(socketserver.ThreadingTCPServer):
    """Has `rule` answer each call, for the length of a `with` block."""

    daemon_threads = True

    def __init__(self, upstream: str, rule: Callable[[Call], Message]) -> None:
        super().__init__((loopback.HOST, 0), _Handler)
        self.upstream, self.rule = upstream, rule
        self.address = f"{loopback.HOST}:{self.server_address[1]}"
        self.url = f"hdfs://{self.address}"

    def __enter__(self) -> Relay:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    server: Relay

    def handle(self) -> None:
        host, port = self.server.upstream.split(":")
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection((host, int(port))) as self._upstream,
            self._upstream.makefile("rb") as self._replies,
        ):
            # The protocol's name, and then who calls. Neither has a reply.
            self._upstream.sendall(self.rfile.read(7) + _frame(_receive(self.rfile)))
            while call := _receive(self.rfile):
                self.wfile.write(_frame(self._answer(call)))

    def _answer(self, call: list[Message]) -> list[Message]:
        def forward() -> Message:
            self._upstream.sendall(_frame(call))
            status, *reply = _receive(self._replies)
            if not reply:
                raise JavaError(status[4][0].decode(), status[5][0].decode())
            return reply[0]

        header, method, request = call
        # A request's number is signed, and so doubled on the wire.
        number = header[3][0] // 2
        try:
            reply = self.server.rule(Call(method[1][0].decode(), header, request, forward))
        except JavaError as error:
            name, message = error.args
            return [{1: [number], 2: [1], 4: [name.encode()], 5: [message.encode()]}]
        return [{1: [number], 2: [0]}, reply]
