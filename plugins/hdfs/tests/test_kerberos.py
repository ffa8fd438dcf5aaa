"""Kerberos works where the system has its library, and nothing else needs that library."""

import subprocess

import pytest

from plugins.hdfs.tests import kerberos
from plugins.hdfs.tests.cluster import BLOCK, Cluster
from tests.rig import loopback
from tests.rig.checks import assert_same, failure, noise

pytestmark = pytest.mark.full

PROGRAM = """
import sys, tensorflow as tf
tf.experimental.register_filesystem_plugin(sys.argv[1])
try:
    print(tf.io.gfile.exists(sys.argv[2]))
except tf.errors.OpError as error:
    print(type(error).__name__, error.message)
"""


PROTECTIONS = {
    "privacy": {},
    "integrity": {"dfs.data.transfer.protection": "integrity"},
    "aes": {
        "dfs.encrypt.data.transfer": "true",
        "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
    },
}
on_one_cluster = pytest.mark.parametrize("secure", ["privacy"], indirect=True)


@pytest.fixture(scope="module", params=PROTECTIONS)
def secure(request, tmp_path_factory):
    """A cluster that demands tickets, and the variables of a user who has one."""
    folder = tmp_path_factory.mktemp("kerberos")
    properties = {**kerberos.properties(folder), **PROTECTIONS[request.param]}
    with (
        kerberos.realm(folder) as variables,
        Cluster(folder, properties=properties, variables=variables) as cluster,
    ):
        yield cluster, variables


@pytest.fixture
def variables():
    """These tests need no other cluster."""
    return {"TF_PLUGIN_HDFS_RETRY_ATTEMPTS": "5", "TF_PLUGIN_HDFS_RETRY_INITIAL_DELAY": "20ms"}


def test_a_ticket_opens_an_encrypted_cluster(secure, start, configure, tmp_path):
    cluster, variables = secure
    variables = {**variables, "HADOOP_CONF_DIR": configure(cluster.properties)}
    tf, data = start(**variables), noise(BLOCK + 5)
    tf.write("hdfs:///file", data)
    writer = tf.open("hdfs:///file", "ab")
    writer.write(b"more")
    writer.flush()
    assert_same(tf.read("hdfs:///file"), data + b"more")
    writer.close()
    assert_same(cluster.dfs("-cat", "/file"), data + b"more")

    stranger = start(**{**variables, "KRB5CCNAME": f"FILE:{tmp_path}/none"})
    assert failure(stranger.exists, "hdfs:///file").code == "Unauthenticated"


@pytest.mark.parametrize("secure", ["integrity"], indirect=True)
def test_less_protection_than_was_asked_for_is_refused(secure, start, configure):
    cluster, variables = secure
    folder = configure({**cluster.properties, "dfs.data.transfer.protection": "privacy"})
    error = failure(start(**variables, HADOOP_CONF_DIR=folder).write, "hdfs:///plain", b"secret")
    assert error.code == "Unauthenticated"
    assert "asks for Privacy" in error.message


@on_one_cluster
def test_a_delegation_token_opens_its_own_namenode_only(secure, start, configure, tmp_path):
    cluster, variables = secure
    cluster.program("fetchdt").run(tmp_path / "token")
    job = {**variables, "KRB5CCNAME": f"FILE:{tmp_path}/none"}
    job["HADOOP_TOKEN_FILE_LOCATION"] = str(tmp_path / "token")
    tf = start(**job, HADOOP_CONF_DIR=configure(cluster.properties))
    # The token names an address, as on YARN.
    file = f"{cluster.url}/by-token".replace(loopback.HOST, "localhost")
    tf.write(file, b"data")
    assert tf.read(file) == b"data"
    # Without `use_ip` a token is found by name alone, so that name is another server's.
    by_name = configure({**cluster.properties, "hadoop.security.token.service.use_ip": "false"})
    assert failure(start(**job, HADOOP_CONF_DIR=by_name).read, file).code == "Unauthenticated"


@on_one_cluster
def test_only_kerberos_needs_its_library(secure, launcher, configure, variables, tmp_path):
    # The loader stops at the first file of this name, and cannot use it.
    (tmp_path / "libgssapi_krb5.so.2").write_bytes(b"")

    def exists(uri, changes):
        environment = {**variables, **changes, "LD_LIBRARY_PATH": str(tmp_path)}
        command = [launcher.python, "-c", PROGRAM, launcher.plugin, uri]
        return subprocess.check_output(command, env=loopback.environment(environment), text=True)

    cluster, ticket = secure
    # A client that is not set up for Kerberos gets as far as the NameNode's own refusal.
    assert "SIMPLE authentication is not enabled" in exists(cluster.url + "/", {})
    refusal = exists("hdfs:///", {**ticket, "HADOOP_CONF_DIR": configure(cluster.properties)})
    assert refusal.startswith("UnauthenticatedError")
    assert "libgssapi" in refusal
