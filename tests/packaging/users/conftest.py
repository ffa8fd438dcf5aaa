"""A Python with two wheels installed, and a fresh bucket on a real server."""

import sys
from pathlib import Path

import pytest

from tests.packaging.users import wheels
from tests.rig import REPOSITORY, cargo, environments, loopback, servers
from tests.rig.stores import Bucket

# These run beside TensorFlow, and the tests here start them.
collect_ignore = ["inside"]


def pytest_addoption(parser):
    parser.addoption("--library", type=Path, help="pack this build of the cloud plugin")


@pytest.fixture(scope="session")
def python(request, tmp_path_factory):
    """Has only the cloud and posix wheels, so that the shared environments stay as they are."""
    folder = tmp_path_factory.mktemp("user")
    wheels.run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    files = []
    for name, library in [("cloud", request.config.getoption("library")), ("posix", None)]:
        library = library or cargo.library(f"tf-plugin-{name}", release=False)
        # Compressing a debug build's symbols would take longer than the tests.
        wheels.run("strip", "-o", folder / "stripped.so", library.resolve())
        wheel = wheels.build(folder, f"plugins/{name}", "--library", folder / "stripped.so")
        files.append(wheel.file)
    wheels.run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", *files)
    return python


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with servers.Minio(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(server):
    return Bucket(server)


@pytest.fixture
def environment(bucket, tmp_path):
    """Gives a user's variables, with the packages of other interpreters, or of TensorFlow's."""

    def environment(*interpreters, **variables):
        packages = map(
            environments.site_packages, interpreters or [environments.tensorflow("2.22")]
        )
        return loopback.environment(
            {
                **bucket.variables(bucket.server.url),
                "HOME": str(tmp_path),
                "PYTHONPATH": ":".join(map(str, [tmp_path, *packages, REPOSITORY])),
                "USERS_ROOT": bucket.root(bucket.server.url),
                **variables,
            }
        )

    return environment
