"""Tests of the SDK and the local plugins, for an interpreter that has TensorFlow."""

import pytest

from tests.rig import cargo, plugins


def loaded(package):
    library = cargo.library(package)
    plugins.register(library)
    return library


@pytest.fixture(scope="session")
def posix():
    return loaded("tf-plugin-posix")


@pytest.fixture(scope="session")
def readonly():
    return loaded("tf-plugin-readonly")


@pytest.fixture(scope="session")
def probe():
    return loaded("probe")


@pytest.fixture
def root(posix, tmp_path):
    """The URI of `tmp_path`."""
    return f"posix://{tmp_path}"
