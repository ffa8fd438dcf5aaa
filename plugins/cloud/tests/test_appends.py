"""An append never erases another writer's, even one that arrives while its request is under way."""

import pytest

from plugins.cloud.tests.support import PART, at, on
from tests.rig import faults
from tests.rig.checks import assert_same, failure, noise

# What is there, and the request that replaces it.
each_start = pytest.mark.parametrize(
    ("old", "kind"),
    [(None, "put"), (b"old", "put"), (noise(PART + 1), "complete")],
    ids=["missing", "small", "large"],
)


def is_conditional(request):
    return "If-Match" in request.headers or "If-None-Match" in request.headers


def put_if_any(store, old):
    if old is not None:
        store.put("log", old)
    return old or b""


def race(tf, store, root, proxy, old, kind):
    theirs = put_if_any(store, old) + b"theirs"
    rule = proxy.inject(faults.preceded_by(lambda: store.put("log", theirs)), kind, times=1)
    assert failure(tf.write, f"{root}/log", b"ours", "ab").code == "Aborted"
    assert rule.hits
    assert_same(store.get("log"), theirs)


@each_start
def test_a_rival_at_the_last_moment_aborts_an_append(tf, store, root, proxy, old, kind):
    race(tf, store, root, proxy, old, kind)


@pytest.mark.full
@at("seaweed", "ceph")
@pytest.mark.parametrize("old", [None, b"old"])
def test_the_same_for_a_small_file_on_other_servers(tf, store, root, proxy, old):
    """Ceph 16 ignores the condition of an upload in parts, and Garage every one."""
    race(tf, store, root, proxy, old, "put")


@each_start
def test_an_append_is_not_aborted_by_its_own_lost_reply(tf, store, root, proxy, old, kind):
    old = put_if_any(store, old)
    rule = proxy.inject(faults.lost_reply, kind, times=1)
    tf.write(f"{root}/log", b"ours", "ab")
    assert rule.hits
    assert_same(store.get("log"), old + b"ours")


@on("s3")
@pytest.mark.parametrize(
    ("status", "code"),
    [(501, "NotImplemented"), (400, "InvalidArgument"), (412, "PreconditionFailed")],
)
def test_a_store_that_refuses_conditions_is_still_appended_to(tf, store, root, proxy, status, code):
    rule = proxy.inject(faults.error(status, code), "put", where=is_conditional)
    for piece in (b"a", b"b"):
        tf.write(f"{root}/log", piece, "ab")
    assert rule.hits
    assert store.get("log") == b"ab"
    assert all("Content-MD5" in request.headers for request in proxy.requests.of("put"))

    proxy.heal()
    race(tf, store, root, proxy, b"ab", "put")


@on("s3")
def test_a_condition_is_not_dropped_once_the_object_has_changed(tf, store, root, proxy):
    proxy.usual = lambda exchange: (
        faults.error(501, "NotImplemented") if is_conditional(exchange.record) else faults.nothing
    )(exchange)
    race(tf, store, root, proxy, b"old", "put")


def test_a_plain_write_has_no_condition(tf, root, proxy):
    tf.write(f"{root}/file", b"data")
    assert not any(map(is_conditional, proxy.requests))


@on("az")
def test_an_append_signs_metadata_in_azures_order(tf, store, root):
    metadata = {"run_id": "a", "run2": "b", "run": "c", "runs": "d  e"}
    store.client.upload_blob("log", b"old", metadata=metadata)
    tf.write(f"{root}/log", b"new", "ab")
    assert store.get("log") == b"oldnew"
    assert store.client.get_blob_client("log").get_blob_properties().metadata == metadata


@on("az")
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_an_append_blob_is_refused_at_the_open(tf, store, root, mode):
    store.client.upload_blob("log", b"old", blob_type="AppendBlob")
    # GFile opens at its first write.
    error = failure(tf.open(f"{root}/log", mode).write, b"new")
    assert error.code == "FailedPrecondition"
    assert "block blob" in error.message
    assert tf.read(f"{root}/log") == b"old"
    tf.remove(f"{root}/log")
    tf.write(f"{root}/log", b"new", mode)
    assert store.get("log") == b"new"
