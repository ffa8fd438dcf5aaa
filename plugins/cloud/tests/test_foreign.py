"""Objects that other tools stored keep their attributes, and their directories are directories."""

import hashlib

import pytest
from azure.storage.blob import ContentSettings

from plugins.cloud.tests.support import MULTIPART, PART, at, on
from tests.rig import faults, servers
from tests.rig.checks import assert_same, failure, noise, option

each_size = pytest.mark.parametrize("size", [100, MULTIPART], ids=["small", "large"])
each_change = pytest.mark.parametrize("change", ["rename", "append", "flushes"])

HEADERS = {
    "ContentType": "text/csv",
    "CacheControl": "no-cache",
    "ContentDisposition": "inline",
    "ContentLanguage": "cy",
    "Metadata": {"origin": "spark 3"},
}


def apply(change, tf, root, data):
    """Change the file "file", and return its name and contents afterwards."""
    if change == "rename":
        tf.rename(f"{root}/file", f"{root}/renamed")
        return "renamed", data
    pieces = [b"more"] if change == "append" else [b"a", noise(PART), b"b"]
    writer = tf.open(f"{root}/file", "ab")
    for piece in pieces:
        writer.write(piece)
        writer.flush()
    writer.close()
    return "file", data + b"".join(pieces)


@on("s3")
@each_size
@each_change
@pytest.mark.parametrize("missing", [[], ["copy", "copy part"]], ids=["copied", "streamed"])
def test_an_object_keeps_its_attributes(start, store, root, proxy, size, change, missing):
    def attributes(key):
        head = store.client.head_object(Bucket=store.name, Key=key)
        tags = store.client.get_object_tagging(Bucket=store.name, Key=key)["TagSet"]
        return {name: head[name] for name in given if name in head}, tags

    given = {**HEADERS, "StorageClass": "REDUCED_REDUNDANCY"}
    given.update(ServerSideEncryption="aws:kms", SSEKMSKeyId=servers.KMS_KEY)
    data = noise(size)
    store.client.put_object(Bucket=store.name, Key="file", Body=data, Tagging="a=b%20c", **given)
    before = attributes("file")
    assert before[0].keys() == given.keys()
    if missing:
        proxy.inject(faults.error(501, "NotImplemented"), *missing)
    name, data = apply(change, start(**option("s3", copy_part_size=PART)), root, data)
    assert_same(store.files(), {name: data})
    assert attributes(name) == before


@at("r2", "google")
@each_size
@pytest.mark.parametrize("change", ["rename", "append"])
def test_attributes_are_kept_where_there_are_no_tags(start, store, root, size, change):
    store.client.put_object(Bucket=store.name, Key="file", Body=noise(size), **HEADERS)
    name, _ = apply(change, start(**option("s3", copy_part_size=PART)), root, noise(size))
    head = store.client.head_object(Bucket=store.name, Key=name)
    assert {name: head.get(name) for name in HEADERS} == HEADERS


@on("az")
@each_size
@each_change
def test_a_blob_keeps_its_attributes(tf, store, root, size, change):
    headers = {"content_type": "text/csv", "cache_control": "no-cache", "content_language": "cy"}
    data, metadata, tags = noise(size), {"origin": "spark 3"}, {"a": "b c"}
    settings = ContentSettings(**headers, content_md5=hashlib.md5(data).digest())
    store.client.upload_blob(
        "file", data, content_settings=settings, metadata=metadata, tags=tags
    ).set_standard_blob_tier("Cool")
    name, data = apply(change, tf, root, data)
    assert_same(store.files(), {name: data})
    blob = store.client.get_blob_client(name)
    after = blob.get_blob_properties()
    assert {name: after.content_settings[name] for name in headers} == headers
    assert (after.metadata, blob.get_blob_tags(), after.blob_tier) == (metadata, tags, "Cool")
    assert after.content_settings.content_md5 in (None, hashlib.md5(data).digest())


@on("az")
def test_a_blob_goes_with_its_snapshots(tf, store, root):
    for name in ("removed", "renamed", "tree/file"):
        store.client.upload_blob(name, b"data").create_snapshot()
    tf.remove(f"{root}/removed")
    tf.rename(f"{root}/renamed", f"{root}/kept")
    tf.rmtree(f"{root}/tree")
    assert [blob.name for blob in store.client.list_blobs(include=["snapshots"])] == ["kept"]


@on("s3")
def test_s3a_is_s3_with_the_same_settings(start, store, proxy):
    tf, root = start(**option("s3", retry_attempts=2)), f"s3a://{store.name}"
    tf.write(f"{root}/a/file", b"data")
    assert store.files() == {"a/file": b"data"}
    assert tf.glob(f"{root}/*/*") == [f"{root}/a/file"]
    assert tf.read(f"s3://{store.name}/a/file") == b"data"
    rule = proxy.inject(faults.unavailable, "get", "head")
    failure(tf.size, f"{root}/other")
    assert rule.hits == 2


@pytest.fixture
def marked(store):
    """Stores directories as Hadoop does on S3, and as Data Lake Storage does on Azure."""
    for name in ("run", "run/bare", "run/full", "run-2"):
        if store.scheme == "s3":
            store.put(f"{name}_$folder$", b"")
        else:
            store.client.upload_blob(name, b"", metadata={"hdi_isfolder": "true"})
    store.put_all({"run/full/file": b"data", "run/empty": b""})


def test_a_marked_directory_is_one_directory(tf, root, marked):
    for name in ("run", "run/bare", "run/full", "run-2"):
        assert tf.exists(f"{root}/{name}")
        assert tf.isdir(f"{root}/{name}")
    assert not tf.isdir(f"{root}/run/empty")
    assert sorted(tf.listdir(root)) == ["run", "run-2"]
    assert sorted(tf.listdir(f"{root}/run")) == ["bare", "empty", "full"]
    assert tf.listdir(f"{root}/run/bare") == []
    assert sorted(tf.glob(f"{root}/r*/*")) == [f"{root}/run/{n}" for n in ("bare", "empty", "full")]
    assert tf.glob(f"{root}/*/bare") == [f"{root}/run/bare"]
    assert tf.glob(f"{root}/*/*/*") == [f"{root}/run/full/file"]
    files = {folder: names for folder, _, names in tf.walk(f"{root}/run") if names}
    assert files == {f"{root}/run": ["empty"], f"{root}/run/full": ["file"]}


def test_a_marked_directory_is_not_a_file(tf, store, root, marked):
    before = store.keys()
    for name in ("run/bare", "run/full"):
        uri = f"{root}/{name}"
        assert failure(tf.read, uri).code == "FailedPrecondition"
        assert failure(tf.remove, uri).code == "FailedPrecondition"
        assert failure(tf.write, uri, b"data").code == "FailedPrecondition"
        assert failure(tf.write, uri, b"data", "ab").code == "FailedPrecondition"
        assert failure(tf.rename, f"{root}/run/empty", uri, True).code == "FailedPrecondition"
        tf.makedirs(uri)
        assert tf.isdir(uri)
    assert set(before) <= set(store.keys())


def test_markers_go_with_their_directory(tf, store, root, marked):
    tf.rename(f"{root}/run", f"{root}/moved")
    assert sorted(tf.listdir(root)) == ["moved", "run-2"]
    assert tf.isdir(f"{root}/moved/bare")
    assert tf.read(f"{root}/moved/full/file") == b"data"
    tf.rmtree(f"{root}/moved")
    assert tf.listdir(root) == ["run-2"]
    tf.rmtree(f"{root}/run-2")
    assert store.keys() == []
