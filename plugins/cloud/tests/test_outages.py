"""A server that refuses, fails or stalls never looks like a missing file."""

import pytest

from plugins.cloud.tests.support import MULTIPART, each_fault, on, on_every_scheme
from tests.rig import MIB, faults, loopback
from tests.rig.checks import assert_same, failure, noise, option

pytestmark = pytest.mark.portable


def calls(tf, scheme, uri):
    """Return every kind of call that asks the server about `uri`."""
    reading = {
        "exists": lambda: tf.exists(uri),
        "stat": lambda: tf.size(uri),
        "read": lambda: tf.read(uri),
        "open": lambda: tf.read_in_pieces(uri),
        "dataset": lambda: tf.read_records(uri),
    }
    others = {
        "glob": lambda: tf.glob(f"{uri}/*"),
        "write": lambda: tf.write(uri, b"new"),
        "append": lambda: tf.write(uri, b"new", "ab"),
        "makedirs": lambda: tf.makedirs(uri),
        "remove": lambda: tf.remove(uri),
        "rmtree": lambda: tf.rmtree(uri),
        "copy": lambda: tf.copy(uri, f"{uri}-copy", True),
        "rename": lambda: tf.rename(uri, f"{uri}-moved", True),
    }
    return reading if scheme == "http" else {**reading, **others}


def assert_every_call_fails(tf, scheme, uri, code, reason):
    for name, call in calls(tf, scheme, uri).items():
        error = failure(call)
        assert error.code == code, (name, error)
        assert uri in error.message, name
        assert reason in error.message.replace(uri, ""), name


@on_every_scheme
@pytest.mark.parametrize(
    ("status", "reason", "code"),
    [
        (403, "AccessDenied", "PermissionDenied"),
        (401, "InvalidToken", "Unauthenticated"),
        (503, "SlowDown", "Unavailable"),
    ],
)
def test_an_error_has_its_own_code_the_uri_and_the_reason(
    tf, scheme, store, root, proxy, status, reason, code
):
    store.put("file", b"data")
    proxy.inject(faults.error(status, reason))
    # The answer to a HEAD request has no body, and so no more of a reason than its status.
    assert_every_call_fails(tf, scheme, f"{root}/file", code, str(status))
    assert scheme == "http" or reason in failure(tf.exists, f"{root}/file").message


@on_every_scheme
def test_a_server_that_is_down_is_unavailable(start, scheme, store):
    tf = start(**store.variables(loopback.dead_url()))
    uri = f"{store.root(loopback.dead_url())}/file"
    assert_every_call_fails(tf, scheme, uri, "Unavailable", "refused")


@on_every_scheme
def test_a_missing_file_is_not_found_without_retries(tf, root, proxy):
    with proxy.watch() as traffic:
        assert not tf.exists(f"{root}/missing")
    assert len(traffic) <= 2
    error = failure(tf.read, f"{root}/missing")
    assert error.code == "NotFound"
    assert f"{root}/missing" in error.message


@each_fault("forbidden", "unavailable", "cut_body")
def test_a_failed_listing_is_not_an_empty_or_missing_directory(tf, store, root, proxy, fault):
    store.put("folder/file", b"data")
    proxy.inject(fault, "list")
    for call, uri in ((tf.exists, f"{root}/folder"), (tf.glob, f"{root}/*/*")):
        assert failure(call, uri).code in ("PermissionDenied", "Unavailable")


@each_fault("error_in_200", "empty_200")
def test_a_200_that_is_no_listing_is_not_an_empty_one(tf, store, root, proxy, fault):
    store.put("folder/file", b"data")
    proxy.inject(fault, "list")
    for call, uri in ((tf.exists, f"{root}/folder"), (tf.glob, f"{root}/*/*")):
        assert failure(call, uri).code != "NotFound"


def test_training_resumes_through_a_short_outage(tf, root, proxy):
    assert tf.restore_checkpoint(f"{root}/model") is None
    tf.save_checkpoint(f"{root}/model", [[1.0, 2.0]])
    proxy.inject(faults.unavailable, times=3)
    assert tf.restore_checkpoint(f"{root}/model") == [[1.0, 2.0]]


