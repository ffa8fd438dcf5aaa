"""One cluster for the whole run. Every test gets a fresh directory on it, and TensorFlow."""

import itertools
import os
import uuid
from pathlib import Path

import pytest

from plugins.hdfs.tests.cluster import Cluster, write_properties
from plugins.hdfs.tests.peer import Peer
from tests.rig import cargo, environments
from tests.rig.fixtures import stack, start, tf
from tests.rig.processes import Launcher

__all__ = ["stack", "start", "tf"]


def pytest_addoption(parser):
    group = parser.getgroup("HDFS plugin")
    group.addoption("--library", type=Path, help="test this build, in place of building one")
    group.addoption("--cloud-library", type=Path, help="the same for the cloud plugin")


@pytest.fixture(scope="session")
def library(request):
    given = request.config.getoption("library")
    return given.resolve() if given else cargo.library("tf-plugin-hdfs", release=False)


@pytest.fixture(scope="session")
def launcher(library):
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with Launcher(python, os.fspath(library)) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    keys = f"jceks://file{folder}/keys"
    cluster = Cluster(folder, properties={"dfs.encryption.key.provider.uri": keys})
    cluster.program("key").run("create", "secret", "-provider", keys)
    with cluster:
        cluster.dfs("-chmod", "777", "/")
        yield cluster


@pytest.fixture(scope="session")
def peer(cluster):
    """Hadoop's own client."""
    with Peer(cluster) as peer:
        yield peer


@pytest.fixture
def healed(cluster):
    yield
    cluster.heal()


@pytest.fixture
def configure(tmp_path):
    """Writes a client's configuration, and returns its folder."""
    folders = (tmp_path / f"conf-{number}" for number in itertools.count())
    return lambda properties: str(write_properties(next(folders) / "core-site.xml", properties))


@pytest.fixture
def variables(cluster, configure):
    """An ordinary user, who hardly pauses between retries."""
    return {
        "HADOOP_CONF_DIR": configure(cluster.properties),
        "HADOOP_USER_NAME": "alice",
        "TF_PLUGIN_HDFS_RETRY_ATTEMPTS": "5",
        "TF_PLUGIN_HDFS_RETRY_INITIAL_DELAY": "20ms",
    }


@pytest.fixture
def path(tf, cluster):
    """A fresh directory, as the NameNode calls it."""
    path = f"/{uuid.uuid4().hex}"
    tf.mkdir(cluster.url + path)
    return path


@pytest.fixture
def root(cluster, path):
    """The same directory, as a URI."""
    return cluster.url + path
