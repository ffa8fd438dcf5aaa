"""A proxy in front of one loopback server. It records requests, slows them and breaks them."""

from __future__ import annotations

import contextlib
import http.client
import math
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.rig import MIB
from tests.rig.loopback import HOST, HttpHandler, HttpServer
from tests.rig.traffic import Request as Request
from tests.rig.traffic import Traffic as Traffic

_CHUNK = MIB // 2


class Exchange(HttpHandler):
    """One request on its way through the proxy, with the steps that faults are made of."""

    server: Proxy

    def serve(self) -> None:
        self.record = Request(self.command, self.path, self.headers)
        self._body = self._read_body()
        fault = self.server.admit(self.record)
        time.sleep(self.server.latency)
        try:
            fault(self)
        except (OSError, http.client.HTTPException):
            self.reset()
        finally:
            self.record.answered = min(self.record.answered, time.monotonic())

    def pass_through(self) -> None:
        with self.ask_server() as response:
            self.relay(response)

    @contextlib.contextmanager
    def ask_server(self) -> Iterator[http.client.HTTPResponse]:
        """Send the request on, with its Host header and so its signature intact."""
        target = self.path
        if not target.startswith("/"):
            target = urlsplit(target)._replace(scheme="", netloc="").geturl()
        with contextlib.closing(http.client.HTTPConnection(HOST, self.server.upstream)) as server:
            server.putrequest(self.command, target, skip_host=True, skip_accept_encoding=True)
            for name, value in self.headers.items():
                server.putheader(name, value)
            server.endheaders()
            try:
                for piece in self._body:
                    server.send(piece)
            except ConnectionError:
                self.drain()  # A server may answer without waiting for the body.
            with server.getresponse() as response:
                self.record.answered = time.monotonic()
                yield response

    def relay(self, response: http.client.HTTPResponse, share: float = 1) -> None:
        """Send the server's headers to the client, and `share` of its body."""
        self.record.status = response.status
        whole = response.read() if response.length is None else None
        length = response.length or len(whole or b"")
        headers = {
            name: value
            for name, value in response.getheaders()
            if name.lower() not in ("connection", "keep-alive", "transfer-encoding")
        }
        if whole is not None or response.getheader("Content-Length") is None:
            headers["Content-Length"] = str(length)
        self.send_head(response.status, headers)
        length = int(length * share)
        for piece in [whole[:length]] if whole else self._paced(response.readinto, length):
            self.record.downloaded += len(piece)
            self.wfile.write(piece)

    def answer(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        """Answer in the server's place."""
        self.drain()
        self.record.status = status
        self.send(status, body, headers)

    def take_body(self) -> bytes:
        """Return the request's body as it came, and keep it for the server."""
        body = b"".join(map(bytes, self._body))
        self.replace_body(body)
        return body

    def replace_body(self, body: bytes) -> None:
        """Send the server another body of the same length."""
        self.drain()
        self._body = iter([body])

    def drain(self) -> None:
        for _ in self._body:
            pass

    def reset(self) -> None:
        """Drop the connection with a TCP reset."""
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        # Closing now keeps the base class from ending the stream politely first.
        self.rfile.close()
        self.connection.close()

    def hang(self) -> None:
        """Keep the connection open and silent for as long as the proxy lives."""
        self.server.stopping.wait()
        self.close_connection = True

    def _read_body(self) -> Iterator[bytes | memoryview]:
        if self.headers.get("Transfer-Encoding") != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            for piece in self._paced(self.rfile.readinto, length):
                self.record.uploaded += len(piece)
                yield piece
            return
        size = None
        while size != 0:
            line = self.rfile.readline()
            if not line:
                raise ConnectionError("the client left in the middle of its body")
            size = int(line.split(b";")[0], 16)
            self.record.uploaded += size
            yield line
            yield from self._paced(self.rfile.readinto, size + len(b"\r\n"))

    def _paced(self, read_into: Callable[[memoryview], int], length: int) -> Iterator[memoryview]:
        # Pieces of at most a twentieth of a second, so that a slow link is a steady one.
        # A shared link gives each of many connections its turn as often.
        size = min(length, _CHUNK, self.server.rate / 20, self.server.link.rate / 1000)
        buffer = memoryview(bytearray(int(size)))
        due = time.monotonic()
        while length:
            count = read_into(buffer[:length])
            if not count:
                raise ConnectionError("the body ended early")
            length -= count
            due += count / self.server.rate
            if (wait := max(due, self.server.link.carry(count)) - time.monotonic()) > 0:
                time.sleep(wait)
            yield buffer[:count]


Fault = Callable[[Exchange], None]


@dataclass
class Rule:
    """A fault, and the requests that it waits for."""

    fault: Fault
    applies: Callable[[Request], bool]
    times: float
    after: int
    hits: int = 0


class Link:
    """A line of `rate` bytes a second, which all connections share."""

    def __init__(self, rate: float = math.inf) -> None:
        self.rate = rate
        self._free_at = 0.0
        self._lock = threading.Lock()

    def carry(self, count: int) -> float:
        """Queue `count` bytes, and return the time at which they will have passed."""
        with self._lock:
            self._free_at = max(self._free_at, time.monotonic()) + count / self.rate
            return self._free_at


class Proxy(HttpServer):
    """Adds `latency` seconds to a request and caps a connection at `rate` bytes a second."""

    def __init__(
        self,
        upstream: int,
        *,
        latency: float = 0,
        rate: float = math.inf,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(Exchange, port=port, tls=tls)
        self.upstream = upstream
        self.latency = latency
        self.rate = rate
        self.link = Link()
        # What becomes of a request that meets no injected fault.
        self.usual: Fault = Exchange.pass_through
        self.requests = Traffic()
        self._rules: list[Rule] = []
        self._lock = threading.Condition()

    def inject(
        self,
        fault: Fault,
        *kinds: str,
        where: Callable[[Request], bool] = lambda _: True,
        times: float = math.inf,
        after: int = 0,
    ) -> Rule:
        """Apply `fault` to requests of `kinds` (default: all), once `after` of them have passed."""
        rule = Rule(fault, lambda r: (not kinds or r.kind in kinds) and where(r), times, after)
        with self._lock:
            self._rules.append(rule)
        return rule

    def heal(self) -> None:
        with self._lock:
            self._rules.clear()

    def admit(self, request: Request) -> Fault:
        """Record a request and decide its fate."""
        with self._lock:
            self.requests.append(request)
            self._lock.notify_all()
            for rule in self._rules:
                if rule.hits < rule.times and rule.applies(request):
                    if rule.after == 0:
                        rule.hits += 1
                        return rule.fault
                    rule.after -= 1
        return self.usual

    def wait_for(self, kind: str) -> None:
        """Wait for a request that the client sends in the background."""
        with self._lock:
            if not self._lock.wait_for(lambda: self.requests.of(kind), timeout=20):
                raise TimeoutError(f"no {kind} request came")

    @contextlib.contextmanager
    def watch(self) -> Iterator[Traffic]:
        """Collect the requests that arrive during a `with` block."""
        first = len(self.requests)
        traffic = Traffic()
        yield traffic
        traffic.extend(self.requests[first:])