def test_a_checkpoint_that_a_long_outage_hides_leaves_a_warning(tf, root, proxy):
    tf.save_checkpoint(f"{root}/model", [[1.0, 2.0]])
    proxy.inject(faults.unavailable)
    # `latest_checkpoint` answers None to every error of a filesystem, and logs it.
    assert tf.restore_checkpoint(f"{root}/model") is None
    assert "UnavailableError" in tf.output()
    assert "SlowDown" in tf.output()


@on("s3")
def test_a_missing_bucket_is_named_and_not_created(tf, root):
    error = failure(tf.write, f"{root}-missing/file", b"data")
    assert f"{root}-missing" in error.message
    assert "bucket" in error.message.lower()
    failure(tf.makedirs, f"{root}-missing/a/b")
    assert not tf.exists(f"{root}-missing")


@on_every_scheme
def test_retries_are_bounded_and_a_refusal_gets_none(start, scheme, root, proxy):
    tf = start(**option(scheme, retry_attempts=3))
    for fault, expected in ((faults.unavailable, 3), (faults.reset, 3), (faults.forbidden, 1)):
        proxy.heal()
        proxy.inject(fault)
        with proxy.watch() as traffic:
            failure(tf.size, f"{root}/file")
        assert len(traffic.of("get", "head")) == expected, traffic


@on_every_scheme
@each_fault("stall", "stall_body")
def test_a_stalled_read_is_retried(start, scheme, store, root, proxy, fault):
    tf = start(**option(scheme, idle_timeout="700ms"))
    store.put("file", noise(MIB))
    rule = proxy.inject(fault, "get", where=lambda request: request.offset > 0, times=1)
    assert_same(tf.read(f"{root}/file"), noise(MIB))
    assert rule.hits


@pytest.mark.parametrize("kind", ["part", "complete"])
def test_a_stalled_upload_is_retried(start, scheme, store, root, proxy, kind):
    tf = start(**option(scheme, idle_timeout="1500ms"))
    rule = proxy.inject(faults.stall, kind, times=1)
    tf.write(f"{root}/file", noise(MULTIPART))
    assert rule.hits
    assert_same(store.get("file"), noise(MULTIPART))


@on_every_scheme
def test_a_lasting_stall_times_out_and_leaves_no_mark(start, scheme, store, root, proxy):
    tf = start(**option(scheme, idle_timeout="1500ms", retry_attempts=2))
    store.put("file", b"data")
    proxy.inject(faults.stall)
    assert failure(tf.read, f"{root}/file").code == "DeadlineExceeded"
    assert len(proxy.requests) == 2

    proxy.heal()
    assert tf.read(f"{root}/file") == b"data"
    store.put("large", bytes(16 * MIB))
    proxy.latency = 0.1
    with proxy.watch() as traffic:
        assert_same(tf.read(f"{root}/large"), bytes(16 * MIB))
    assert traffic.concurrency > 1


@on_every_scheme
def test_a_slow_but_steady_transfer_is_not_a_stall(start, scheme, store, root, proxy):
    tf = start(**option(scheme, idle_timeout="1500ms", retry_attempts=1))
    data = noise(MIB)
    store.put("file", data)
    proxy.rate = len(data) / 2
    assert_same(tf.read(f"{root}/file"), data)


def test_a_slow_but_steady_upload_is_not_a_stall(start, scheme, store, root, proxy):
    # Large enough that the sockets' buffers cannot hide the pace from the client.
    data = bytes(48 * MIB)
    settings = option(scheme, idle_timeout="3s", retry_attempts=1, part_size=len(data))
    tf = start(**settings, S3_MULTI_PART_UPLOAD_CHUNK_SIZE=None)
    proxy.rate = len(data) / 4
    tf.write(f"{root}/file", data)
    assert_same(store.get("file"), data)
