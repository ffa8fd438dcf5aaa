"""What a writer acknowledges is stored, and what fails publishes nothing."""

import os
from pathlib import Path

import pytest

from plugins.cloud.tests.support import MULTIPART, PART, each_fault, each_request_broken, on
from tests.rig import KIB, MIB, faults
from tests.rig.checks import MISLEADING, assert_same, brief, failure, noise, option, outcome
from tests.rig.processes import TensorFlowError

pytestmark = pytest.mark.portable

UPLOADS = ("put", "begin", "part", "complete")

small_and_large = pytest.mark.parametrize("size", [100, MULTIPART], ids=["small", "large"])


def test_files_on_each_side_of_a_part_boundary_are_stored(tf, store, root):
    files = {f"{size}": noise(size) for size in (0, 1, PART - 1, PART, PART + 1, 2 * PART)}
    for name, data in files.items():
        tf.write(f"{root}/{name}", data)
    assert store.keys() == sorted(files)
    assert_same(store.files(), files)


def test_a_shorter_file_replaces_a_longer_one(tf, store, root):
    for data in (noise(MULTIPART), b"short", b""):
        tf.write(f"{root}/file", data)
        assert_same(store.get("file"), data)


@each_fault("unavailable", "reset")
@small_and_large
def test_one_broken_request_is_retried(tf, store, root, proxy, fault, size):
    for attempt in each_request_broken(proxy, fault):
        data = noise(size, attempt)
        tf.write(f"{root}/file", data)
        assert_same(store.get("file"), data)


@small_and_large
def test_a_lost_reply_leaves_a_whole_file(tf, store, root, proxy, size):
    for attempt in each_request_broken(proxy, faults.lost_reply, *UPLOADS):
        store.put("file", b"old")
        data = noise(size, attempt)
        failed = outcome(tf.write, f"{root}/file", data)
        assert brief(store.get("file")) in brief([data, b"old"] if failed else [data])


@pytest.mark.parametrize("kind", ["part", "complete"])
@each_fault("unavailable", "forbidden")
def test_a_failed_upload_is_reported_and_keeps_the_old_file(tf, store, root, proxy, kind, fault):
    store.put("file", b"old")
    proxy.inject(fault, kind, after=1 if kind == "part" else 0)
    error = failure(tf.write, f"{root}/file", noise(MULTIPART))
    assert error.code not in MISLEADING
    assert f"{root}/file" in error.message
    assert_same(store.files(), {"file": b"old"})
    # Azure has no call that aborts: it discards uncommitted blocks by itself.
    assert store.scheme == "az" or not store.unfinished_uploads("file")


def test_a_writer_that_lost_a_part_never_succeeds_again(tf, store, root, proxy):
    rule = proxy.inject(faults.forbidden, "part", times=1, after=1)
    writer = tf.open(f"{root}/file", "wb")
    for _ in range(3):
        outcome(writer.write, noise(PART))
    assert isinstance(outcome(writer.flush), TensorFlowError)
    assert rule.hits
    assert isinstance(outcome(writer.close), TensorFlowError)
    writer.drop()
    assert store.keys() == []


@on("s3")
@each_fault("error_in_200", "empty_200")
def test_a_200_without_a_result_does_not_complete_an_upload(tf, store, root, proxy, fault):
    data = noise(MULTIPART)
    proxy.inject(fault, "complete", times=1)
    failed = outcome(tf.write, f"{root}/once", data)
    expected = {} if failed else {"once": data}
    assert_same(store.files(), expected)

    proxy.inject(fault, "complete")
    assert failure(tf.write, f"{root}/always", data).code not in MISLEADING
    assert_same(store.files(), expected)
    assert not store.unfinished_uploads("always")


@small_and_large
def test_a_writer_dropped_without_close_is_stored(tf, store, root, size):
    writer = tf.open(f"{root}/file", "wb")
    writer.write(noise(size))
    writer.drop()
    assert_same(store.files(), {"file": noise(size)})


def test_a_large_file_is_sent_while_it_is_written(tf, store, root, proxy):
    writer = tf.open(f"{root}/file", "wb")
    writer.write(noise(MULTIPART))
    proxy.wait_for("part")
    assert store.keys() == []
    assert store.scheme == "az" or store.unfinished_uploads("file") == 1
    writer.close()
    assert_same(store.get("file"), noise(MULTIPART))


