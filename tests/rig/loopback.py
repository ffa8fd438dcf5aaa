"""What keeps every server and client of the tests on this machine."""

from __future__ import annotations

import atexit
import functools
import os
import socket
import ssl
import sys
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Optional, TypeVar

HOST = "127.0.0.1"

# Environment variables, where None stands for "unset".
Variables = Mapping[str, Optional[str]]

_Server = TypeVar("_Server", bound="HttpServer")


def reserve_port() -> int:
    """Return a port that refuses connections until a server is told to listen on it.

    The kernel hands it to no one else while this process lives, even between a server's restarts.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    atexit.register(holder.close)
    return int(holder.getsockname()[1])


@functools.cache
def dead_url() -> str:
    """Return an address that refuses connections."""
    return f"http://{HOST}:{reserve_port()}"


def confinement() -> dict[str, str]:
    """Return the variables that keep a cloud client from the user's accounts and the network."""
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": dead_url(),
        "AWS_ENDPOINT_URL": dead_url(),
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_GCE_CHECK": "true",
        "AZURE_AUTHORITY_HOST": dead_url().replace("http:", "https:"),
        # With these two, Azure's library never turns to the metadata address.
        "IDENTITY_ENDPOINT": dead_url(),
        "IDENTITY_HEADER": "unused",
    }


def environment(variables: Variables) -> dict[str, str]:
    """Return a child's whole environment: `variables`, and nothing of the user's but paths."""
    merged = {
        **{name: os.environ.get(name) for name in ("PATH", "TMPDIR")},
        "HOME": "/nonexistent",
        "LANG": "C.UTF-8",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        # A request that strays from loopback ends at a closed port.
        "http_proxy": dead_url(),
        "https_proxy": dead_url(),
        "no_proxy": f"{HOST},localhost",
        **confinement(),
        **variables,
    }
    return {name: value for name, value in merged.items() if value is not None}


class HttpHandler(BaseHTTPRequestHandler):
    """A quiet keep-alive handler that sends every method to `serve`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        raise NotImplementedError

    def do_GET(self) -> None:
        # The base class tidies `path`, and signatures cover it as it was sent.
        self.path = self.requestline.split()[1]
        self.serve()

    do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = do_GET
    do_PROPFIND = do_MKCOL = do_MOVE = do_COPY = do_GET

    def send_head(self, status: int, headers: Mapping[str, object]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send(
        self, status: int, body: bytes = b"", headers: Mapping[str, object] | None = None
    ) -> None:
        self.send_head(status, {"Content-Length": len(body), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_chunked(self, status: int, body: bytes, headers: Mapping[str, object]) -> None:
        self.send_head(status, {**headers, "Transfer-Encoding": "chunked"})
        if self.command != "HEAD":
            self.wfile.write((b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class HttpServer(ThreadingHTTPServer):
    """A threaded server that runs for the length of a `with` block."""

    request_queue_size = 512

    def __init__(
        self, handler: type[HttpHandler], *, port: int = 0, tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__((HOST, port), handler)
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.address = f"{HOST}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.stopping = threading.Event()

    def __enter__(self: _Server) -> _Server:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients hang up and refuse certificates as a matter of course.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)
