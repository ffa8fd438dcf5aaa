"""Which certificates are trusted, and when plain HTTP is used."""

import ipaddress
import select
import socket
import ssl
from datetime import datetime, timedelta, timezone

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from plugins.cloud.tests.support import MULTIPART, on, on_every_scheme
from tests.rig import loopback
from tests.rig.checks import MISLEADING, assert_same, failure, noise
from tests.rig.proxy import Proxy

AUTHORITY = trustme.CA()


def server_context(name=loopback.HOST):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(name).configure_cert(context)
    return context


def tls_proxy(store, name=loopback.HOST):
    return Proxy(store.port, tls=server_context(name))


@pytest.fixture
def proxy(store, stack):
    store.put("file", b"data")
    return stack.enter_context(tls_proxy(store))


@pytest.fixture
def bundle(tmp_path):
    """A file in a folder of its own, in which our authority is not the first."""
    path = tmp_path / "trusted" / "bundle.pem"
    path.parent.mkdir()
    path.write_bytes(trustme.CA().cert_pem.bytes() + AUTHORITY.cert_pem.bytes())
    return path


def assert_untrusted(tf, uri, proxy):
    error = failure(tf.exists, uri)
    assert error.code not in MISLEADING
    assert "certificate" in error.message.lower()
    assert proxy.requests == []


@on_every_scheme
def test_an_unknown_authority_is_refused(tf, root, proxy):
    assert_untrusted(tf, f"{root}/file", proxy)


@on_every_scheme
def test_a_certificate_for_another_name_is_refused(start, store, stack, bundle):
    proxy = stack.enter_context(tls_proxy(store, "other.localhost"))
    tf = start(**store.variables(proxy.url), SSL_CERT_FILE=str(bundle))
    assert_untrusted(tf, f"{store.root(proxy.url)}/file", proxy)


@pytest.mark.parametrize(
    ("scheme", "name"),
    [
        *(("s3", name) for name in ("S3_CA_FILE", "S3_CA_PATH", "AWS_CA_BUNDLE")),
        *((scheme, "SSL_CERT_FILE") for scheme in ("s3", "az", "http")),
        ("http", "CURL_CA_BUNDLE"),
    ],
)
def test_a_named_authority_is_trusted(start, scheme, store, root, bundle, name):
    tf = start(**{name: str(bundle.parent if name == "S3_CA_PATH" else bundle)})
    assert tf.read(f"{root}/file") == b"data"
    if scheme != "http":
        tf.write(f"{root}/large", noise(MULTIPART))
        assert_same(store.get("large"), noise(MULTIPART))


@pytest.mark.parametrize(("scheme", "name"), [("s3", "S3_CA_FILE"), ("http", "CURL_CA_BUNDLE")])
def test_a_bundle_that_is_missing_or_holds_no_certificate_is_named(start, root, tmp_path, name):
    (tmp_path / "junk.pem").write_text("not a certificate")
    for file in ("missing.pem", "junk.pem"):
        error = failure(start(**{name: str(tmp_path / file)}).exists, f"{root}/file")
        assert file in error.message


@on("s3")
def test_verification_can_be_turned_off(start, root, proxy):
    assert_untrusted(start(S3_VERIFY_SSL="1"), f"{root}/file", proxy)
    assert start(S3_VERIFY_SSL="0").read(f"{root}/file") == b"data"


@on("az", "http")
def test_turning_it_off_for_s3_does_not_reach_other_schemes(start, root, proxy):
    assert_untrusted(start(S3_VERIFY_SSL="0"), f"{root}/file", proxy)


@on("s3", "az")
def test_a_bare_endpoint_is_https_unless_told_otherwise(start, scheme, store, root, proxy, bundle):
    secure = start(**store.variables(proxy.address), SSL_CERT_FILE=str(bundle))
    assert secure.read(f"{root}/file") == b"data"

    plain = store.variables(f"{loopback.HOST}:{store.port}")
    assert failure(start(**plain).exists, f"{root}/file").code not in MISLEADING
    switch = {"S3_USE_HTTPS": "0"} if scheme == "s3" else {"TF_AZURE_STORAGE_USE_HTTP": "1"}
    assert start(**plain, **switch).read(f"{root}/file") == b"data"


