"""Flushes, leases, forks, and the number of calls that the NameNode gets."""

import concurrent.futures
import itertools
import math

import pytest

from plugins.hdfs.tests.cluster import BLOCK, PAGE
from tests.rig.checks import assert_same, failure, noise, outcome


@pytest.mark.parametrize("sizes", [(1, 511, 512, 0, 700), (BLOCK, 1, BLOCK - 1, 2 * BLOCK + 3, 5)])
def test_flushed_bytes_are_readable_by_another_process(tf, start, root, sizes):
    other, writer, written = start(), tf.open(f"{root}/file", "wb"), b""
    for size in sizes:
        written += noise(size)
        writer.write(noise(size))
        writer.flush()
        assert_same(other.read(f"{root}/file"), written)
    writer.close()


def test_a_file_that_hadoops_client_has_open_is_read_to_its_real_end(tf, peer, root):
    file, written = f"{root}/file", b""
    writer = peer.open(file, "wb")
    for size in (5, 700, BLOCK, 1):
        written += noise(size)
        writer.write(noise(size))
        writer.flush()
        assert tf.size(file) == len(written)
        for read in (tf.read, tf.read_whole, tf.read_in_pieces):
            assert_same(read(file), written)
    writer.close()


def test_a_follower_sees_each_record_that_hadoops_client_flushes(tf, peer, root, tmp_path):
    tf.write_records(str(tmp_path / "one"), [b"record"])
    writer = peer.open(f"{root}/events", "wb")
    follower = tf.follow(f"{root}/events")
    for _ in range(3):
        assert follower.new_records() == []
        writer.write((tmp_path / "one").read_bytes())
        writer.flush()
        assert follower.new_records() == [b"record"]
    writer.close()


@pytest.mark.full
def test_a_checkpoint_file_that_keeps_being_replaced_is_read_whole(tf, start, root):
    file, trainer = f"{root}/checkpoint", start()
    versions = [b"ckpt-1\n" * lines + b"end" for lines in (1, 2, 3)]
    tf.write(file, versions[0])

    def read_often():
        return [outcome(tf.read_whole, file) for _ in range(1000)]

    with concurrent.futures.ThreadPoolExecutor() as threads:
        reading, turns = threads.submit(read_often), itertools.cycle(versions)
        while not reading.done():
            trainer.write(f"{file}.tmp", next(turns))
            trainer.rename(f"{file}.tmp", file, True)
    results = reading.result()
    assert {it for it in results if isinstance(it, bytes)} == set(versions)
    assert {it.code for it in results if not isinstance(it, bytes)} <= {"Aborted"}


@pytest.mark.parametrize("change", ["replace", "remove"])
def test_a_writer_notices_a_change_after_its_flush(tf, start, root, change):
    file, other = f"{root}/file", start()
    writer = tf.open(file, "wb")
    writer.write(b"ours")
    writer.flush()
    if change == "remove":
        other.remove(file)
    else:
        other.write(file, b"them")
    writer.write(b"more")
    assert failure(writer.flush).code == "Aborted"
    left = [other.read(f"{root}/{name}") for name in other.listdir(root)]
    assert left == {"replace": [b"them"], "remove": []}[change]


def test_a_writer_follows_its_file_through_a_rename(tf, root):
    writer = tf.open(f"{root}/file", "wb")
    writer.write(b"ours")
    writer.flush()
    tf.rename(f"{root}/file", f"{root}/moved")
    writer.write(noise(BLOCK))
    writer.close()
    assert_same(tf.read(f"{root}/moved"), b"ours" + noise(BLOCK))


@pytest.mark.parametrize("size", [0, 5, 512, BLOCK - 1, BLOCK])
def test_an_append_starts_anywhere(tf, peer, root, size):
    file, written = f"{root}/file", noise(size)
    tf.write(file, written)
    tf.write(file, b"", "ab")
    writer = tf.open(file, "ab")
    for more in map(noise, (3, 3, 1000)):
        writer.write(more)
        writer.flush()
        written += more
        assert_same(peer.read(file), written)
    writer.close()
    assert_same(tf.read(file), written)


def test_a_writer_whose_file_is_replaced_fails_and_spares_the_new_one(tf, start, root):
    file = f"{root}/file"
    old, new = tf.open(file, "wb"), start().open(file, "wb")
    old.write(noise(2 * BLOCK))
    new.write(b"new")
    assert failure(old.close).code == "Aborted"
    new.close()
    assert tf.read(file) == b"new"


def test_a_parent_is_made_unless_that_is_turned_off(tf, start, root):
    strict = start(TF_PLUGIN_HDFS_CREATE_PARENTS="0")
    assert failure(strict.write, f"{root}/a/b/file", b"data").code == "NotFound"
    tf.write(f"{root}/a/b/file", b"data")
    assert tf.read(f"{root}/a/b/file") == b"data"


def test_a_child_never_gets_its_parents_bytes_nor_the_reverse(start, root):
    parent = start(TF_PLUGIN_HDFS_IDLE_TIMEOUT="10")
    files = {f"{root}/{seed}": noise(2 * BLOCK, seed) for seed in range(2)}
    for file, data in files.items():
        parent.write(file, data)
        # Leaves connections to the DataNodes in the pool.
        parent.read(file)

    def keep_reading(process, file):
        for _ in range(10):
            assert_same(process.read(file), files[file])

    child = parent.fork()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        list(threads.map(keep_reading, (parent, child), files))
    child.kill()


def pages(entries):
    return math.ceil(entries / PAGE)


@pytest.mark.parametrize(
    ("folders", "files"), [(2, PAGE + 1), pytest.param(50, 40, marks=pytest.mark.full)]
)
def test_glob_and_rmtree_make_no_call_for_each_file(tf, cluster, root, folders, files):
    names = [f"{root}/{folder}/{file}.rec" for folder in range(folders) for file in range(files)]
    for folder in range(folders):
        tf.mkdir(f"{root}/{folder}")
    for name in names:
        tf.write(name, b"")

    with cluster.count_calls() as calls:
        assert sorted(tf.glob(f"{root}/*/*.rec")) == sorted(names)
    assert calls == {"listStatus": folders * pages(files) + pages(folders)}
    with cluster.count_calls() as calls:
        tf.rmtree(root)
    assert calls == {"getfileinfo": 1, "delete": 1}
    assert not tf.exists(root)


def test_block_locations_are_fetched_once_for_an_open_file(tf, cluster, root):
    tf.write(f"{root}/file", noise(12 * BLOCK))
    with cluster.count_calls() as calls:
        assert_same(tf.read_in_pieces(f"{root}/file"), noise(12 * BLOCK))
    assert calls["open"] == 1
