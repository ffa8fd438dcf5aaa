"""A web server with the bad habits of real ones."""

from __future__ import annotations

import gzip
import itertools
import mmap
import os
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote_to_bytes

from tests.rig.loopback import HttpHandler, HttpServer
from tests.rig.stores import Store


@dataclass(frozen=True)
class Habits:
    """The defaults describe a well-behaved server."""

    honours_range: bool = True
    # The longest range that it sends, and the multiple that it rounds a range's start down to.
    range_limit: int | None = None
    range_alignment: int = 1
    tells_total: bool = True
    head_status: int = 200
    framing: Literal["length", "chunks", "close"] = "length"
    validator: Literal["strong", "weak", "none"] = "strong"
    compresses: bool = False
    # How many machines take turns to answer, each with ETags of its own.
    mirrors: int = 1
    # The query that a request must carry, to the letter.
    signature: str | None = None


class Site(HttpServer, Store):
    """Serves the files in a folder."""

    scheme = "http"

    def __init__(self, folder: Path) -> None:
        super().__init__(_Handler)
        self.port = self.server_port
        self.habits = Habits()
        self.folder = folder
        folder.mkdir()
        self._clock = itertools.count(1)
        self.turns = random.Random(0)
        self.redirects: dict[str, tuple[int, str]] = {}

    def root(self, endpoint: str) -> str:
        return endpoint

    def variables(self, endpoint: str) -> dict[str, str]:
        return {}

    def put(self, key: str, data: bytes) -> None:
        path, draft = self.folder / key, self.folder / ".draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        # The time makes the ETag, and the real clock may not tick between two versions.
        os.utime(draft, (0, next(self._clock)))
        draft.replace(path)


class _Handler(HttpHandler):
    server: Site

    def serve(self) -> None:
        habits = self.server.habits
        path, _, query = self.path.partition("?")
        key = os.fsdecode(unquote_to_bytes(path)).lstrip("/")
        if key in self.server.redirects:
            status, location = self.server.redirects[key]
            self.send(status, b"Moved", {"Location": location})
        elif habits.signature not in (None, query):
            self.send(403, b"Bad signature")
        elif self.command == "HEAD" and habits.head_status != 200:
            self.send(habits.head_status)
        elif ".." in key.split("/") or not os.path.isfile(self.server.folder / key):
            self.send(404, b"No such page")
        else:
            with (self.server.folder / key).open("rb") as file:
                facts = os.fstat(file.fileno())
                page = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if facts.st_size else b""
            self._send_page(page, facts, habits)

    def _send_page(self, page: bytes | mmap.mmap, facts: os.stat_result, habits: Habits) -> None:
        headers = {}
        if habits.validator != "none":
            mirror = self.server.turns.randrange(habits.mirrors)
            tag = f'"{mirror}-{facts.st_mtime_ns}-{facts.st_size}"'
            headers["Last-Modified"] = self.date_time_string(int(facts.st_mtime))
            headers["ETag"] = f"W/{tag}" if habits.validator == "weak" else tag
        # If-Match compares strongly, so a weak tag never satisfies it.
        condition = self.headers.get("If-Match")
        if condition and (habits.validator != "strong" or condition != headers["ETag"]):
            return self.send(412)
        if habits.compresses and "gzip" in self.headers.get("Accept-Encoding", "gzip"):
            page = gzip.compress(page, compresslevel=1, mtime=0)
            headers["Content-Encoding"] = "gzip"
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (wanted and habits.honours_range):
            return self._send_framed(200, page[:], headers, habits)
        first, last = int(wanted[1]), int(wanted[2] or len(page))
        if first >= len(page):
            return self.send(416, b"", {"Content-Range": f"bytes */{len(page)}"})
        first -= first % habits.range_alignment
        part = page[first : last + 1][: habits.range_limit]
        total = len(page) if habits.tells_total else "*"
        headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{total}"
        self._send_framed(206, part, headers, habits)

    def _send_framed(
        self, status: int, body: bytes, headers: dict[str, str], habits: Habits
    ) -> None:
        if habits.framing == "length":
            return self.send(status, body, headers)
        if habits.framing == "chunks":
            return self.send_chunked(status, body, headers)
        self.send_head(status, {**headers, "Connection": "close"})
        if self.command != "HEAD":
            self.wfile.write(body)