@on("s3")
def test_an_endpoints_own_scheme_outranks_the_switch(start, root, bundle):
    assert start(S3_USE_HTTPS="0", S3_CA_FILE=str(bundle)).read(f"{root}/file") == b"data"


@on_every_scheme
def test_https_proxy_is_asked_for_a_tunnel(start, store, root, proxy, stack):
    gateway = stack.enter_context(Proxy(store.port))
    gateway.inject(lambda exchange: exchange.answer(403, b"", {}))
    failure(start(https_proxy=gateway.url, no_proxy=None).exists, f"{root}/file")
    assert {(r.method, r.target) for r in gateway.requests} == {("CONNECT", proxy.address)}


def self_signed(path, address=loopback.HOST, days=1):
    """Write a certificate with CA:TRUE, as `openssl req -x509` does, for a server."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    name = x509.Name.from_rfc4514_string("CN=storage")
    dates = now - timedelta(days=2), now + timedelta(days=days)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *dates)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(addresses, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path.write_bytes(certificate.public_bytes(pem))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.with_suffix(".key").write_bytes(secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, path.with_suffix(".key"))
    return context


@pytest.mark.parametrize(
    ("scheme", "name"), [("s3", "S3_CA_FILE"), ("az", "CURL_CA_BUNDLE"), ("http", "SSL_CERT_FILE")]
)
def test_a_server_may_be_its_own_authority(start, store, stack, tmp_path, name):
    store.put("file", b"data")
    proxy = stack.enter_context(Proxy(store.port, tls=self_signed(tmp_path / "own.pem")))
    tf = start(**store.variables(proxy.url), **{name: str(tmp_path / "own.pem")})
    assert tf.read(f"{store.root(proxy.url)}/file") == b"data"


@on("s3")
@pytest.mark.parametrize(
    ("flaw", "trusted"),
    [({}, "other.pem"), ({"address": "127.0.0.2"}, "own.pem"), ({"days": -1}, "own.pem")],
    ids=["another key", "another address", "expired"],
)
def test_its_own_authority_is_checked_like_any_certificate(
    start, store, stack, tmp_path, flaw, trusted
):
    self_signed(tmp_path / "other.pem")
    proxy = stack.enter_context(Proxy(store.port, tls=self_signed(tmp_path / "own.pem", **flaw)))
    tf = start(**store.variables(proxy.url), S3_CA_FILE=str(tmp_path / trusted))
    assert_untrusted(tf, f"{store.root(proxy.url)}/file", proxy)


@on("s3")
def test_plain_http_to_a_tls_port_hints_at_the_scheme(start, store, stack):
    # MinIO's words.
    words = b"Client sent an HTTP request to an HTTPS server.\n"
    proxy = stack.enter_context(Proxy(store.port))
    proxy.inject(lambda exchange: exchange.answer(400, words, {}))
    error = failure(start(**store.variables(proxy.url)).exists, f"{store.root(proxy.url)}/file")
    assert "https://" in error.message


def tunnel(exchange):
    with socket.create_connection((loopback.HOST, exchange.server.upstream)) as server:
        exchange.send_head(200, {})
        exchange.close_connection = True
        other_end = {exchange.connection: server, server: exchange.connection}
        while ready := select.select(list(other_end), [], [], 30)[0]:
            if not (data := ready[0].recv(1 << 16)):
                return
            other_end[ready[0]].sendall(data)


@on("s3")
@pytest.mark.parametrize("is_secure", [False, True], ids=["plain proxy", "TLS proxy"])
def test_a_tunnel_carries_tls_and_keeps_the_proxys_password(
    start, root, proxy, stack, bundle, is_secure
):
    context = server_context() if is_secure else None
    gateway = stack.enter_context(Proxy(proxy.server_port, tls=context))
    gateway.inject(tunnel)
    url = gateway.url.replace("://", "://me:p%40ss@")
    tf = start(https_proxy=url, no_proxy=None, S3_CA_FILE=str(bundle))
    assert tf.read(f"{root}/file") == b"data"
    assert {r.headers["Proxy-Authorization"] for r in gateway.requests} == {"Basic bWU6cEBzcw=="}
    assert {r.headers["Proxy-Authorization"] for r in proxy.requests} == {None}
