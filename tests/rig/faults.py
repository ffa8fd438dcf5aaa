"""The ways in which the proxy can break a request."""

from __future__ import annotations

import re
from collections.abc import Callable

from tests.rig.proxy import Exchange, Fault


def error(status: int, code: str, headers: dict[str, str] | None = None) -> Fault:
    """Answer with an error that the server never sees, in the form that S3 and Azure share."""
    body = (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f"<Error><Code>{code}</Code><Message>The proxy says {code}.</Message></Error>"
    )
    all_headers = {"Content-Type": "application/xml", "x-ms-error-code": code, **(headers or {})}
    return lambda exchange: exchange.answer(status, body.encode(), all_headers)


nothing = Exchange.pass_through
unavailable = error(503, "SlowDown")
internal_error = error(500, "InternalError")
throttled = error(429, "TooManyRequests")
forbidden = error(403, "AccessDenied")
# S3 sends the status line before a copy or a completion has ended, so failure comes in the body.
error_in_200 = error(200, "InternalError")


def empty_200(exchange: Exchange) -> None:
    """Answer with the white space that S3 sends while it works, and never with a result."""
    exchange.answer(200, b"  \n", {"Content-Type": "application/xml"})


def reset(exchange: Exchange) -> None:
    """Reset the connection before the server sees the request."""
    exchange.reset()


def lost_reply(exchange: Exchange) -> None:
    """Let the server do the work, then reset the connection."""
    with exchange.ask_server() as response:
        response.read()
    exchange.reset()


def flipped_bit(exchange: Exchange) -> None:
    """Damage the request's body on its way to the server."""
    body = bytearray(exchange.take_body())
    body[len(body) // 2] ^= 1
    exchange.replace_body(bytes(body))
    exchange.server.usual(exchange)


def cut_body(exchange: Exchange) -> None:
    """Close the connection politely after half of the body."""
    with exchange.ask_server() as response:
        exchange.relay(response, share=0.5)
    exchange.close_connection = True


def reset_body(exchange: Exchange) -> None:
    """Reset the connection after half of the body."""
    cut_body(exchange)
    exchange.reset()


def stall(exchange: Exchange) -> None:
    """Neither read the body nor answer."""
    exchange.hang()


def stall_body(exchange: Exchange) -> None:
    """Fall silent after half of the body."""
    cut_body(exchange)
    exchange.hang()


def preceded_by(action: Callable[[], object]) -> Fault:
    """Run `action` while the request waits, such as another client's write."""

    def run(exchange: Exchange) -> None:
        action()
        exchange.server.usual(exchange)

    return run


def small_pages(size: int) -> Fault:
    """Make the server page its listings early. This breaks a signature that covers the query."""

    def run(exchange: Exchange) -> None:
        name = "maxresults" if "comp" in exchange.record.query else "max-keys"
        exchange.path = re.sub(rf"\b{name}=\d+&?", "", exchange.path).rstrip("&")
        exchange.path += f"&{name}={min(size, int(exchange.record.query.get(name, size)))}"
        exchange.pass_through()

    return run
