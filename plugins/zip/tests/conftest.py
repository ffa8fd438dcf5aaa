"""Every test gets TensorFlow with the zip plugin, and on request a bucket behind a proxy."""

import os

import pytest

from tests.rig import cargo, environments, servers
from tests.rig.fixtures import stack, start, tf
from tests.rig.processes import Launcher
from tests.rig.proxy import Proxy
from tests.rig.stores import Bucket

__all__ = ["stack", "start", "tf"]


@pytest.fixture(scope="session")
def library():
    return cargo.library("tf-plugin-zip", release=False)


@pytest.fixture(scope="session")
def cloud_library():
    return cargo.library("tf-plugin-cloud", release=False)


@pytest.fixture(scope="session")
def launcher(library):
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with Launcher(python, os.fspath(library)) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.Minio(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server):
    return Bucket(s3_server)


@pytest.fixture
def proxy(bucket, stack):
    return stack.enter_context(Proxy(bucket.port))


@pytest.fixture
def variables():
    return {}
