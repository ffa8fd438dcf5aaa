"""Every test gets a fresh bucket, container or site, a proxy in front of it, and TensorFlow."""

import os
from pathlib import Path

import pytest

from plugins.cloud.tests.rig import services
from plugins.cloud.tests.rig.ceph import Ceph
from plugins.cloud.tests.support import PART, SERVERS
from tests.rig import cargo, environments, full, processes, servers
from tests.rig.checks import option
from tests.rig.fixtures import stack, start, tf
from tests.rig.processes import Launcher
from tests.rig.proxy import Proxy
from tests.rig.stores import Bucket, Container
from tests.rig.web import Site

__all__ = ["stack", "start", "tf"]


def pytest_addoption(parser):
    group = parser.getgroup("cloud plugin")
    group.addoption("--library", type=Path, help="test this build, in place of building one")
    group.addoption(
        "--peer", action="store_true", help="test tensorflow-io, to see that the tests can fail"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "portable: needs nothing that tensorflow-io lacks")
    config.addinivalue_line("markers", "azurite: needs that emulator, and so npm")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        scheme = item.callspec.params.get("scheme") if hasattr(item, "callspec") else None
        if scheme == "az" or "az_server" in item.fixturenames:
            item.add_marker("azurite")
    if config.getoption("peer"):
        # The others rely on settings that it ignores, some of which keep a client on loopback.
        items[:] = [item for item in items if item.get_closest_marker("portable")]


@pytest.fixture(scope="session")
def library(request):
    given = request.config.getoption("library")
    return given.resolve() if given else cargo.library("tf-plugin-cloud", release=False)


@pytest.fixture(scope="session")
def peer_launcher():
    with Launcher(processes.peer_python(), processes.PEER) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def launcher(request):
    if request.config.getoption("peer"):
        yield request.getfixturevalue("peer_launcher")
        return
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with Launcher(python, os.fspath(request.getfixturevalue("library"))) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.Minio(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed_server(tmp_path_factory):
    with servers.SeaweedFs(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture(scope="session")
def ceph_server(tmp_path_factory):
    with Ceph(tmp_path_factory.mktemp("ceph")) as server:
        yield server


@pytest.fixture(scope="session")
def garage_server(tmp_path_factory):
    with servers.Garage(tmp_path_factory.mktemp("garage")) as server:
        yield server


@pytest.fixture(scope="session")
def az_server(tmp_path_factory):
    kind = servers.Azurite if full.IS_ON else servers.InMemoryAzurite
    with kind(tmp_path_factory.mktemp("az")) as server:
        yield server


@pytest.fixture(params=["s3", "az"])
def scheme(request):
    return request.param


@pytest.fixture
def vendor():
    """Whose rules the store follows, in a test that `support.at` marks."""
    return None


@pytest.fixture
def store(request, scheme, vendor, stack, tmp_path):
    if scheme == "http":
        return stack.enter_context(Site(tmp_path / "site"))
    server = request.getfixturevalue(f"{vendor if vendor in SERVERS else scheme}_server")
    return Bucket(server) if scheme == "s3" else Container(server)


@pytest.fixture
def proxy(store, vendor, stack):
    proxy = stack.enter_context(Proxy(store.port))
    if vendor in services.STRICT:
        proxy.usual = services.STRICT[vendor](store)
    return proxy


@pytest.fixture
def root(store, proxy):
    return store.root(proxy.url)


@pytest.fixture
def variables(scheme, store, proxy):
    """The usual settings, but with the smallest parts and hardly a pause between retries."""
    variables = store.variables(proxy.url)
    for name in ("http", "https") if scheme == "http" else (scheme,):
        variables.update(option(name, retry_attempts=5, retry_initial_delay="2ms"))
    if scheme == "s3":
        variables["S3_MULTI_PART_UPLOAD_CHUNK_SIZE"] = str(PART)
    elif scheme == "az":
        variables.update(option(scheme, part_size=PART))
    return variables


@pytest.fixture
def as_records(tf, tmp_path):
    """Turns records into the bytes of a TFRecord file, on local disk."""

    def as_records(records):
        tf.write_records(str(tmp_path / "records"), records)
        return (tmp_path / "records").read_bytes()

    return as_records
