"""What is stored is what was written, and what is read is one whole version."""

import re

import pytest

from plugins.cloud.tests.support import (
    MULTIPART,
    PART,
    at,
    each_request_broken,
    on,
    on_every_scheme,
)
from tests.rig import faults
from tests.rig.checks import MISLEADING, assert_same, brief, failure, noise, outcome
from tests.rig.processes import TensorFlowError

each_upload = pytest.mark.parametrize(("kind", "size"), [("put", 1000), ("part", MULTIPART)])


@pytest.mark.parametrize("kind", ["begin", "part", "complete"])
@pytest.mark.parametrize("times", [1, 100])
def test_a_501_during_a_flush_leaves_the_old_file_or_the_whole_new_one(
    tf, store, root, proxy, kind, times
):
    data = noise(MULTIPART)
    store.put("file", b"old")
    # On Azure, an upload begins with a look at the blob's blocks.
    kind = "list parts" if (store.scheme, kind) == ("az", "begin") else kind
    rule = proxy.inject(faults.error(501, "NotImplemented"), kind, times=times)
    writer = tf.open(f"{root}/file", "wb")
    failures = [outcome(writer.write, data), outcome(writer.flush), outcome(writer.close)]
    writer.drop()
    assert rule.hits
    assert_same(store.get("file"), b"old" if failures[-1] else data)
    assert failures[-1] or not any(failures)


@at("amazon", "seaweed", "azure")
@each_upload
def test_a_damaged_upload_is_sent_again(tf, store, root, proxy, kind, size):
    rule = proxy.inject(faults.flipped_bit, kind, times=1)
    tf.write(f"{root}/file", noise(size))
    assert rule.hits
    assert_same(store.get("file"), noise(size))


@at("amazon", "azure")
@each_upload
def test_an_upload_that_is_always_damaged_is_never_stored(tf, store, root, proxy, kind, size):
    store.put("file", b"old")
    proxy.inject(faults.flipped_bit, kind)
    error = failure(tf.write, f"{root}/file", noise(size))
    assert error.code not in MISLEADING
    assert re.search("BadDigest|Md5Mismatch", error.message)
    assert store.get("file") == b"old"


@on("s3")
@each_upload
def test_a_store_that_refuses_the_checksum_is_still_written(tf, store, root, proxy, kind, size):
    refusal = faults.error(501, "NotImplemented")
    rule = proxy.inject(refusal, kind, where=lambda request: "Content-MD5" in request.headers)
    tf.write(f"{root}/first", noise(size))
    refused = rule.hits
    tf.write(f"{root}/second", noise(size))
    assert_same(store.files(), {"first": noise(size), "second": noise(size)})
    assert rule.hits == refused > 0


@on("s3")
def test_a_bucket_with_object_lock_is_written(tf, store):
    name = f"{store.name}-locked"
    store.client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=True)
    retention = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    lock = {"ObjectLockEnabled": "Enabled", "Rule": retention}
    store.client.put_object_lock_configuration(Bucket=name, ObjectLockConfiguration=lock)
    tf.makedirs(f"s3://{name}/folder")
    for size in (0, 10, PART + 1):
        tf.write(f"s3://{name}/file", noise(size))
        assert_same(tf.read(f"s3://{name}/file"), noise(size))


@on("s3")
def test_a_lost_start_of_an_upload_spares_another_writers_upload(tf, store, root, proxy):
    theirs = store.client.create_multipart_upload(Bucket=store.name, Key="file")["UploadId"]
    proxy.inject(faults.lost_reply, "begin", times=1)
    tf.write(f"{root}/file", noise(MULTIPART))
    assert_same(store.get("file"), noise(MULTIPART))
    assert "UploadId" in store.client.list_parts(Bucket=store.name, Key="file", UploadId=theirs)


@on_every_scheme
@pytest.mark.parametrize("reader", ["read", "read_whole"])
@pytest.mark.parametrize(
    "sizes", [(200_000, 300_000), (300_000, 200_000)], ids=["grows", "shrinks"]
)
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_size_and_the_bytes_that_follow_belong_together(
    tf, store, root, proxy, reader, sizes, moment
):
    older, newer = b"A" * sizes[0], b"B" * sizes[1]

    def overwrite(exchange):
        if moment == "before":
            store.put("file", newer)
        with exchange.ask_server() as response:
            body = response.read()
        store.put("file", newer)
        exchange.answer(response.status, body, dict(response.getheaders()))

    for _ in each_request_broken(proxy, overwrite):
        store.put("file", older)
        result = outcome(getattr(tf, reader), f"{root}/file")
        if isinstance(result, TensorFlowError):
            assert result.code == "Aborted", result
        else:
            assert brief(result) in brief([older, newer])


@on_every_scheme
def test_a_file_that_is_replaced_between_its_size_and_its_bytes_is_not_cut(tf, store, root):
    store.put("file", b"A" * 200_000)
    file = tf.open(f"{root}/file", "rb")
    file.seek(0)
    size = file.size()
    store.put("file", b"B" * 300_000)
    result = outcome(file.read, size)
    assert result.code == "Aborted" if isinstance(result, Exception) else result == b"A" * size
