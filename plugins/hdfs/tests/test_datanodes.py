"""Readers and writers go on when a DataNode fails, as Hadoop's own do."""

import functools
import random
import time

import pytest

from plugins.hdfs.tests.cluster import BLOCK, Cluster, wait_until
from plugins.hdfs.tests.peer import Peer
from tests.rig import MIB
from tests.rig.checks import assert_same, failure, noise, outcome

pytestmark = pytest.mark.full

# More than the kit reads ahead at first, so that a reader is cut off in the middle.
LARGE = noise(24 * MIB)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """It keeps each block on three of its four DataNodes."""
    folder = tmp_path_factory.mktemp("four")
    properties = {"dfs.replication": 3, "dfs.client.socket-timeout": 15_000}
    with Cluster(folder, datanodes=4, properties=properties) as cluster:
        cluster.dfs("-chmod", "777", "/")
        yield cluster


@pytest.fixture(scope="module")
def peer(cluster):
    with Peer(cluster) as peer:
        yield peer


@pytest.fixture
def configured(start, cluster, configure):
    """Starts TensorFlow with some more of Hadoop's properties."""
    return lambda more: start(HADOOP_CONF_DIR=configure({**cluster.properties, **more}))


def write_and_close(writer, data):
    writer.write(data)
    writer.close()


def test_one_of_four_dies_under_both_clients(configured, peer, tf, cluster, root, healed):
    count = 20
    clients = {"plugin": configured({"dfs.blocksize": "8m"}), "hadoop": peer}
    files = [(name, f"{root}/{name}-{number}") for name in clients for number in range(count)]
    old = {file: clients[name].open(file, "wb") for name, file in files}
    for writer in old.values():
        writer.write(b"before ")
        writer.flush()
    for number in range(count):
        write_and_close(clients["plugin"].open(f"{root}/log-{number}", "wb"), b"closed ")
    write_and_close(clients["plugin"].open(f"{root}/large", "wb"), LARGE)
    reader, streamer = tf.open(f"{root}/large", "rb"), clients["plugin"].open(f"{root}/copy", "wb")
    beginning = reader.read(MIB)
    streamer.write(LARGE[: 3 * MIB])

    cluster.datanodes[0].kill()
    assert_same(beginning + reader.read(), LARGE)
    write_and_close(streamer, LARGE[3 * MIB :])
    assert_same(tf.read(f"{root}/copy"), LARGE)
    for name, file in files:
        assert tf.read(file) == b"before "
        old[file].write(b"after")
        old[file].flush()
        assert tf.read(file) == peer.read(file) == b"before after"
        old[file].close()
        write_and_close(clients[name].open(f"{file}-new", "wb"), b"new")
        assert tf.read(f"{file}-new") == b"new"
    for number in range(count):
        clients["plugin"].write(f"{root}/log-{number}", b"and added to", "ab")
        assert peer.read(f"{root}/log-{number}") == b"closed and added to"
    # Every file is whole on the three that are left: each lost replica was replaced.
    for datanode in cluster.datanodes[1:]:
        replicas = [replica.read_bytes() for replica in datanode.replicas(smaller_than=100)]
        assert replicas.count(b"before after") == 2 * count
        assert replicas.count(b"closed and added to") == count


@pytest.mark.parametrize("victim", range(4))
def test_one_dies_amid_writes_of_any_size(tf, peer, cluster, root, healed, victim):
    draw = random.Random(victim)
    written = {f"{root}/{number}": b"" for number in range(6)}
    writers = {file: tf.open(file, "wb") for file in written}
    for step in range(120):
        if step == 60:
            cluster.datanodes[victim].kill()
        file = draw.choice(list(written))
        data = draw.randbytes(draw.choice([1, 300, 511, 512, 70_000, BLOCK, BLOCK + 1]))
        writers[file].write(data)
        written[file] += data
        if draw.random() < 0.5:
            writers[file].flush()
            assert tf.size(file) == len(written[file])
        elif draw.random() < 0.3:
            writers[file].close()
            writers[file] = tf.open(file, "ab")
    for file, data in written.items():
        writers[file].close()
        assert_same(tf.read(file), data)
        assert_same(peer.read(file), data)


