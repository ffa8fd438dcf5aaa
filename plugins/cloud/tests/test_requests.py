"""How many requests common jobs take. Unlike times, these counts are the same on every machine."""

import string

import pytest

from plugins.cloud.tests.support import on, on_every_scheme
from tests.rig import KIB, MIB
from tests.rig.checks import assert_same, noise

pytestmark = pytest.mark.portable


@on_every_scheme
def test_a_small_file_is_one_request(tf, store, root, proxy):
    store.put("file", noise(16 * KIB))
    assert_same(tf.read(f"{root}/file"), noise(16 * KIB))
    assert len(proxy.requests) == 1, proxy.requests


def test_a_private_pool_reads_small_files_side_by_side(tf, store, root, proxy):
    files = {f"{index}": noise(KIB + index) for index in range(32)}
    store.put_all(files)
    proxy.latency = 0.3
    assert tf.read_on_threads([f"{root}/{name}" for name in files], 16) == list(files.values())
    assert proxy.requests.concurrency >= 8


def test_writing_a_small_file_is_one_upload(tf, root, proxy):
    tf.write(f"{root}/file", b"data")
    assert proxy.requests.kinds["put"] == 1
    assert len(proxy.requests) <= 2, proxy.requests


@on_every_scheme
@pytest.mark.parametrize("reader", ["read", "read_in_pieces"])
def test_a_large_file_is_fetched_once_in_parallel_ranges(tf, store, root, proxy, reader):
    data = noise(32 * MIB)
    store.put("file", data)
    proxy.latency = 0.1
    assert_same(getattr(tf, reader)(f"{root}/file"), data)
    assert len(proxy.requests) <= 40, proxy.requests
    assert proxy.requests.downloaded < len(data) + MIB
    assert proxy.requests.concurrency >= 4


@on_every_scheme
def test_a_small_read_of_a_large_file_stays_small(tf, store, root, proxy):
    store.put("file", bytes(32 * MIB))
    assert tf.read_at(f"{root}/file", 20 * MIB, 10) == bytes(10)
    assert proxy.requests.downloaded < 4 * MIB, proxy.requests


def test_glob_takes_no_request_for_each_entry(tf, store, root, proxy):
    keys = [f"data/{folder:02}/{file}.rec" for folder in range(20) for file in range(3)]
    store.put_all(dict.fromkeys([*keys, "data/00/notes.txt", "data/top.rec"], b""))
    assert sorted(tf.glob(f"{root}/data/*/*.rec")) == [f"{root}/{key}" for key in keys]
    assert len(proxy.requests) <= 3, proxy.requests


def test_glob_asks_only_for_the_patterns_prefix(tf, store, root, proxy):
    store.put_all(dict.fromkeys(["data/train-0", "data/train-1", "data/test-0"], b""))
    assert len(tf.glob(f"{root}/data/train-*")) == 2
    assert [request.query.get("prefix") for request in proxy.requests] == ["data/train-"]


@on("s3")
def test_a_tree_of_several_pages_is_skipped_listed_and_deleted_in_bulk(tf, store, root, proxy):
    big = [f"tree/big/deep/{number:04}" for number in range(2001)]
    wanted = [f"tree/{letter}/x.rec" for letter in string.ascii_lowercase]
    store.put_all(dict.fromkeys([*big, *wanted, "tree/top.rec", "tree-2"], b""))

    for pattern, matches in {"*.rec": ["tree/top.rec"], "*/*.rec": wanted}.items():
        with proxy.watch() as traffic:
            assert tf.glob(f"{root}/tree/{pattern}") == [f"{root}/{key}" for key in matches]
        # A page of the tree may go by before the plugin can know how large it is.
        assert sum(request.downloaded > 20 * KIB for request in traffic) <= 1, traffic
        assert len(traffic) <= len(matches) + 4, traffic

    with proxy.watch() as traffic:
        assert len(tf.listdir(f"{root}/tree/big/deep")) == len(big)
    assert len(traffic) <= 6, traffic

    with proxy.watch() as traffic:
        tf.rmtree(f"{root}/tree")
    assert store.keys() == ["tree-2"]
    assert traffic.kinds["batch"] >= 3
    assert len(traffic) <= 20, traffic


@on("az")
def test_a_tree_is_deleted_with_at_most_one_request_for_each_blob(tf, store, root, proxy):
    store.put_all({f"tree/{number % 10}/{number}": b"" for number in range(60)})
    tf.rmtree(f"{root}/tree")
    assert store.keys() == []
    assert len(proxy.requests) <= 60 + 5, proxy.requests.kinds


def test_loading_a_dataset_takes_no_request_for_each_element(tf, root, proxy):
    tf.save_dataset(f"{root}/dataset", 200)
    with proxy.watch() as traffic:
        assert tf.load_dataset(f"{root}/dataset") == list(range(200))
    assert len(traffic) <= 30, traffic


def test_restoring_a_checkpoint_takes_no_request_for_each_variable(tf, root, proxy):
    values = [[float(number)] * 1000 for number in range(100)]
    tf.save_checkpoint(f"{root}/model", values)
    with proxy.watch() as traffic:
        assert sorted(tf.restore_checkpoint(f"{root}/model")) == values
    assert len(traffic) <= 30, traffic
