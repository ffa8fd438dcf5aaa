"""What newer and busier NameNodes answer, played by a relay in front of the real one."""

import itertools
from collections import Counter

import pytest

from plugins.hdfs.tests.cluster import BLOCK
from plugins.hdfs.tests.relay import JavaError, Relay, decode, encode
from tests.rig.checks import assert_same, failure, noise, outcome

RETRIABLE = "org.apache.hadoop.ipc.RetriableException"
NOT_REPLICATED = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"
WRITERS_CALLS = {"create", "append", "addBlock", "fsync", "complete", "updatePipeline"}


@pytest.fixture
def relay(cluster, stack):
    return lambda rule: stack.enter_context(Relay(cluster.addresses[0], rule))


def write_flush_and_append(tf, file, mode="wb"):
    data = noise(2 * BLOCK + 5)
    writer = tf.open(file, mode)
    writer.write(data)
    writer.flush()
    assert_same(tf.read(file), data)
    writer.close()
    tf.write(file, b"more", "ab")
    assert_same(tf.read(file), data + b"more")


def test_every_call_is_repeated_when_the_namenode_asks_for_that(tf, relay, path):
    calls = Counter()

    def refuse_each_first(call):
        calls[call.method] += 1
        if calls[call.method] == 1:
            raise JavaError(NOT_REPLICATED if call.method == "addBlock" else RETRIABLE, "later")
        return call.forward()

    write_flush_and_append(tf, f"{relay(refuse_each_first).url}{path}/file")
    assert calls.keys() >= WRITERS_CALLS


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_a_writer_survives_the_loss_of_replies(start, relay, path, mode):
    left = set(WRITERS_CALLS)

    def lose_each_first(call):
        reply = call.forward()
        if call.method in left:
            left.remove(call.method)
            raise ConnectionResetError
        return reply

    tf = start(TF_PLUGIN_HDFS_RETRY_ATTEMPTS="12")
    write_flush_and_append(tf, f"{relay(lose_each_first).url}{path}/file", mode)
    assert not left


def test_an_observer_that_is_behind_is_never_believed(start, cluster, configure, relay, path):
    refused = []

    def observe(call):
        if call.method == "getHAServiceState":
            return {1: [3]}
        if 8 in call.header and call.method == "getFileInfo":
            return {}
        # As Hadoop 3's Observer treats a write, and any call that has no state id.
        refused.append(call.method)
        raise JavaError("org.apache.hadoop.ipc.StandbyException", "it is an Observer")

    properties = {
        "dfs.ha.namenodes.ns": "observer,active",
        "dfs.namenode.rpc-address.ns.observer": relay(observe).address,
        "dfs.namenode.rpc-address.ns.active": cluster.addresses[0],
        "dfs.client.failover.proxy.provider.ns": (
            "org.apache.hadoop.hdfs.server.namenode.ha.ObserverReadProxyProvider"
        ),
    }
    tf = start(HADOOP_CONF_DIR=configure(properties))
    tf.write(f"hdfs://ns{path}/file", b"one")
    tf.write(f"hdfs://ns{path}/file", b"two", "ab")
    assert tf.read(f"hdfs://ns{path}/file") == b"onetwo"
    assert refused


def test_an_erasure_coded_directory_takes_summaries_and_appends(tf, relay, path):
    striped = set()

    def stripe_unless_told_not_to(call):
        if call.method == "create" and not call.request[4][0] & 0x80:
            striped.add(call.request[1][0])
        if call.method == "append" and call.request[1][0] in striped:
            raise JavaError("java.lang.UnsupportedOperationException", "Append on EC file")
        return call.forward()

    root = relay(stripe_unless_told_not_to).url + path
    summaries = tf.summaries(root)
    summaries.add("first")
    summaries.add("second")
    (events,) = tf.glob(f"{root}/events*")
    assert len(tf.read_records(events)) == 3
    write_flush_and_append(tf, f"{root}/file")


def test_an_erasure_coded_file_is_read(tf, relay, root, path):
    """A file within one cell is one block of its group, with the bytes as they are."""
    data, calls = noise(1000), Counter()

    def call_it_striped(call):
        calls[call.method] += 1
        reply = call.forward()
        if call.method == "getBlockLocations":
            locations = decode(reply[1][0])
            block = decode(locations[2][0])
            block |= {9: [b"\0"], 10: block[5]}
            reply[1] = [encode(locations | {2: [encode(block)], 7: [encode({4: [1]})]})]
        return reply

    tf.write(f"{root}/file", data)
    assert_same(tf.read(f"{relay(call_it_striped).url}{path}/file"), data)
    # The second is hdfs-native's.
    assert calls["getBlockLocations"] == 2


def test_an_erasure_coded_file_is_not_appended_to(tf, relay, root, path):
    def call_it_striped(call):
        assert call.method != "append"
        reply = call.forward()
        if call.method == "getFileInfo":
            reply[1] = [encode(decode(reply[1][0]) | {17: [encode({4: [1]})]})]
        return reply

    tf.write(f"{root}/file", b"old")
    error = failure(tf.write, f"{relay(call_it_striped).url}{path}/file", b"new", "ab")
    assert error.code == "FailedPrecondition"
    assert "erasure-coded" in error.message


@pytest.mark.parametrize("read", ["read_whole", "read", "read_in_pieces"])
@pytest.mark.parametrize("new", [b"ckpt-10, and more", b"other"], ids=["longer", "shorter"])
def test_a_checkpoint_file_that_is_replaced_amid_a_read(tf, start, relay, root, path, read, new):
    """Another process replaces it after the reader's first call, then its second, and so on."""
    old, trainer, calls = b"ckpt-9, end", start(), []

    def replace_after_one_call(call):
        reply = call.forward()
        calls.append(call.method)
        if len(calls) == turn:
            trainer.rename(f"{root}/next", f"{root}/checkpoint", True)
        return reply

    file, results = f"{relay(replace_after_one_call).url}{path}/checkpoint", set()
    for turn in itertools.count(1):
        trainer.write(f"{root}/checkpoint", old)
        trainer.write(f"{root}/next", new)
        calls.clear()
        result = outcome(getattr(tf, read), file)
        results.add(getattr(result, "code", result))
        if len(calls) < turn:
            break
    assert results - {"Aborted"} == {old, new}


def test_a_length_holds_all_flushed_bytes_of_a_file_just_closed(tf, peer, relay, root, path):
    writers = [peer.open(f"{root}/file", "wb")]
    writers[0].write(b"flushed")
    writers[0].flush()

    def close_after_the_status(call):
        reply = call.forward()
        if call.method == "getFileInfo" and writers:
            writers.pop().close()
        return reply

    assert tf.size(f"{relay(close_after_the_status).url}{path}/file") == len(b"flushed")
