"""Copy, rename and delete happen on the server, take only what was named, and lose nothing."""

import pytest

from plugins.cloud.tests.support import MULTIPART, PART, each_fault, each_request_broken, on
from tests.rig import KIB, MIB, faults
from tests.rig.checks import MISLEADING, assert_same, failure, noise, option, outcome
from tests.rig.stores import Bucket, Container

pytestmark = pytest.mark.portable

SIBLINGS = {"run-10/a": b"10", "run-1.txt": b"text", "run-1-b/a": b"b", "run-": b"short"}
RUN = {"a": b"a", "deep/er/b": b"b", "empty": b""}


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


@pytest.fixture
def tf(start, scheme):
    """Copies in parts from 5 MiB on, as the plugin must from 5 GB on."""
    return start(**(option("s3", copy_part_size=PART) if scheme == "s3" else {}))


@pytest.mark.parametrize("size", [0, MIB, MULTIPART])
def test_copy_and_rename_move_no_data_through_the_client(tf, store, root, proxy, size):
    data = noise(size)
    store.put_all({"source": data, "copy": b"old", "renamed": b"old"})
    with proxy.watch() as traffic:
        tf.copy(f"{root}/source", f"{root}/copy", True)
        tf.rename(f"{root}/source", f"{root}/renamed", True)
    assert_same(store.files(), {"copy": data, "renamed": data})
    assert traffic.uploaded + traffic.downloaded < 512 * KIB
    if store.scheme == "s3" and size > PART:
        assert traffic.kinds["copy part"] >= 4
        assert traffic.kinds["copy"] == 0


def test_rename_reaches_another_bucket_or_container(tf, store, root, proxy):
    other = {"s3": Bucket, "az": Container}[store.scheme](store.server)
    store.put("file", b"data")
    tf.rename(f"{root}/file", f"{other.root(proxy.url)}/file")
    assert (store.files(), other.files()) == ({}, {"file": b"data"})


def test_copy_and_rename_onto_itself_keep_the_file(tf, store, root):
    store.put("file", b"data")
    for move in (tf.copy, tf.rename):
        outcome(move, f"{root}/file", f"{root}/file", True)
        assert store.files() == {"file": b"data"}


def test_renaming_a_directory_leaves_its_siblings(tf, store, root):
    store.put_all({**SIBLINGS, **under("run-1", RUN)})
    tf.makedirs(f"{root}/run-1/bare")
    tf.rename(f"{root}/run-1", f"{root}/moved")
    assert store.files() == {**SIBLINGS, **under("moved", RUN)}
    assert tf.isdir(f"{root}/moved/bare")
    assert not tf.exists(f"{root}/run-1")


def test_deleting_a_directory_leaves_its_siblings(tf, store, root):
    store.put_all({**SIBLINGS, **under("run-1", RUN), "run-1/bare/": b""})
    tf.rmtree(f"{root}/run-1")
    assert store.keys() == sorted(SIBLINGS)


def test_renaming_and_deleting_a_file_leave_its_siblings(tf, store, root):
    store.put_all({**SIBLINGS, "run-1": b"1"})
    tf.rename(f"{root}/run-1", f"{root}/run")
    assert store.files() == {**SIBLINGS, "run": b"1"}
    tf.remove(f"{root}/run")
    assert store.files() == SIBLINGS


def test_a_name_that_is_only_the_start_of_others_is_not_found(tf, store, root):
    store.put_all(SIBLINGS)
    assert not tf.exists(f"{root}/run-1")
    for call in (tf.remove, tf.rmtree, lambda uri: tf.rename(uri, f"{root}/moved")):
        assert failure(call, f"{root}/run-1").code == "NotFound"
    assert store.files() == SIBLINGS


def test_a_directory_is_not_renamed_into_itself(tf, store, root):
    store.put_all(under("run", RUN))
    failure(tf.rename, f"{root}/run", f"{root}/run/inner")
    assert store.files() == under("run", RUN)


@each_fault("unavailable", "reset", "cut_body")
def test_one_broken_request_of_a_rename_is_retried(tf, store, root, proxy, fault):
    for attempt in each_request_broken(proxy, fault):
        data = noise(100, attempt)
        store.put("source", data)
        tf.rename(f"{root}/source", f"{root}/target", True)
        assert store.files() == {"target": data}


