"""What the first release stored opens whole, and its options keep their meaning.

These tests pass on that release too: give its library to `--library`. The variables that it took
over from tensorflow-io are in the tests of settings, credentials and TLS.
"""

import os
import time

import pytest

from plugins.cloud.tests.support import PART, on, on_every_scheme
from tests.rig import KIB, MIB, faults
from tests.rig.checks import assert_same, failure, noise, option

# Every option of the release, with its default.
READING = {
    "connect_timeout": "10s",
    "idle_timeout": "20s",
    "retry_attempts": 10,
    "retry_initial_delay": "200ms",
    "retry_max_delay": "10s",
    "preview_size": "64KiB",
    "read_ahead_min_fetch": "64KiB",
    "read_ahead_chunk_size": "4MiB",
    "read_ahead_concurrency": 16,
    "read_ahead_memory": "128MiB",
    "stat_cache_max_age": 0,
    "stat_cache_max_entries": 4096,
    "continuity_sample_size": "1KiB",
}
WRITING = {**READING, "part_size": "8MiB", "concurrency": 16, "upload_memory": "96MiB"}
OPTIONS = {
    "http": READING,
    "az": WRITING,
    "s3": {**WRITING, "copy_part_size": "64MiB", "addressing": "auto", "anonymous": 0},
}


def store_in_parts(store, key, parts):
    """Store a file as the release did after flushes: in parts of any size."""
    if store.scheme == "az":
        blob = store.client.get_blob_client(key)
        # Its block IDs had 16 bytes.
        names = [os.urandom(8).hex() for _ in parts]
        for name, part in zip(names, parts):
            blob.stage_block(name, part)
        blob.commit_block_list(names)
        return
    upload = {"Bucket": store.name, "Key": key}
    upload["UploadId"] = store.client.create_multipart_upload(**upload)["UploadId"]
    sent = [
        {
            "PartNumber": n,
            "ETag": store.client.upload_part(**upload, PartNumber=n, Body=part)["ETag"],
        }
        for n, part in enumerate(parts, 1)
    ]
    store.client.complete_multipart_upload(**upload, MultipartUpload={"Parts": sent})


def test_what_the_release_stored_opens_grows_and_moves(tf, store, root):
    parts = [noise(PART + 3), noise(PART + MIB), b"tail"]
    files = {"empty": b"", "a b+c%20\u00e9": b"odd", "implied/file": b"data", "x_$folder$": b"data"}
    store.put_all({"run/": b"", "run/bare/": b"", **{f"run/{n}": d for n, d in files.items()}})
    store_in_parts(store, "run/events", parts)
    files["events"] = b"".join(parts)

    names = {"bare", *(name.partition("/")[0] for name in files)}
    assert sorted(tf.listdir(f"{root}/run")) == sorted(names)
    assert tf.listdir(f"{root}/run/bare") == []
    for name, data in files.items():
        assert_same(tf.read(f"{root}/run/{name}"), data)
        tf.write(f"{root}/run/{name}", b"more", "ab")
    tf.rename(f"{root}/run", f"{root}/moved")
    assert_same(store.files(), {f"moved/{name}": data + b"more" for name, data in files.items()})
    assert "moved/bare/" in store.keys()  # noqa: SIM118


@on_every_scheme
def test_every_option_is_still_taken(start, scheme, store, root):
    store.put("file", b"data")
    tf = start(**option(scheme, **OPTIONS[scheme]))
    assert tf.read(f"{root}/file") == b"data"
    assert tf.output() == ""


@pytest.fixture
def reading(start, scheme, store, root, proxy):
    """Reads a file through with some options, and returns the requests."""

    def reading(**options):
        data = noise(6 * MIB)
        store.put("file", data)
        proxy.latency = 0.05
        with proxy.watch() as traffic:
            assert_same(start(**option(scheme, **options)).read_in_pieces(f"{root}/file"), data)
        return traffic

    return reading


@on_every_scheme
def test_read_ahead_chunk_size_is_the_most_that_a_request_fetches(reading):
    traffic = reading(read_ahead_chunk_size="256KiB")
    assert max(request.downloaded for request in traffic) == 256 * KIB


