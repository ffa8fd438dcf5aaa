"""Each fault gives the right bytes or an error with its own code, and loses nothing flushed."""

import functools

import pytest

from plugins.hdfs.tests.cluster import BLOCK, wait_until
from tests.rig import loopback
from tests.rig.checks import assert_same, failure, noise, outcome


def write_and_close(writer, data):
    writer.write(data)
    writer.close()


def test_the_namenode_restarts(tf, start, cluster, root, healed):
    writer = tf.open(f"{root}/file", "wb")
    writer.write(noise(2 * BLOCK + 5))
    writer.flush()

    cluster.namenodes[0].kill()
    for call in ("exists", "read", "glob"):
        error = failure(getattr(start(), call), f"{root}/file")
        assert error.code == "Unavailable", error
        assert "refused" in error.message

    cluster.heal()
    write_and_close(writer, b"more")
    assert_same(tf.read(f"{root}/file"), noise(2 * BLOCK + 5) + b"more")


def test_a_corrupt_block_is_never_returned(tf, cluster, root):
    data = noise(99)
    tf.write(f"{root}/file", data)
    replicas = cluster.datanodes[0].replicas(smaller_than=100)
    (replica,) = (it for it in replicas if it.read_bytes() == data)
    replica.write_bytes(data[::-1])
    assert failure(tf.read, f"{root}/file").code == "DataLoss"


def test_a_frozen_namenode_is_given_up_and_found_again(start, cluster, root):
    tf = start(TF_PLUGIN_HDFS_IDLE_TIMEOUT="2", TF_PLUGIN_HDFS_RETRY_ATTEMPTS="1")
    wait_until(lambda: outcome(tf.exists, root) is True, "an answer")
    with cluster.namenodes[0].frozen():
        assert failure(tf.exists, root).code == "DeadlineExceeded"
    wait_until(lambda: outcome(tf.exists, root) is True, "an answer")


def test_safe_mode_refuses_changes_and_serves_reads(tf, cluster, root, stack):
    file = f"{root}/file"
    tf.write(file, b"old")
    cluster.dfsadmin("-safemode", "enter")
    stack.callback(cluster.dfsadmin, "-safemode", "leave")
    for call in ((tf.write, file, b"new"), (tf.rename, file, f"{root}/b"), (tf.rmtree, root)):
        error = failure(*call)
        assert error.code == "Unavailable", error
        assert "safe mode" in error.message
        assert tf.read(file) == b"old"


def test_an_encryption_zone_is_refused_and_left_as_it_is(tf, peer, cluster, root, path):
    cluster.program("crypto").run("-createZone", "-keyName", "secret", "-path", path)
    file = f"{root}/file"
    write_and_close(peer.open(file, "wb"), b"old")
    cluster.dfs("-chmod", "666", file)
    for call in (
        (tf.write, file, b"new"),
        (tf.write, file, b"new", "ab"),
        (tf.write, f"{root}/new", b"new"),
        (tf.read, file),
    ):
        error = failure(*call)
        assert error.code == "FailedPrecondition", error
        assert "encryption zone" in error.message
    assert (tf.listdir(root), peer.read(file)) == (["file"], b"old")


def test_a_quota_is_exceeded(tf, cluster, root, path):
    cluster.dfsadmin("-setSpaceQuota", 3 * BLOCK, path)
    writer = tf.open(f"{root}/file", "wb")
    writer.write(b"flushed")
    writer.flush()
    error = failure(write_and_close, writer, noise(4 * BLOCK))
    assert error.code == "ResourceExhausted"
    assert "quota" in error.message
    assert "\tat " not in error.message
    assert tf.read_at(f"{root}/file", 0, 7) == b"flushed"
    # The writer that failed has closed the file, well before its lease would have ended.
    cluster.dfsadmin("-clrSpaceQuota", path)
    append = functools.partial(outcome, tf.write, f"{root}/file", b"", "ab")
    wait_until(lambda: append() is None, "the file to be closed", seconds=40)


def test_a_permission_is_denied(start, cluster, configure, root):
    private = configure({**cluster.properties, "fs.permissions.umask-mode": "077"})
    alice, bob = start(HADOOP_CONF_DIR=private), start(HADOOP_USER_NAME="bob")
    alice.mkdir(f"{root}/folder")
    alice.write(f"{root}/file", b"secret")
    for call in (
        (bob.read, f"{root}/file"),
        (bob.write, f"{root}/file", b"x"),
        (bob.write, f"{root}/file", b"x", "ab"),
        (bob.exists, f"{root}/folder/file"),
        (bob.glob, f"{root}/*/*"),
        (bob.rmtree, root),
    ):
        error = failure(*call)
        assert error.code == "PermissionDenied", error
        assert "user=bob" in error.message
    assert bob.size(f"{root}/file") == len(alice.read(f"{root}/file")) == 6


@pytest.mark.parametrize("waits", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_killed_writer_leaves_what_it_flushed_and_then_its_lease(tf, start, root, waits):
    file, killed = f"{root}/file", start()
    writer = killed.open(file, "wb")
    writer.write(b"flushed")
    writer.flush()
    writer.write(b" and lost")
    killed.kill()

    assert tf.read(file) == b"flushed"
    error = failure(tf.write, file, b", then more", "ab")
    assert error.code == "FailedPrecondition"
    assert "another writer" in error.message
    if waits:
        append = functools.partial(outcome, tf.write, file, b", then more", "ab")
        wait_until(lambda: append() is None, "the lease to end")
        assert tf.read(file) == b"flushed, then more"


def test_a_wrong_port_is_no_missing_file(tf):
    error = failure(tf.exists, f"hdfs://{loopback.HOST}:{loopback.reserve_port()}/file")
    assert error.code == "Unavailable"
    assert "refused" in error.message