def test_all_of_them_die(configured, start, cluster, root, healed):
    tf = configured({"dfs.blocksize": "8m"})
    tf.write(f"{root}/read", LARGE)
    reader, writer = start().open(f"{root}/read", "rb"), tf.open(f"{root}/written", "wb")
    assert reader.read(1) == LARGE[:1]
    writer.write(LARGE[: 9 * MIB])
    writer.flush()

    for datanode in cluster.datanodes:
        datanode.kill()
    assert failure(reader.read).code == "Unavailable"
    assert failure(start().read, f"{root}/written").code == "Unavailable"
    assert failure(write_and_close, writer, LARGE[9 * MIB :]).code == "Unavailable"
    assert failure(tf.write, f"{root}/new", b"data").code == "Unavailable"
    assert (tf.size(f"{root}/read"), tf.size(f"{root}/written")) == (len(LARGE), 9 * MIB)

    cluster.heal()
    read = functools.partial(outcome, start().read, f"{root}/written")
    wait_until(lambda: read() == LARGE[: 9 * MIB], "the NameNode to close the file")
    reader.seek(0)
    wait_until(lambda: outcome(tf.exists, root) is True, "the kit")
    assert_same(reader.read(), LARGE)


def test_a_block_goes_on_with_two_replicas_and_with_one_on_request(
    configured, tf, cluster, root, healed
):
    best_effort = {"dfs.client.block.write.replace-datanode-on-failure.best-effort": "true"}
    careful = configured({"dfs.replication": 4}).open(f"{root}/careful", "wb")
    daring = configured({"dfs.replication": 4, **best_effort}).open(f"{root}/daring", "wb")
    for datanode in cluster.datanodes[1:]:
        for writer in (careful, daring):
            writer.write(b"x")
            writer.flush()
        datanode.kill()
    write_and_close(daring, b"y")
    assert "best-effort" in failure(write_and_close, careful, b"y").message
    assert tf.read(f"{root}/daring") == b"xxxy"
    assert tf.read_at(f"{root}/careful", 0, 3) == b"xxx"


def test_a_frozen_one_is_passed_over(configured, start, cluster, root):
    tf = configured({"dfs.replication": 4})
    tf.write(f"{root}/file", LARGE)
    writer = tf.open(f"{root}/open", "wb")
    writer.write(b"before ")
    writer.flush()
    with cluster.datanodes[0].frozen():
        reader = start(TF_PLUGIN_HDFS_IDLE_TIMEOUT="6")
        assert_same(reader.read(f"{root}/file"), LARGE)
        assert reader.read(f"{root}/open") == b"before "
        write_and_close(writer, b"after")
        assert reader.read(f"{root}/open") == b"before after"


def test_an_idle_writer_keeps_its_lease_and_its_pipeline(tf, cluster, root):
    def generations():
        """A block that is taken up again gets a new one, which names its file of checksums."""
        return {it.name for node in cluster.datanodes for it in node.folder.rglob("blk_*.meta")}

    others = generations()
    writer = tf.open(f"{root}/file", "wb")
    writer.write(b"before ")
    writer.flush()
    ours = generations() - others
    time.sleep(70)
    assert failure(tf.write, f"{root}/file", b"", "ab").code == "FailedPrecondition"
    write_and_close(writer, b"after")
    assert tf.read(f"{root}/file") == b"before after"
    assert generations() - others == ours


def test_a_corrupt_replica_is_passed_over(tf, cluster, root):
    data = noise(99)
    tf.write(f"{root}/file", data)
    replicas = [it for node in cluster.datanodes for it in node.replicas(smaller_than=100)]
    replicas = [replica for replica in replicas if replica.read_bytes() == data]
    assert len(replicas) == 3
    for sound in replicas:
        for replica in replicas:
            replica.write_bytes(data if replica == sound else data[::-1])
        assert tf.read(f"{root}/file") == data