def test_what_exceeds_the_memory_cap_spills_to_tmpdir(start, scheme, store, root, tmp_path):
    def spilled_files():
        targets = map(os.path.realpath, Path(f"/proc/{tf.pid}/fd").iterdir())
        return [target for target in targets if target.startswith(str(spill))]

    spill = tmp_path / "spill"
    tf = start(TMPDIR=str(spill), **option(scheme, upload_memory=MIB))
    assert str(spill) in failure(tf.write, f"{root}/file", noise(2 * MIB)).message
    assert store.keys() == []

    spill.mkdir()
    writer = tf.open(f"{root}/file", "wb")
    writer.write(noise(PART + 2 * MIB))
    assert spilled_files()
    writer.close()
    assert_same(store.get("file"), noise(PART + 2 * MIB))
    assert spilled_files() == list(spill.iterdir()) == []


def test_parts_travel_in_parallel(tf, root, proxy):
    proxy.latency = 0.3
    with proxy.watch() as traffic:
        tf.write(f"{root}/file", bytes(4 * PART))
    assert traffic.of("part").concurrency > 1
    assert traffic.uploaded < 4 * PART + 64 * KIB


def test_every_flush_is_readable_and_an_idle_one_sends_nothing(tf, store, root, proxy):
    writer = tf.open(f"{root}/events", "wb")
    written = b""
    for size in (10, KIB, PART - 2 * KIB, 3 * KIB, 10, PART, 1):
        writer.write(noise(size))
        written += noise(size)
        writer.flush()
        assert_same(store.get("events"), written)
        with proxy.watch() as traffic:
            writer.flush()
        assert traffic == []
    with proxy.watch() as traffic:
        writer.close()
    assert traffic == []
    assert store.scheme == "az" or not store.unfinished_uploads("events")


def test_flushes_of_a_large_file_send_only_what_is_new(tf, store, root, proxy):
    pieces = [noise(PART + MIB), *(noise(10 * KIB, seed) for seed in range(20))]
    writer = tf.open(f"{root}/events", "wb")
    with proxy.watch() as traffic:
        for piece in pieces:
            writer.write(piece)
            writer.flush()
        writer.close()
    assert_same(store.get("events"), b"".join(pieces))
    assert traffic.uploaded < 2 * sum(map(len, pieces))


@each_fault("unavailable", "lost_reply")
def test_a_broken_flush_neither_drops_nor_repeats_bytes(tf, store, root, proxy, fault):
    old = noise(PART + 1)
    for _ in each_request_broken(proxy, fault):
        store.put("file", old)
        failed = outcome(tf.write, f"{root}/file", b"new", "ab")
        allowed = [old + b"new", old] if failed else [old + b"new"]
        assert brief(store.get("file")) in brief(allowed)


@pytest.mark.parametrize("size", [None, 0, 100, MULTIPART])
def test_append_keeps_what_another_client_wrote(tf, store, root, size):
    expected = noise(size or 0)
    if size is not None:
        store.put("file", expected)
    for piece in (b"", b"second", noise(PART + 1), b"last"):
        writer = tf.open(f"{root}/file", "ab")
        writer.write(piece)
        expected += piece
        assert writer.tell() == len(expected)
        writer.close()
        assert_same(store.get("file"), expected)


@each_fault("unavailable", "forbidden")
def test_append_does_not_take_an_unreadable_file_for_an_empty_one(tf, store, root, proxy, fault):
    store.put("file", b"old")
    proxy.inject(fault, "get", "head", "list", "list parts")
    assert failure(tf.write, f"{root}/file", b"new", "ab").code not in MISLEADING
    assert store.get("file") == b"old"


def test_a_flush_does_not_build_on_another_clients_overwrite(tf, store, root):
    ours, theirs = noise(PART + 1), noise(PART + 1, seed=1)
    writer = tf.open(f"{root}/file", "wb")
    writer.write(ours)
    writer.flush()
    store.put("file", theirs)
    writer.write(b"more")
    failed = outcome(writer.close)
    assert_same(store.get("file"), theirs if failed else ours + b"more")


def test_many_open_writers_all_make_progress(tf, store, root):
    writers = {f"{number:02}": tf.open(f"{root}/{number:02}", "wb") for number in range(70)}
    for turn in (b"first", b"second"):
        for name, writer in writers.items():
            writer.write(name.encode() + turn)
    for writer in writers.values():
        writer.close()
    assert store.files() == {name: f"{name}first{name}second".encode() for name in writers}