def test_a_lost_reply_to_a_rename_loses_no_data(tf, store, root, proxy):
    for attempt in each_request_broken(proxy, faults.lost_reply):
        data = noise(100, attempt)
        store.put("source", data)
        failed = outcome(tf.rename, f"{root}/source", f"{root}/target", True)
        assert data in store.files().values() if failed else store.files() == {"target": data}


@on("s3")
@each_fault("error_in_200", "empty_200")
@pytest.mark.parametrize("kind", ["copy", "copy part", "complete"])
def test_a_200_without_a_result_does_not_confirm_a_copy(tf, store, root, proxy, kind, fault):
    data = noise(100 if kind == "copy" else MULTIPART)
    store.put_all({"source": data, "target": b"old"})
    proxy.inject(fault, kind)
    assert failure(tf.rename, f"{root}/source", f"{root}/target", True).code not in MISLEADING
    assert_same(store.files(), {"source": data, "target": b"old"})
    assert not store.unfinished_uploads("target")

    proxy.heal()
    proxy.inject(fault, kind, times=1)
    failed = outcome(tf.rename, f"{root}/source", f"{root}/target", True)
    assert_same(store.files(), {"source": data, "target": b"old"} if failed else {"target": data})


@on("az")
@pytest.mark.parametrize("state", ["pending", "failed", "aborted"])
def test_an_accepted_copy_that_never_succeeds_keeps_the_source(tf, store, root, proxy, state):
    def report(status, state):
        headers = {"x-ms-copy-id": "1", "x-ms-copy-status": state, "x-ms-blob-type": "BlockBlob"}
        return lambda exchange: exchange.answer(status, b"", {"ETag": '"1"', **headers})

    def accept(exchange):
        for later, times in (("pending", 1), ("failed", 100)):
            proxy.inject(report(200, later), "head", where=is_target, times=times)
        report(202, state)(exchange)

    def is_target(request):
        return request.path.endswith("/target")

    store.put("source", b"data")
    proxy.inject(accept, "copy")
    assert failure(tf.rename, f"{root}/source", f"{root}/target", True).code not in MISLEADING
    assert store.files() == {"source": b"data"}


@on("s3")
def test_a_copy_in_parts_has_one_version(tf, store, root, proxy):
    older, newer = noise(MULTIPART), noise(MULTIPART, seed=1)
    store.put("source", older)
    overwrite = faults.preceded_by(lambda: store.put("source", newer))
    proxy.inject(overwrite, "copy part", times=1, after=1)
    failed = outcome(tf.copy, f"{root}/source", f"{root}/copy")
    assert store.keys() == ["source"] if failed else store.get("copy") in (older, newer)


def test_a_directory_rename_that_fails_halfway_loses_no_file(tf, store, root, proxy):
    store.put_all(under("run", RUN))
    proxy.inject(faults.forbidden, "copy", after=1)
    assert failure(tf.rename, f"{root}/run", f"{root}/moved").code == "PermissionDenied"
    assert {key.partition("/")[2]: data for key, data in store.files().items()} == RUN


def test_a_refused_delete_is_reported(tf, store, root, proxy):
    store.put_all(under("run", RUN))
    proxy.inject(faults.forbidden, "delete", "batch")
    assert failure(tf.remove, f"{root}/run/a").code == "PermissionDenied"
    assert failure(tf.rmtree, f"{root}/run").code == "PermissionDenied"
    assert failure(tf.rename, f"{root}/run/a", f"{root}/moved").code == "PermissionDenied"


@on("s3")
def test_a_key_that_a_batch_fails_to_delete_is_reported(tf, store, root, proxy):
    reply = (
        b"<DeleteResult><Error><Key>run/a</Key><Code>AccessDenied</Code>"
        b"<Message>Access Denied</Message></Error><Deleted><Key>run/b</Key></Deleted>"
        b"</DeleteResult>"
    )
    store.put_all({"run/a": b"", "run/b": b""})
    proxy.inject(lambda exchange: exchange.answer(200, reply, {}), "batch")
    error = failure(tf.rmtree, f"{root}/run")
    assert error.code == "PermissionDenied"
    assert "run/a" in error.message


@on("s3")
def test_a_200_that_carries_an_error_does_not_confirm_a_batch(tf, store, root, proxy):
    store.put_all(under("run", RUN))
    proxy.inject(faults.error_in_200, "batch")
    assert failure(tf.rmtree, f"{root}/run").code not in MISLEADING
