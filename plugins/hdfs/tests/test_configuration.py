"""The plugin reads the cluster's own configuration: default names, mounts and failover."""

import pytest

from plugins.hdfs.tests.cluster import BLOCK, Cluster, write_properties
from tests.rig import loopback
from tests.rig.checks import assert_same, failure, noise

AS_PEOPLE_SAVE_IT = """\ufeff<?xml version="1.0" encoding="UTF-8"?>\r
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>\r
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">\r
  <xi:include href="hosts.xml"/>\r
  <xi:include href="absent.xml"><xi:fallback/></xi:include>\r
  <property>\r
    <name> fs.defaultFS </name>\r
    <value>\r
      <!-- production -->\r
      hdfs://${service}/\r
    </value>\r
  </property>\r
</configuration>\r
"""


def test_every_spelling_names_the_same_file(tf, start, root, path):
    tf.write(f"hdfs://{path}/file", b"data")
    assert tf.read(f"hdfs://default{path}/file") == b"data"
    assert tf.glob(f"hdfs://{path}/*") == [f"hdfs://{path}/file"]
    tf.rename(f"hdfs://default{path}/file", f"{root}/file", True)
    tf.rename(f"{root}/file".replace("127.0.0.1", "localhost"), f"{root}/file", True)
    assert start(HADOOP_CONF_DIR=None).read(f"{root}/file") == b"data"


@pytest.mark.parametrize("home", ["HADOOP_HOME", "HADOOP_HDFS_HOME"])
def test_includes_variables_and_whitespace(start, cluster, path, tmp_path, home):
    hosts = {"service": "main", "dfs.namenode.rpc-address.main": "${env.NAMENODE}"}
    folder = write_properties(tmp_path / "etc/hadoop/hosts.xml", hosts)
    (folder / "core-site.xml").write_bytes(AS_PEOPLE_SAVE_IT.encode())
    tf = start(HADOOP_CONF_DIR="", NAMENODE=cluster.addresses[0], **{home: str(tmp_path)})
    assert tf.isdir(f"hdfs://{path}")
    assert tf.isdir(f"hdfs://main{path}")


def rows(*properties):
    return "<configuration>\n" + "\n".join(properties) + "\n</configuration>"


def default_fs(value, more=""):
    return f"<property><name>fs.defaultFS</name><value>{value}</value>{more}</property>"


RIGHT, WRONG = "hdfs://${env.NAMENODE}", "hdfs://${env.NOBODY}"
DECLARED = '<?xml version="1.0" encoding="%s"?><!-- Zürich -->' + rows(default_fs(RIGHT))
NAMESERVICE = [
    '<property name="dfs.ha.namenodes.ns" value="a"/>',
    '<property name="dfs.namenode.rpc-address.ns.a" value="${env.NAMENODE}"/>',
]
SPELLINGS = {
    "final": rows(default_fs(RIGHT, "<final>true</final>"), default_fs(WRONG)),
    "not final": rows(default_fs(WRONG, "<final>false</final>"), default_fs(RIGHT)),
    "attributes": rows(
        f'<property name="fs.defaultFS" value="{RIGHT}" final="true"/>', default_fs(WRONG)
    ),
    "empty": rows(default_fs(RIGHT), default_fs("")),
    "old name": rows(default_fs(WRONG), default_fs(RIGHT).replace("defaultFS", "default.name")),
    "unset variable": rows(default_fs("hdfs://${env.UNSET-${env.NAMENODE}}")),
    "empty variable": rows(default_fs("hdfs://${env.EMPTY:-${env.NAMENODE}}${env.EMPTY-0}")),
    "nameservice and port": rows(*NAMESERVICE, default_fs("hdfs://ns:8020")),
    "one name for all NameNodes": rows(
        *NAMESERVICE,
        '<property name="dfs.client.failover.resolve-needed.ns" value="true"/>',
        default_fs("hdfs://ns"),
    ),
    "entity": '<!DOCTYPE configuration [<!ENTITY site SYSTEM "site.xml">]>' + rows("&site;"),
    "utf-16": (DECLARED % "UTF-16").encode("utf-16"),
    "latin-1": (DECLARED % "ISO-8859-1").encode("latin-1"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=list(SPELLINGS))
def test_files_are_read_as_hadoop_reads_them(start, cluster, path, tmp_path, text):
    (tmp_path / "core-site.xml").write_bytes(text if isinstance(text, bytes) else text.encode())
    (tmp_path / "site.xml").write_text(default_fs(RIGHT))
    nobody = loopback.dead_url().removeprefix("http://")
    variables = {"NAMENODE": cluster.addresses[0], "NOBODY": nobody, "EMPTY": ""}
    assert start(HADOOP_CONF_DIR=str(tmp_path), **variables).isdir(f"hdfs://{path}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<configuration>", "core-site.xml"),
        ('<include href="absent.xml"/>', "absent.xml"),
        ('<include href="core-site.xml"/>', "includes itself"),
        ("<property><name>dfs.blocksize</name><value>big</value></property>", "dfs.blocksize"),
        (rows('<property name="dfs.umaskmode" value="u=rwz"/>'), "core-site.xml, line 2"),
        (rows(default_fs("hdfs://zürich")), "line 2: fs.defaultFS is not UTF-8"),
        (rows(*NAMESERVICE, default_fs("hdfs://ns:9000")), "ns is a nameservice"),
        ("<configuration/>", "fs.defaultFS is unset"),
    ],
)
def test_a_faulty_configuration_is_named(start, tmp_path, text, cause):
    (tmp_path / "core-site.xml").write_text(text, encoding="latin-1")
    error = failure(start(HADOOP_CONF_DIR=str(tmp_path)).exists, "hdfs:///file")
    assert error.code == "InvalidArgument"
    assert cause in error.message


