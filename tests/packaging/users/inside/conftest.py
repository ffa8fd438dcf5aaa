"""A user's program, which imports neither of its two plugins. USERS_ROOT names a bucket."""

import os
import uuid
from urllib.parse import urlsplit

import pytest

from tests.rig.proxy import Proxy


@pytest.fixture
def proxy(monkeypatch):
    """Stands between the plugin and the bucket. It cannot answer a call that holds the GIL."""
    with Proxy(urlsplit(os.environ["S3_ENDPOINT"]).port) as proxy:
        monkeypatch.setenv("S3_ENDPOINT", proxy.url)
        monkeypatch.setenv("TF_PLUGIN_S3_RETRY_ATTEMPTS", "1")
        yield proxy


@pytest.fixture(autouse=True)
def nothing_lands_on_local_disk(tmp_path_factory, monkeypatch):
    """A library that takes the URI for a path makes a folder named `s3:` here."""
    folder = tmp_path_factory.mktemp("current")
    monkeypatch.chdir(folder)
    yield
    assert list(folder.iterdir()) == []


@pytest.fixture
def folder():
    return f"{os.environ['USERS_ROOT']}/{uuid.uuid4().hex}"
