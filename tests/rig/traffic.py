"""The record of what a client asked for."""

from __future__ import annotations

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    """One request as the client sent it."""

    method: str
    target: str
    headers: Message
    uploaded: int = 0
    downloaded: int = 0
    status: int | None = None
    started: float = field(default_factory=time.monotonic)
    # When the server's answer began, which the client cannot have seen any earlier.
    answered: float = math.inf

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.target).path)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def offset(self) -> int:
        """The first byte that a read asks for."""
        wanted = self.headers.get("Range") or self.headers.get("x-ms-range") or "bytes=0-"
        return int(wanted.removeprefix("bytes=").partition("-")[0] or 0)

    @property
    def signer(self) -> str:
        """The ID of the key that signed a request to S3."""
        return self._scope[0]

    @property
    def region(self) -> str:
        return self._scope[2]

    @property
    def _scope(self) -> list[str]:
        return self.headers.get("Authorization", "").partition("Credential=")[2].split("/")

    @property
    def kind(self) -> str:
        """Name the operation, with the same word for S3 and Azure."""
        query = self.query
        component = query.get("comp")
        copies = "x-amz-copy-source" in self.headers or "x-ms-copy-source" in self.headers
        if "partNumber" in query or component in ("block", "appendblock"):
            return "copy part" if copies else "part"
        if copies:
            return "copy"
        if "uploadId" in query or component == "blocklist":
            return {"DELETE": "abort", "GET": "list parts"}.get(self.method, "complete")
        if "uploads" in query:
            return "begin"
        if "tagging" in query:
            return "tags"
        if "delete" in query or component == "batch":
            return "batch"
        if query.keys() & {"list-type", "prefix", "delimiter"} or component == "list":
            return "list"
        return self.method.lower()

    def __repr__(self) -> str:
        return f"<{self.kind} {self.target} {self.headers.get('Range', '')} -> {self.status}>"


class Traffic(list[Request]):
    """Requests, with their totals."""

    def of(self, *kinds: str) -> Traffic:
        return Traffic(request for request in self if request.kind in kinds)

    @property
    def kinds(self) -> Counter[str]:
        return Counter(request.kind for request in self)

    @property
    def uploaded(self) -> int:
        return sum(request.uploaded for request in self)

    @property
    def downloaded(self) -> int:
        return sum(request.downloaded for request in self)

    @property
    def concurrency(self) -> int:
        """The most requests that waited for an answer at one moment."""
        return max(sum(o.started <= r.started < o.answered for o in self) for r in self)
