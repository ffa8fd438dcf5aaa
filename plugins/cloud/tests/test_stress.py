"""Slow links, throttling, long outages and wasteful callers."""

import socket

import pytest

from plugins.cloud.tests.support import PART, on, on_every_scheme
from tests.rig import KIB, MIB, faults, processes
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.proxy import Link


def slow_down(proxy, rate):
    proxy.link = Link(rate)
    # What the client has sent then waits in its own socket, as it does behind a slow modem.
    proxy.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KIB)


@on("s3")
def test_bytes_that_drain_from_the_socket_are_progress(start, scheme, store, root, proxy):
    tf = start(**option(scheme, idle_timeout="3s", retry_attempts=1))
    data = noise(3 * PART)
    slow_down(proxy, 1.5 * MIB)
    tf.write(f"{root}/file", data)
    assert_same(store.get("file"), data)


@pytest.mark.full
@on("s3")
def test_many_writers_share_a_slow_uplink(start, monkeypatch, store, root, proxy):
    monkeypatch.setattr(processes, "HANG_SECONDS", 600)
    tf, data = start(S3_MULTI_PART_UPLOAD_CHUNK_SIZE=None), noise(6 * MIB)
    names = [f"{number}" for number in range(64)]
    slow_down(proxy, 4 * MIB)
    tf.write_side_by_side([f"{root}/{name}" for name in names], data)
    assert_same(store.files(), dict.fromkeys(names, data))
    assert proxy.requests.uploaded < 1.15 * len(names) * len(data)


@on_every_scheme
@pytest.mark.parametrize(("status", "code"), [(429, "TooManyRequests"), (503, "SlowDown")])
def test_retry_after_is_obeyed(tf, store, root, proxy, status, code):
    store.put("file", b"data")
    proxy.inject(faults.error(status, code, {"Retry-After": "1"}), times=1)
    assert tf.read(f"{root}/file") == b"data"
    refused, repeated = proxy.requests[:2]
    assert repeated.started - refused.started >= 1


@pytest.mark.full
@on("s3")
def test_retry_after_is_capped_at_a_minute(tf, store, root, proxy):
    store.put("file", b"data")
    proxy.inject(faults.error(503, "SlowDown", {"Retry-After": "86400"}), times=1)
    assert tf.read(f"{root}/file") == b"data"
    assert proxy.requests[1].started - proxy.requests[0].started >= 60


@on("s3")
def test_calls_fail_fast_while_the_server_is_known_to_be_down(tf, store, root, proxy):
    def attempts():
        with proxy.watch() as traffic:
            assert failure(tf.size, f"{root}/file").code == "Unavailable"
        return len(traffic.of("get", "head"))

    store.put("file", b"data")
    proxy.inject(faults.reset)
    # A short outage proves nothing.
    assert (attempts(), attempts()) == (5, 5)
    proxy.latency = 2.1
    assert attempts() == 5
    proxy.latency = 0
    # A probe gets a second try, as its first connection may date from the outage.
    assert attempts() == 2

    proxy.heal()
    assert tf.read(f"{root}/file") == b"data"
    proxy.inject(faults.reset)
    assert attempts() == 5


@pytest.mark.parametrize(
    ("copies_fail", "deletes_fail", "advice"),
    [
        (True, False, "source is whole"),
        (True, True, "rename again"),
        (False, True, "delete that"),
    ],
)
def test_a_broken_directory_rename_says_what_is_left_and_how_to_finish(
    tf, store, root, proxy, copies_fail, deletes_fail, advice
):
    names = [f"{number}" for number in range(5)]
    store.put_all({f"run/{name}": name.encode() for name in names})
    if copies_fail:
        proxy.inject(faults.unavailable, "copy", after=2)
    if deletes_fail:
        proxy.inject(faults.unavailable, "delete", "batch")
    error = failure(tf.rename, f"{root}/run", f"{root}/moved")
    assert error.code == "Unavailable"
    assert advice in error.message

    proxy.heal()
    if copies_fail:
        if deletes_fail:
            tf.rmtree(f"{root}/moved")
        tf.rename(f"{root}/run", f"{root}/moved")
    else:
        tf.rmtree(f"{root}/run")
    assert store.files() == {f"moved/{name}": name.encode() for name in names}


def test_flush_interval_bounds_uploads_and_close_is_exact(start, scheme, store, root, proxy):
    writer = start(**option(scheme, flush_interval="1h")).open(f"{root}/log", "wb")
    lines = [noise(500, seed) for seed in range(200)]
    for line in lines:
        writer.write(line)
        writer.flush()
    writer.close()
    assert_same(store.get("log"), b"".join(lines))
    assert proxy.requests.uploaded < 2 * sum(map(len, lines))


def test_flush_interval_leaves_sync_exact(start, scheme, store, root):
    summaries = start(**option(scheme, flush_interval="1h")).summaries(f"{root}/logs")
    for tag in ("first-tag", "second-tag"):
        summaries.add(tag)
        (events,) = store.files().values()
        assert tag.encode() in events


@pytest.mark.parametrize(
    ("scheme", "name"),
    [
        ("http", "read_ahead_memory"),
        ("s3", "read_ahead_memory"),
        ("s3", "read_ahead_chunk_size"),
        ("az", "upload_memory"),
    ],
)
def test_a_size_that_lacks_its_unit_is_refused_with_a_hint(start, scheme, root, proxy, name):
    error = failure(start(**option(scheme, **{name: 128})).exists, f"{root}/file")
    assert error.code == "InvalidArgument"
    assert name in error.message.lower()
    assert "MiB" in error.message
    assert proxy.requests == []
