"""A reply that contradicts itself or never ends is an error, and so is a request beyond reason."""

import pytest

from plugins.cloud.tests.support import on, on_every_scheme
from tests.rig import MIB, faults
from tests.rig.checks import MISLEADING, failure
from tests.rig.proxy import Proxy

DATA = b"0123456789"
VERSION = {"ETag": '"1"', "Last-Modified": "Sun, 06 Nov 1994 08:49:37 GMT"}
WHOLE = {**VERSION, "Content-Range": "bytes 0-9/10"}


@on_every_scheme
def test_a_range_that_contradicts_itself_is_an_error(tf, store, root, proxy):
    store.put("file", DATA)
    for name, fault in {
        "no range": lambda it: it.send(206, DATA[:4], VERSION),
        "a shorter length": lambda it: it.send(206, DATA[4:], WHOLE),
        "a longer length": lambda it: it.send(206, b"junk" + DATA, WHOLE),
        "longer chunks": lambda it: it.send_chunked(206, b"junk" + DATA, WHOLE),
        "past the end": lambda it: it.send(206, DATA, {**WHOLE, "Content-Range": "bytes 0-9/4"}),
    }.items():
        proxy.heal()
        proxy.inject(fault, "get")
        error = failure(tf.read, f"{root}/file")
        assert error.code not in MISLEADING, name
        assert "Content-Range" in error.message, name


def endless(status):
    def send(exchange):
        exchange.send_head(status, {"Transfer-Encoding": "chunked"})
        # Far past any limit, and then cut off.
        for _ in range(256):
            exchange.wfile.write(b"%x\r\n%b\r\n" % (MIB, b" " * MIB))
        exchange.reset()

    return send


@pytest.mark.parametrize(("status", "limit"), [(200, "128 MiB"), (503, "1 MiB")])
def test_an_endless_listing_or_error_is_refused_once(tf, root, proxy, status, limit):
    rule = proxy.inject(endless(status), "list")
    error = failure(tf.glob, f"{root}/*")
    assert error.code == "ResourceExhausted"
    assert f"limit of {limit}" in error.message
    assert rule.hits == 1


@pytest.mark.parametrize("pattern", ["{}*", "{}/*", "*/{}/*", "{}"])
def test_a_glob_of_100_000_characters_is_refused_in_a_short_message(tf, root, proxy, pattern):
    error = failure(tf.glob, f"{root}/{pattern.format('a' * 100_000)}")
    assert error.code == "InvalidArgument"
    assert root in error.message
    assert len(error.message) < 1000
    assert proxy.requests == []


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirect_takes_no_credentials_to_another_host(tf, store, root, proxy, stack, status):
    other = stack.enter_context(Proxy(store.port))
    proxy.inject(faults.error(status, "TemporaryRedirect", {"Location": f"{other.url}/file"}))
    assert failure(tf.read, f"{root}/file").code == "FailedPrecondition"
    assert other.requests == []


def test_a_uri_cannot_name_another_host(tf, scheme, store, proxy, stack):
    other = stack.enter_context(Proxy(store.port))
    for host in (other.address, f"me@{other.address}", f"{other.address}#", f"{other.address}%2F"):
        assert failure(tf.read, f"{scheme}://{host}/{store.name}/file").code == "InvalidArgument"
    assert other.requests == proxy.requests == []


@on("s3")
def test_a_full_bucket_is_no_refusal_of_the_credentials(tf, root, proxy):
    proxy.inject(faults.error(403, "QuotaExceeded"), "put")
    assert failure(tf.write, f"{root}/file", b"data").code == "ResourceExhausted"
