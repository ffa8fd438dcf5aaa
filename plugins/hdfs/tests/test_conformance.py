"""The plugin passes the conformance suite with every ability that HDFS has."""

from tests.rig import loopback, suite

# HDFS refuses a colon, a name over 255 bytes and one that is not UTF-8. It creates parents.
LACKS = "--without=any-name,long-names,local-disk,strict-parents"
# A file has one writer at a time.
SECOND_WRITERS = ["new_appendable_file::file_still_open", "new_appendable_file::nested_file"]


def test_conformance(library, tf, start, cluster, configure, root, path, variables):
    # A quota counts each open block as a whole one, so this holds one block and not two.
    small_blocks = configure({**cluster.properties, "dfs.blocksize": "512k"})
    tf.mkdir(f"{root}/full")
    cluster.dfsadmin("-setSpaceQuota", "768k", f"{path}/full")
    private = configure({**cluster.properties, "fs.permissions.umask-mode": "077"})
    owner = start(HADOOP_CONF_DIR=private, HADOOP_USER_NAME="hdfs")
    owner.mkdir(f"{root}/denied")
    owner.write(f"{root}/denied/file", b"secret")
    tf.mkdir(f"{root}/free")

    flags = [f"--root={root}/free", f"--denied={root}/denied", f"--full={root}/full", LACKS]
    flags += [f"--expect-fail={case}" for case in SECOND_WRITERS]
    environment = loopback.environment({**variables, "HADOOP_CONF_DIR": small_blocks})
    groups = suite.assert_conforms(library, flags, environment)
    assert groups >= {"fork", "rivals", "denied", "full"}


def test_network_faults(library, cluster, path, variables):
    flags = [f"--root=hdfs://{{proxy}}{path}", LACKS]
    environment = loopback.environment({**variables, **suite.quick_faults("hdfs")})
    may_skip = f"{suite.LEFT_OUT}|plain HTTP"
    suite.assert_survives_faults(library, cluster.addresses[0], flags, environment, may_skip)
