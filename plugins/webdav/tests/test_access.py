"""Logging in, and TLS."""

import ssl

import pytest
import trustme

from plugins.webdav.tests import servers
from plugins.webdav.tests.web_servers import EVERY_KIND
from tests.rig import loopback
from tests.rig.processes import TensorFlowError
from tests.rig.proxy import Proxy


@pytest.mark.parametrize("changes", [{"PASSWORD": "wrong secret"}, {"USERNAME": None}])
def test_a_refused_login_is_not_a_missing_file(start, root, changes):
    tf = start(**{f"TF_PLUGIN_DAV_{name}": value for name, value in changes.items()})
    with pytest.raises(TensorFlowError, match=r"UnauthenticatedError: .*401") as failure:
        tf.exists(root)
    assert "secret" not in failure.value.message + tf.output()


def test_a_password_in_a_uri_is_refused_and_not_shown(tf, proxy):
    with pytest.raises(TensorFlowError, match=r"InvalidArgumentError: .*username") as failure:
        tf.exists(f"dav://me:secret@{proxy.address}/file")
    assert "secret" not in failure.value.message + tf.output()
    assert proxy.requests == []


def test_the_password_goes_to_no_other_host_that_a_uri_names(tf, server, folder, stack):
    other = stack.enter_context(Proxy(server.port))
    with pytest.raises(TensorFlowError, match=r"UnauthenticatedError: .*password_hosts"):
        tf.exists(f"dav://{other.address}/{folder.name}")
    assert [request.headers["Authorization"] for request in other.requests] == [None]


def test_a_login_that_names_no_host_is_refused_before_any_request(start, proxy, root):
    with pytest.raises(TensorFlowError, match=r"password_hosts"):
        start(TF_PLUGIN_DAV_PASSWORD_HOSTS=None).exists(root)
    assert proxy.requests == []


def test_a_host_may_be_named_as_in_a_uri(start, proxy, root):
    assert start(TF_PLUGIN_DAV_PASSWORD_HOSTS=f"a.test, dav://{proxy.address}/").exists(root)


@pytest.fixture
def secure(server, stack, tmp_path):
    """A proxy that ends TLS, and the variables with which the plugin trusts it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert(loopback.HOST).configure_cert(context)
    proxy = stack.enter_context(Proxy(server.port, tls=context))
    login = servers.login(proxy.address, scheme="davs")
    return proxy, {**login, "TF_PLUGIN_DAVS_CA_FILE": str(tmp_path / "ca.pem")}


def test_davs_trusts_no_stranger(tf, secure):
    with pytest.raises(TensorFlowError, match="certificate"):
        tf.exists(f"davs://{secure[0].address}/file")


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_writes_work_behind_a_proxy_that_ends_tls(start, secure, folder):
    proxy, variables = secure
    tf, root = start(**variables), f"davs://{proxy.address}/{folder.name}"
    tf.write(f"{root}/first", b"data")
    with proxy.watch() as requests:
        tf.rename(f"{root}/first", f"{root}/second")
    assert len(requests.of("move")) == 1
    assert tf.listdir(root) == ["second"]
    assert tf.read(f"{root}/second") == (folder / "second").read_bytes() == b"data"
