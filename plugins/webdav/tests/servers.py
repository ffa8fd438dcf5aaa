"""Real WebDAV servers, each of which shows a local folder to one user."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import socket
import uuid
from collections.abc import Sequence
from pathlib import Path

from tests.rig import environments, loopback, programs
from tests.rig.servers import Server

USER = "tests"
PASSWORD = "pass: word of the tests"

RCLONE_VERSION = "1.73.3"

QUICK_RETRIES = {"TF_PLUGIN_DAV_RETRY_ATTEMPTS": "3", "TF_PLUGIN_DAV_RETRY_INITIAL_DELAY": "1ms"}


class DavServer(Server):
    """A server whose files a test can also reach directly, in `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = self._data
        self.address = f"{loopback.HOST}:{self.port}"

    def new_directory(self) -> Path:
        """Make a directory, which a test may fill on disk until the server first looks into it.

        rclone remembers what it has listed, and hangs under load when that is turned off.
        """
        name = uuid.uuid4().hex
        self.send("MKCOL", f"/{name}/")
        return self.folder / name

    def send(self, method: str, path: str) -> None:
        """Make a request that has no body, and that must succeed."""
        secret = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as server:
            server.request(method, path, headers={"Authorization": f"Basic {secret}"})
            if (status := server.getresponse().status) >= 300:
                raise RuntimeError(f"{self.name} answered {method} with {status}")

    def _is_ready(self) -> bool:
        with socket.socket() as connection:
            return connection.connect_ex((loopback.HOST, self.port)) == 0


class WsgiDav(DavServer):
    name = "WsgiDAV"

    def _command(self) -> Sequence[str | Path]:
        settings = {
            "host": loopback.HOST,
            "port": self.port,
            "provider_mapping": {"/": str(self.folder)},
            "simple_dc": {"user_mapping": {"*": {USER: {"password": PASSWORD}}}},
            "http_authenticator": {"accept_basic": True, "default_to_digest": False},
            "server_args": {"numthreads": 64, "request_queue_size": 512},
            "verbose": 1,
        }
        file = self.folder.with_name("wsgidav.json")
        file.write_text(json.dumps(settings))
        python = environments.python("wsgidav", ["cheroot==11.1.2", "wsgidav==4.4.1"])
        return [python.with_name("wsgidav"), f"--config={file}"]


class Rclone(DavServer):
    name = "rclone"

    def _command(self) -> Sequence[str | Path]:
        return [
            programs.from_conda_forge("rclone", RCLONE_VERSION, "rclone"),
            *("serve", "webdav", self.folder, f"--addr={self.address}", f"--config={os.devnull}"),
            *(f"--user={USER}", f"--pass={PASSWORD}"),
            *("--no-unicode-normalization", "--dir-cache-time=1s"),
        ]


def login(*addresses: str, scheme: str = "dav") -> dict[str, str]:
    """Return the variables that give the plugin the servers' user, for these hosts and ports."""
    prefix = f"TF_PLUGIN_{scheme.upper()}"
    return {
        f"{prefix}_USERNAME": USER,
        f"{prefix}_PASSWORD": PASSWORD,
        f"{prefix}_PASSWORD_HOSTS": ",".join(addresses),
    }


def contents(folder: Path) -> dict[str, bytes]:
    """Return every file beneath a folder, by its relative path."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def plant_shards(folder: Path, count: int) -> list[str]:
    """Make `count` directories, and return the relative paths that `*/*.rec` should match."""
    shards = [f"day-{number:03}/part.rec" for number in range(count)]
    for shard in shards:
        (folder / shard).parent.mkdir()
        (folder / shard).touch()
        (folder / shard).with_suffix(".txt").touch()
    return shards