@on("s3")
def test_read_ahead_concurrency_of_one_makes_requests_take_turns(reading):
    assert reading(read_ahead_concurrency=1).concurrency == 1


@on("s3")
def test_read_ahead_memory_of_zero_fetches_only_what_is_read(reading):
    assert max(request.downloaded for request in reading(read_ahead_memory=0)) <= MIB


@on("s3")
def test_read_ahead_min_fetch_is_the_least_that_a_first_read_fetches(start, store, root, proxy):
    store.put("file", noise(6 * MIB))
    start(**option("s3", read_ahead_min_fetch="2MiB")).read_at(f"{root}/file", 0, 1)
    assert proxy.requests.downloaded >= 2 * MIB


@on_every_scheme
@pytest.mark.parametrize("size", [1, MIB])
def test_preview_size_is_what_an_open_fetches(start, scheme, store, root, proxy, size):
    store.put("file", noise(2 * MIB))
    start(**option(scheme, preview_size=size)).read_at(f"{root}/file", 0, 1)
    assert proxy.requests[0].downloaded == size


@on_every_scheme
def test_the_stat_cache_is_off_until_it_has_an_age_and_room(start, scheme, store, root):
    for options, is_on in (
        ({}, False),
        ({"stat_cache_max_age": "1h"}, True),
        ({"stat_cache_max_age": "1h", "stat_cache_max_entries": 0}, False),
    ):
        tf = start(**option(scheme, **options))
        store.put("file", b"old")
        assert tf.size(f"{root}/file") == 3
        store.put("file", b"newer")
        time.sleep(0.01)
        assert tf.size(f"{root}/file") == (3 if is_on else 5), options


@on("s3")
def test_continuity_sample_size_of_zero_lets_a_reader_run_into_a_replacement(start, store, root):
    older, newer = noise(MIB), noise(2 * MIB)
    for options, is_checked in (({}, True), ({"continuity_sample_size": 0}, False)):
        store.put("file", older)
        file = start(**option("s3", **options)).open(f"{root}/file", "rb")
        assert_same(file.read(MIB), older)
        store.put("file", newer)
        time.sleep(0.01)
        if is_checked:
            assert failure(file.read, MIB).code == "Aborted"
        else:
            assert_same(file.read(MIB), newer[MIB:])


@on_every_scheme
def test_retry_delays(start, scheme, root, proxy):
    proxy.inject(faults.unavailable, "get", "head")
    # Uncapped, the first pause would count as a hang. Jitter may halve a pause.
    delays = option(scheme, retry_attempts=2, retry_initial_delay="1h", retry_max_delay="400ms")
    failure(start(**delays).size, f"{root}/file")
    first, second = proxy.requests.of("get", "head")
    assert second.started - first.started >= 0.2


def test_part_size_and_concurrency(start, scheme, root, proxy):
    tf = start(**option(scheme, part_size="6MiB", concurrency=2))
    proxy.latency = 0.3
    tf.write(f"{root}/file", bytes(19 * MIB))
    parts = proxy.requests.of("part")
    assert sorted(part.uploaded // MIB for part in parts) == [1, 6, 6, 6]
    assert parts.concurrency <= 2


@on("s3")
def test_copy_part_size_is_the_largest_object_that_is_copied_whole(start, store, root, proxy):
    tf = start(**option("s3", copy_part_size="6MiB"))
    for size, kind in ((6 * MIB, "copy"), (12 * MIB, "copy part")):
        store.put("file", bytes(size))
        with proxy.watch() as traffic:
            tf.copy(f"{root}/file", f"{root}/copy", True)
        assert set(traffic.of("copy", "copy part").kinds) == {kind}


@on("s3")
def test_anonymous_signs_nothing(start, store, root, proxy):
    store.put("file", b"data")
    store.make_public()
    assert start(**option("s3", anonymous=1)).read(f"{root}/file") == b"data"
    assert not any("Authorization" in request.headers for request in proxy.requests)
