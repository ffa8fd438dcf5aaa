"""The defaults work under each vendor's rules, and where a store lacks an operation."""

import gzip

import pytest

from plugins.cloud.tests.support import MULTIPART, PART, VENDORS, at, on, patient
from tests.rig import KIB, MIB, faults
from tests.rig.checks import assert_same, failure, noise, option, outcome


@pytest.fixture
def tf(start):
    """Has no setting but an endpoint and a key."""
    return start(**patient("s3"), S3_MULTI_PART_UPLOAD_CHUNK_SIZE=None)


@at(*VENDORS)
def test_a_checkpoint_is_saved_replaced_and_restored(tf, root):
    for value in (1.0, 2.0):
        tf.save_checkpoint(f"{root}/model", [[value]])
        assert tf.restore_checkpoint(f"{root}/model") == [[value]]


@at(*VENDORS)
def test_a_tree_is_made_listed_renamed_and_deleted(tf, store, root):
    files = {"a b+c": b"odd", "deep/er": b"deep", "empty": b""}
    tf.makedirs(f"{root}/run/bare")
    for name, data in files.items():
        tf.write(f"{root}/run/{name}", data)
    tf.rename(f"{root}/run", f"{root}/moved")
    assert store.files() == {f"moved/{name}": data for name, data in files.items()}
    assert sorted(tf.listdir(f"{root}/moved")) == ["a b+c", "bare", "deep", "empty"]
    assert tf.glob(f"{root}/*/*/er") == [f"{root}/moved/deep/er"]
    tf.rmtree(f"{root}/moved")
    assert store.keys() == []
    assert tf.listdir(root) == []


@at("seaweed")
@pytest.mark.parametrize("size", [1, 9 * MIB])
def test_bytes_that_the_server_drops_are_an_error(tf, store, root, size):
    store.put("source", noise(size))
    assert "backslash" in failure(tf.write, f"{root}/a\\", noise(size)).message
    assert "backslash" in failure(tf.rename, f"{root}/source", f"{root}/b\\").message
    assert_same(store.get("source"), noise(size))


@at(*VENDORS)
def test_flushes_of_uneven_sizes_are_each_readable(tf, store, root):
    writer, written = tf.open(f"{root}/events", "wb"), b""
    for size in (10, 9 * MIB + 1, 17, 8 * MIB):
        writer.write(noise(size))
        written += noise(size)
        writer.flush()
        assert_same(store.get("events"), written)
    writer.close()
    assert_same(tf.read(f"{root}/events"), written)


@at(*VENDORS)
@pytest.mark.parametrize(("old", "new"), [(6 * MIB + 1, 20 * MIB), (PART, 1), (16 * MIB, 1)])
def test_append(tf, store, root, old, new):
    store.put("file", noise(old))
    tf.write(f"{root}/file", noise(new), "ab")
    assert_same(store.get("file"), noise(old) + noise(new))


@at(*VENDORS)
@pytest.mark.parametrize(
    ("size", "settings"),
    [
        pytest.param(3 * PART + 1, option("s3", copy_part_size=PART), id="small parts"),
        pytest.param(150 * MIB + 1, {}, id="defaults", marks=pytest.mark.full),
    ],
)
def test_copy_and_rename_in_parts_stay_on_the_server(start, store, root, proxy, size, settings):
    tf, data = start(**patient("s3"), **settings), noise(size)
    store.put("source", data)
    tf.copy(f"{root}/source", f"{root}/copy")
    tf.rename(f"{root}/source", f"{root}/renamed")
    assert_same(store.files(), {"copy": data, "renamed": data})
    assert proxy.requests.uploaded + proxy.requests.downloaded < MIB
    assert not store.unfinished_uploads("copy") + store.unfinished_uploads("renamed")


@at("r2")
def test_a_copy_that_cannot_be_conditional_still_has_one_version(start, store, root, proxy):
    tf = start(**option("s3", copy_part_size=PART, concurrency=1))
    older, newer = noise(MULTIPART), noise(MULTIPART, seed=1)
    store.put("source", older)
    overwrite = faults.preceded_by(lambda: store.put("source", newer))
    rule = proxy.inject(overwrite, "copy part", where=lambda r: r.query["partNumber"] == "2")
    failed = outcome(tf.copy, f"{root}/source", f"{root}/copy")
    assert rule.hits
    assert store.keys() == ["source"] if failed else store.get("copy") in (older, newer)


@at("amazon", "google")
def test_an_object_marked_as_zipped_reads_as_it_is_stored(tf, store, root):
    zipped = gzip.compress(noise(MIB), compresslevel=1)
    store.client.put_object(Bucket=store.name, Key="file", Body=zipped, ContentEncoding="gzip")
    assert tf.size(f"{root}/file") == len(zipped)
    assert_same(tf.read(f"{root}/file"), zipped)
    assert tf.read_at(f"{root}/file", 500 * KIB, 10) == zipped[500 * KIB :][:10]


@at("google")
def test_without_bulk_delete_keys_go_singly_and_in_parallel(tf, store, root, proxy):
    store.put_all({f"{tree}/{number}": b"" for tree in "ab" for number in range(20)})
    proxy.latency = 0.1
    for tree in "ab":
        tf.rmtree(f"{root}/{tree}")
    assert store.keys() == []
    assert proxy.requests.of("delete").concurrency > 1
    assert proxy.requests.kinds["batch"] == 1


@on("s3")
@pytest.mark.parametrize("missing", [["copy part"], ["copy part", "copy"]], ids=" and ".join)
def test_rename_and_append_do_without_a_copy_on_the_server(start, store, root, proxy, missing):
    tf, data = start(**option("s3", copy_part_size=PART)), noise(MULTIPART)
    store.put("source", data)
    proxy.inject(faults.error(501, "NotImplemented"), *missing)
    tf.rename(f"{root}/source", f"{root}/target")
    tf.write(f"{root}/target", b"more", "ab")
    assert_same(store.files(), {"target": data + b"more"})
    assert not store.unfinished_uploads("target")
