"""The proxy variables work as in curl, or an error names them. All schemes share the client."""

import pytest

from plugins.cloud.tests.support import on, on_every_scheme
from tests.rig import loopback
from tests.rig.checks import failure
from tests.rig.proxy import Proxy

SOCKS = {"all_proxy": loopback.dead_url().replace("http://", "socks5://me:s3cr3t@")}


@pytest.fixture
def file(store, root):
    store.put("file", b"data")
    return f"{root}/file"


@on("s3")
@pytest.mark.parametrize("exempt", ["*", "127.0.0.0/8", f"other.test {loopback.HOST}"])
def test_no_proxy_exempts_an_address(start, file, exempt):
    assert start(no_proxy=exempt).read(file) == b"data"


@on_every_scheme
def test_a_socks_proxy_is_named_where_it_applies(start, proxy, file):
    error = failure(start(**SOCKS, http_proxy=None, no_proxy=None).read, file)
    assert error.code == "InvalidArgument"
    assert "all_proxy" in error.message
    assert "s3cr3t" not in error.message
    assert proxy.requests == []
    assert start(**SOCKS, http_proxy=None).read(file) == b"data"


@on_every_scheme
@pytest.mark.parametrize("protocol", ["http", "https"])
def test_a_407_is_named_and_not_retried(start, store, proxy, stack, protocol):
    gateway = stack.enter_context(Proxy(store.port))
    gateway.inject(lambda exchange: exchange.answer(407, b"", {}))
    endpoint, variable = f"{protocol}://{proxy.address}", f"{protocol}_proxy"
    through = {variable: gateway.url.replace("://", "://me:s3cr3t@"), "no_proxy": None}
    tf = start(**store.variables(endpoint), **through)
    error = failure(tf.read, f"{store.root(endpoint)}/file")
    assert error.code == "Unauthenticated"
    assert variable in error.message
    assert "s3cr3t" not in error.message
    assert len(gateway.requests) == 1
