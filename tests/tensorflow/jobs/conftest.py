"""What TensorFlow's users do with a filesystem, run against any writable plugin.

Run it with an interpreter that has TensorFlow:

    python -m pytest tests/tensorflow/jobs --plugin libtf_plugin_posix.so --root posix:///tmp
"""

import uuid
from pathlib import Path

import pytest

from tests.rig import plugins


def pytest_addoption(parser):
    parser.addoption("--plugin", type=Path, required=True, help="the plugin's shared library")
    parser.addoption("--root", required=True, help="a URI under which the tests may write")


@pytest.fixture(scope="session")
def plugin(request):
    library = request.config.getoption("--plugin")
    plugins.register(library)
    return library


@pytest.fixture
def folder(request, plugin):
    """A fresh directory under the root, as a URI."""
    from tensorflow.io import gfile

    uri = f"{request.config.getoption('--root').rstrip('/')}/job-{uuid.uuid4().hex}"
    gfile.makedirs(uri)
    yield uri
    if gfile.exists(uri):
        gfile.rmtree(uri)
