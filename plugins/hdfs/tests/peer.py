"""Hadoop's own client, with the methods of a TensorFlow process, to compare the plugin with."""

from __future__ import annotations

import base64
import subprocess
from pathlib import Path

from plugins.hdfs.tests.cluster import Cluster


class Peer:
    """Runs for the length of a `with` block."""

    def __init__(self, cluster: Cluster) -> None:
        program = cluster.program("peer")
        program.compile(Path(__file__).with_name("Peer.java"))
        self._process = program.attach()

    def __enter__(self) -> Peer:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def open(self, uri: str, mode: str) -> Writer:
        assert mode == "wb"
        self.ask("open", uri)
        return Writer(self, uri)

    def read(self, uri: str) -> bytes:
        return self.ask("read", uri)

    def ask(self, command: str, uri: str, data: bytes = b"") -> bytes:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{command} {uri} ".encode() + base64.b64encode(data) + b"\n")
        self._process.stdin.flush()
        outcome, _, result = self._process.stdout.readline().partition(b" ")
        if outcome != b"ok":
            raise subprocess.SubprocessError(f"Hadoop's client, {command} {uri}: {result!r}")
        return base64.b64decode(result)


class Writer:
    def __init__(self, peer: Peer, uri: str) -> None:
        self._peer, self._uri = peer, uri

    def write(self, data: bytes) -> None:
        self._peer.ask("write", self._uri, data)

    def flush(self) -> None:
        self._peer.ask("flush", self._uri)

    def close(self) -> None:
        self._peer.ask("close", self._uri)
