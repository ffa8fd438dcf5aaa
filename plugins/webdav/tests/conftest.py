"""Every test gets a fresh directory on a real server, a proxy in front of it, and TensorFlow."""

import os
from contextlib import ExitStack
from functools import cache

import pytest

from plugins.webdav.tests import servers
from tests.rig import cargo, environments
from tests.rig.fixtures import stack, start, tf
from tests.rig.processes import Launcher
from tests.rig.proxy import Proxy

__all__ = ["stack", "start", "tf"]


@pytest.fixture(scope="session")
def library():
    return cargo.library("tf-plugin-webdav", release=False)


@pytest.fixture(scope="session")
def launcher(library):
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with Launcher(python, os.fspath(library)) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """Gives the server of a kind, which starts when it is first wanted."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(kind(tmp_path_factory.mktemp("server"))))


@pytest.fixture
def kind():
    """The server of a test that does not name one, such as one whose proxy makes up replies."""
    return servers.Rclone


@pytest.fixture
def server(running, kind):
    return running(kind)


@pytest.fixture
def folder(server):
    """The test's directory, on the server's disk."""
    return server.new_directory()


@pytest.fixture
def proxy(server, stack):
    return stack.enter_context(Proxy(server.port))


@pytest.fixture
def root(proxy, folder):
    return f"dav://{proxy.address}/{folder.name}"


@pytest.fixture
def variables(server, proxy):
    return {**servers.login(server.address, proxy.address), **servers.QUICK_RETRIES}