def test_new_files_follow_the_configuration(start, cluster, configure, root):
    wanted = {"dfs.blocksize": "2M", "dfs.replication": 2}
    wanted["fs.permissions.umask-mode"] = "u=rwx,g=rx,o="
    start(HADOOP_CONF_DIR=configure(wanted), HADOOP_USER_NAME="alice").write(f"{root}/file", b"x")
    assert cluster.dfs("-stat", "%o", f"{root}/file") == b"2097152\n"
    assert cluster.dfs("-ls", f"{root}/file").split()[:3] == [b"-rw-r-----", b"2", b"alice"]


@pytest.fixture
def view(tf, start, configure, root):
    """Starts TensorFlow with a mount table as its default filesystem."""
    for name in ("data", "logs", "rest", "rest/other"):
        tf.mkdir(f"{root}/{name}")

    def view(**more):
        links = {"link./data": f"{root}/data", "link./a/b/logs": f"{root}/logs/", **more}
        table = {f"fs.viewfs.mounttable.all.{name}": uri for name, uri in links.items()}
        return start(HADOOP_CONF_DIR=configure({"fs.defaultFS": "viewfs://all", **table}))

    return view


def test_viewfs_follows_and_lists_its_mounts(view, root):
    tf = view()
    tf.makedirs("viewfs://all/data/x/y")
    tf.write("viewfs:///data/x/file", b"data")
    tf.rename("viewfs:///data/x/file", "viewfs://all/a/b/logs/file")
    assert tf.read(f"{root}/logs/file") == tf.read("hdfs://default/a/b/logs/file") == b"data"
    assert sorted(tf.listdir("viewfs://all/")) == ["a", "data"]
    assert tf.glob("viewfs://all/*/*/*/f*") == ["viewfs://all/a/b/logs/file"]
    assert not tf.exists("viewfs://all/database")
    for fixed in ("data", "a/b"):
        assert failure(tf.rmtree, f"viewfs://all/{fixed}").code == "PermissionDenied"
    assert "no mounts" in failure(tf.exists, "viewfs://typo/data").message


def test_viewfs_falls_back(view, root):
    tf = view(linkFallback=f"{root}/rest")
    tf.write("viewfs://all/database", b"data")
    assert tf.read(f"{root}/rest/database") == b"data"
    assert sorted(tf.listdir("viewfs://all/")) == ["a", "data", "database", "other"]


@pytest.mark.full
def test_a_nameservice_fails_over(start, configure, root, stack, tmp_path):
    pair = stack.enter_context(Cluster(tmp_path / "pair", nameservice="pair"))
    links = {"/old": root, "/new": "hdfs://pair/"}
    table = {f"fs.viewfs.mounttable.all.link.{at}": uri for at, uri in links.items()}
    folder = configure({**pair.properties, **table})
    tf = start(HADOOP_CONF_DIR=folder, HADOOP_USER_NAME="hdfs", TF_PLUGIN_HDFS_IDLE_TIMEOUT="8")
    data = noise(3 * BLOCK)
    flushed, streamed = tf.open("hdfs://pair/flushed", "wb"), tf.open("hdfs:///streamed", "wb")
    flushed.write(data)
    flushed.flush()
    streamed.write(data[: BLOCK + 5])

    pair.namenodes[0].kill()
    assert failure(start(HADOOP_CONF_DIR=folder).exists, "hdfs://pair/").code == "Unavailable"
    pair.haadmin("-transitionToActive", "--forceactive", "nn1")
    flushed.write(b"more")
    flushed.close()
    streamed.write(data[BLOCK + 5 :])
    streamed.close()
    assert_same(tf.read("hdfs://pair/flushed"), data + b"more")
    assert_same(tf.read("viewfs://all/new/streamed"), data)
    error = failure(tf.rename, "viewfs://all/new/streamed", "viewfs://all/old/streamed")
    assert error.code == "FailedPrecondition"

    # An active NameNode that stops answering closes no connection.
    pair.heal()
    pair.haadmin("-transitionToStandby", "nn1")
    pair.haadmin("-transitionToActive", "nn0")
    patient = {"TF_PLUGIN_HDFS_RETRY_ATTEMPTS": "30", "TF_PLUGIN_HDFS_IDLE_TIMEOUT": "2"}
    with pair.namenodes[1].frozen():
        assert start(HADOOP_CONF_DIR=folder, **patient).exists("hdfs://pair/flushed")
