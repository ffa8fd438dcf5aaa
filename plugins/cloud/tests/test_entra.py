"""Microsoft Entra sign-in, against stand-ins on loopback."""

import ssl

import pytest
import trustme

from plugins.cloud.tests.rig.entra import CLIENT, SECRET, TENANT, Entra
from plugins.cloud.tests.support import MULTIPART, on
from tests.rig import loopback
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.proxy import Proxy

pytestmark = on("az")

AUTHORITY = trustme.CA()


@pytest.fixture
def tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(loopback.HOST).configure_cert(context)
    return context


@pytest.fixture
def entra(tls, stack):
    return stack.enter_context(Entra(tls))


@pytest.fixture
def proxy(store, entra, tls, stack):
    store.put("file", b"data")
    proxy = stack.enter_context(Proxy(store.port, tls=tls))
    proxy.usual = entra.gate(store)
    return proxy


@pytest.fixture
def sign_in(start, entra, tmp_path):
    """Starts a process that has one kind of identity, and no key."""
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    (tmp_path / "token").write_text(SECRET)
    application = {"AZURE_TENANT_ID": TENANT, "AZURE_CLIENT_ID": CLIENT}
    identities = {
        "service principal": {**application, "AZURE_CLIENT_SECRET": SECRET},
        "workload": {**application, "AZURE_FEDERATED_TOKEN_FILE": str(tmp_path / "token")},
        "managed": option("az", managed_identity=1),
        "none": {},
    }
    common = {
        "TF_AZURE_STORAGE_KEY": None,
        "CURL_CA_BUNDLE": str(tmp_path / "authority.pem"),
        "AZURE_AUTHORITY_HOST": entra.url,
        "IDENTITY_ENDPOINT": f"{entra.url}/managed",
        "IDENTITY_HEADER": SECRET,
    }
    return lambda kind="service principal", **more: start(**{**common, **identities[kind], **more})


@pytest.mark.parametrize("kind", ["service principal", "workload", "managed"])
def test_one_token_serves_a_job(sign_in, entra, store, root, proxy, kind):
    tf = sign_in(kind, TF_PLUGIN_LOG="trace")
    assert tf.read(f"{root}/file") == b"data"
    with proxy.watch() as traffic:
        tf.write(f"{root}/a/large", noise(MULTIPART))
        tf.rename(f"{root}/a", f"{root}/b")
        tf.remove(f"{root}/file")
    assert_same(store.files(), {"b/large": noise(MULTIPART)})
    (token,) = entra.issued
    assert {request.headers["Authorization"] for request in traffic} == {f"Bearer {token}"}
    assert token not in tf.output()
    assert "s3cr3t" not in tf.output()


def test_a_client_id_chooses_among_managed_identities(sign_in, entra, root):
    assert sign_in("managed", AZURE_CLIENT_ID="chosen").read(f"{root}/file") == b"data"
    assert entra.requests[0]["client_id"] == "chosen"


def test_a_managed_identity_is_not_looked_for_unasked(sign_in, entra, root):
    error = failure(sign_in("none").read, f"{root}/file")
    assert error.code in ("Unauthenticated", "PermissionDenied")
    assert entra.requests == []


def test_a_token_is_renewed_before_it_expires(sign_in, entra, root):
    tf, entra.lifetime = sign_in(), 60
    assert tf.read(f"{root}/file") == b"data"
    entra.issued.clear()
    assert tf.read(f"{root}/file") == b"data"


def test_an_outage_of_entra_is_retried_and_then_reported(sign_in, entra, root):
    entra.outages = 2
    assert sign_in().read(f"{root}/file") == b"data"
    entra.outages = 1000
    error = failure(sign_in().exists, f"{root}/file")
    assert error.code == "Unavailable"
    assert "Entra" in error.message


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("service principal", {"AZURE_CLIENT_SECRET": "wr0ng"}, "AADSTS7000215"),
        ("service principal", {"AZURE_TENANT_ID": None}, "AZURE_TENANT_ID"),
        ("workload", {"AZURE_FEDERATED_TOKEN_FILE": "/no/such/token"}, "/no/such/token"),
    ],
)
def test_a_failed_sign_in_names_its_cause_and_leaves_public_containers_open(
    sign_in, store, root, kind, changes, cause
):
    tf = sign_in(kind, **changes)
    error = failure(tf.exists, f"{root}/file")
    assert error.code == "Unauthenticated"
    assert cause in error.message
    assert "wr0ng" not in error.message + tf.output()

    store.make_public()
    assert tf.read(f"{root}/file") == b"data"


def test_a_public_container_is_read_without_signing_in(sign_in, entra, store, root):
    store.make_public()
    tf = sign_in()
    assert tf.read(f"{root}/file") == b"data"
    assert tf.listdir(root) == ["file"]
    assert not tf.exists(f"{root}/missing")
    assert entra.requests == []


def test_a_signature_comes_before_entra(sign_in, entra, store, root):
    sign_in(TF_AZURE_STORAGE_SAS=store.sas()).write(f"{root}/new", b"data")
    assert entra.requests == []


def test_no_token_goes_over_plain_http(sign_in, entra, store, root):
    tf = sign_in(TF_AZURE_STORAGE_BLOB_ENDPOINT=f"{store.server.url}/{store.account}")
    assert "HTTPS" in failure(tf.read, f"{root}/file").message
    assert entra.requests == []
