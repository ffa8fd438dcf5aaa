"""The variables that configure az://."""

from urllib.parse import parse_qs, quote

import pytest

from plugins.cloud.tests.support import MULTIPART, on
from tests.rig import faults, loopback, servers
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.proxy import Proxy
from tests.rig.stores import Container

pytestmark = on("az")

WRONG_KEY = "d3Jvbmcga2V5"


@pytest.fixture
def file(store, root):
    store.put("file", b"data")
    return f"{root}/file"


def signature(sas):
    return parse_qs(sas)["sig"][0]


def test_the_most_specific_credential_wins(start, store, proxy, file):
    names = [f"{store.account}_{store.name}_SAS", f"{store.account}_SAS", "SAS"]
    tokens = [(f"TF_AZURE_STORAGE_{name}", store.sas(hours=n)) for n, name in enumerate(names, 1)]
    for first, (name, token) in enumerate(tokens):
        assert start(**dict(tokens[first:])).read(file) == b"data"
        assert proxy.requests[-1].query["sig"] == signature(token), name
        assert "Authorization" not in proxy.requests[-1].headers
    assert start().read(file) == b"data"
    assert proxy.requests[-1].headers["Authorization"].startswith(f"SharedKey {store.account}:")


def test_each_container_has_its_own_signature(start, store, proxy, file):
    other = Container(store.server)
    tokens = {f"TF_AZURE_STORAGE_{c.account}_{c.name}_SAS": c.sas() for c in (store, other)}
    start(**tokens, TF_AZURE_STORAGE_KEY=None).copy(file, f"{other.root(proxy.url)}/copy")
    assert other.get("copy") == b"data"


@pytest.mark.parametrize("form", ["?{}", " {}\n"])
def test_a_signature_may_be_pasted_loosely(start, store, file, form):
    tf = start(TF_AZURE_STORAGE_SAS=form.format(store.sas()), TF_AZURE_STORAGE_KEY=None)
    assert tf.read(file) == b"data"


def test_a_container_signature_is_enough_for_a_job(start, store, root):
    tf = start(TF_AZURE_STORAGE_SAS=store.sas(), TF_AZURE_STORAGE_KEY=None)
    assert tf.isdir(root)
    tf.makedirs(f"{root}/a/b")
    tf.write(f"{root}/a/b/file", noise(MULTIPART))
    tf.write(f"{root}/a/b/file", b"more", "ab")
    tf.rename(f"{root}/a", f"{root}/c")
    assert_same(store.files(), {"c/b/file": noise(MULTIPART) + b"more"})
    tf.rmtree(f"{root}/c")
    assert store.keys() == []


def test_a_read_only_signature_cannot_write(start, store, file):
    tf = start(TF_AZURE_STORAGE_SAS=store.sas("rl"))
    assert tf.read(file) == b"data"
    assert failure(tf.write, file, b"new").code == "PermissionDenied"


@pytest.mark.parametrize("fault", [None, faults.reset], ids=["expired", "reset"])
def test_errors_and_logs_hold_no_signature(start, store, proxy, file, fault):
    sas = store.sas(hours=-1)
    if fault:
        proxy.inject(fault)
    tf = start(TF_AZURE_STORAGE_SAS=sas, TF_PLUGIN_LOG="trace")
    for error in (failure(tf.exists, file), failure(tf.copy, file, f"{file}-copy", True)):
        assert error.code in (
            ("Unavailable",) if fault else ("Unauthenticated", "PermissionDenied")
        )
        for secret in (signature(sas), quote(signature(sas), safe=""), quote(signature(sas))):
            assert secret not in error.message + tf.output()


def test_a_wrong_key_is_refused_and_not_shown(start, file):
    for key, codes in (
        (WRONG_KEY, ("Unauthenticated", "PermissionDenied")),
        ("not base64!", ("Unauthenticated", "InvalidArgument")),
    ):
        tf = start(TF_AZURE_STORAGE_KEY=key, TF_PLUGIN_LOG="trace")
        error = failure(tf.exists, file)
        assert error.code in codes
        assert key not in error.message + tf.output()


def test_anonymous_access(start, store, root, file):
    tf = start(TF_AZURE_STORAGE_KEY=None)
    error = failure(tf.read, file)
    assert error.code in ("Unauthenticated", "PermissionDenied")
    assert "no credentials were found" in error.message
    store.make_public()
    assert tf.read(file) == b"data"
    assert tf.listdir(root) == ["file"]


@pytest.mark.parametrize("field", ["AccountKey", "SharedAccessSignature"])
def test_a_connection_string_is_enough(start, store, proxy, file, field):
    secret = servers.AZURE_KEY if field == "AccountKey" else store.sas()
    text = f"AccountName={store.account};{field}={secret};BlobEndpoint={proxy.url}/{store.account};"
    tf = start(**dict.fromkeys(store.variables(proxy.url)), AZURE_STORAGE_CONNECTION_STRING=text)
    tf.write(file, b"more", "ab")
    assert tf.read(file) == b"datamore"


@pytest.mark.full
def test_a_container_that_is_being_deleted_is_waited_for(tf, store, root, proxy):
    store.client.delete_container()
    rule = proxy.inject(faults.error(409, "ContainerBeingDeleted"), "put", times=1)
    tf.makedirs(f"{root}/run")
    assert rule.hits
    assert store.keys() == ["run/"]


def test_the_disk_cache_keeps_two_endpoints_apart(start, store, root, proxy, stack, tmp_path):
    def serving(data):
        headers = {"ETag": '"same"', "Content-Range": "bytes 0-2/3"}
        server = stack.enter_context(Proxy(store.port))
        server.inject(lambda it: it.send(206 if it.command == "GET" else 200, data, headers))
        return store.variables(server.url)

    cache = option("az", disk_cache_dir=tmp_path / "cache")
    for data in (b"one", b"two"):
        tf = start(**serving(data), **cache)
        assert tf.read(f"{root}/file") == data
        tf.exit()


def test_an_endpoint_may_end_in_a_slash(start, store, proxy, file):
    tf = start(TF_AZURE_STORAGE_BLOB_ENDPOINT=f"{proxy.url}/{store.account}/")
    assert tf.read(file) == b"data"


def test_development_storage_is_the_emulator_on_port_10000(start, store, stack):
    try:
        proxy = stack.enter_context(Proxy(store.port, port=10000))
    except OSError as error:
        pytest.skip(f"port 10000 is taken: {error}")
    container = Container(store.server, servers.EMULATOR_ACCOUNT, servers.EMULATOR_KEY)
    tf = start(
        TF_AZURE_USE_DEV_STORAGE="1",
        TF_AZURE_STORAGE_KEY=None,
        TF_AZURE_STORAGE_BLOB_ENDPOINT=loopback.dead_url(),
    )
    tf.write(f"{container.root(proxy.url)}/file", b"data")
    assert container.files() == {"file": b"data"}
