"""Rules that real services enforce and emulators do not. `services` says who has which."""

from __future__ import annotations

import base64
import gzip
import hashlib
import re
import threading
import time
from collections.abc import Callable
from typing import Optional
from urllib.parse import unquote
from xml.etree import ElementTree

from botocore.exceptions import ClientError

from tests.rig import MIB, faults
from tests.rig.proxy import Exchange, Fault
from tests.rig.stores import Bucket

# Returns what the service does with a request in place of passing it on, if the rule bears on it.
Rule = Callable[[Exchange], Optional[Fault]]

SMALLEST_PART = 5 * MIB

_WRITES = ("put", "copy", "complete")


def refuse(status: int, code: str, *kinds: str, header: str = "", query: str = "") -> Rule:
    """Refuse requests of `kinds` (default: all) with a header that matches, or a parameter."""

    def rule(exchange: Exchange) -> Fault | None:
        request = exchange.record
        applies = (
            (not kinds or request.kind in kinds)
            and (not header or any(re.fullmatch(header, name.lower()) for name in request.headers))
            and (not query or query in request.query)
        )
        return faults.error(status, code) if applies else None

    return rule


def length_required(*kinds: str) -> Rule:
    """A PUT or POST of `kinds` (default: all) has a Content-Length, even if it has no body."""

    def rule(exchange: Exchange) -> Fault | None:
        applies = exchange.record.kind in kinds if kinds else exchange.command in ("PUT", "POST")
        if applies and "Content-Length" not in exchange.headers:
            return faults.error(411, "MissingContentLength")
        return None

    return rule


def md5_required(*kinds: str) -> Rule:
    def rule(exchange: Exchange) -> Fault | None:
        if exchange.record.kind in kinds and "Content-MD5" not in exchange.headers:
            return faults.error(400, "InvalidRequest")
        return None

    return rule


def md5_verified(code: str) -> Rule:
    def rule(exchange: Exchange) -> Fault | None:
        if claimed := exchange.headers.get("Content-MD5"):
            actual = hashlib.md5(exchange.take_body(), usedforsecurity=False).digest()
            if base64.b64decode(claimed) != actual:
                return faults.error(400, code)
        return None

    return rule


def batch_of_at_most(count: int) -> Rule:
    def rule(exchange: Exchange) -> Fault | None:
        if exchange.record.kind == "batch" and len(_texts(exchange, "Key")) > count:
            return faults.error(400, "MalformedXML")
        return None

    return rule


def never_signed(header: str) -> Rule:
    """The service rewrites this header before it checks the signature."""

    def rule(exchange: Exchange) -> Fault | None:
        if re.search(
            rf"SignedHeaders=[^,]*\b{header}\b", exchange.headers.get("Authorization", "")
        ):
            return faults.error(403, "SignatureDoesNotMatch")
        return None

    return rule


def copy_limits(bucket: Bucket, largest: int) -> Rule:
    """One request copies at most `largest` bytes, and a range only from an object over 5 MiB."""

    def rule(exchange: Exchange) -> Fault | None:
        if exchange.record.kind not in ("copy", "copy part"):
            return None
        size = _source_size(bucket, exchange)
        is_small = "x-amz-copy-source-range" in exchange.headers and 0 < size <= SMALLEST_PART
        if is_small or _length(bucket, exchange) > largest:
            return faults.error(400, "InvalidRequest")
        return None

    return rule


def equal_parts(bucket: Bucket) -> Rule:
    """All parts but the last have one size, copied ones too, and the last is no larger."""
    sizes: dict[tuple[str, str], int] = {}

    def rule(exchange: Exchange) -> Fault | None:
        kind, query = exchange.record.kind, exchange.record.query
        if kind in ("part", "copy part"):
            sizes[query["uploadId"], query["partNumber"]] = _length(bucket, exchange)
        elif kind == "complete":
            parts = [sizes.get((query["uploadId"], n), 0) for n in _texts(exchange, "PartNumber")]
            if len(set(parts[:-1])) > 1 or parts[-1] > parts[0]:
                return faults.error(400, "InvalidPart")
        return None

    return rule


def one_write_a_second(code: str) -> Rule:
    """A key that was written less than a second ago cannot be written again."""
    written: dict[str, float] = {}
    lock = threading.Lock()

    def rule(exchange: Exchange) -> Fault | None:
        if exchange.record.kind in _WRITES:
            key, now = exchange.record.path, time.monotonic()
            with lock:
                if key in written and now < written[key] + 1:
                    return faults.error(429, code)
                written[key] = now
        return None

    return rule


def white_space_while_completing(exchange: Exchange) -> Fault | None:
    def pad(exchange: Exchange) -> None:
        with exchange.ask_server() as response:
            body = response.read().replace(b"?>", b"?>\n   ", 1)
        exchange.answer(response.status, body, {"Content-Type": "application/xml"})

    return pad if exchange.record.kind == "complete" else None


def unzips_on_the_fly(bucket: Bucket) -> Rule:
    """An object with Content-Encoding: gzip goes out whole and unzipped, with no length."""

    def unzip(exchange: Exchange) -> None:
        with exchange.ask_server() as response:
            if response.getheader("Content-Encoding") != "gzip":
                return exchange.relay(response)
        body = gzip.decompress(bucket.get(exchange.record.path.split("/", 2)[2]))
        exchange.record.status = 200
        exchange.send_chunked(200, body, {"ETag": f"W/{response.getheader('ETag')}"})

    def rule(exchange: Exchange) -> Fault | None:
        accepts = "gzip" in exchange.headers.get("Accept-Encoding", "")
        return unzip if exchange.record.kind == "get" and not accepts else None

    return rule


def _texts(exchange: Exchange, element: str) -> list[str]:
    document = ElementTree.fromstring(exchange.take_body())
    return [found.text or "" for found in document.iterfind(f".//{{*}}{element}")]


def _length(bucket: Bucket, exchange: Exchange) -> int:
    """Return how many bytes a request uploads or copies."""
    if span := exchange.headers.get("x-amz-copy-source-range"):
        first, last = map(int, span.removeprefix("bytes=").split("-"))
        return last - first + 1
    if "x-amz-copy-source" in exchange.headers:
        return _source_size(bucket, exchange)
    return int(exchange.headers["Content-Length"])


def _source_size(bucket: Bucket, exchange: Exchange) -> int:
    name, key = unquote(exchange.headers["x-amz-copy-source"]).lstrip("/").split("/", 1)
    try:
        return int(bucket.client.head_object(Bucket=name, Key=key)["ContentLength"])
    except ClientError:
        return 0  # The server will say what is wrong.
