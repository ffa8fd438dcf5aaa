"""All that TensorFlow's users do on posix:// works on s3:// and az://, in every release."""

import pytest

from plugins.cloud.tests.support import VENDORS, at
from tests.rig import environments, loopback, suite

NIGHTLY = pytest.param(environments.NIGHTLY, marks=pytest.mark.full)


@pytest.mark.parametrize("release", [*environments.chosen_releases(), NIGHTLY])
def test_jobs(library, store, release):
    assert_jobs_pass(library, store, store.server.url, release)


@at(*VENDORS, slow=VENDORS)
def test_jobs_with_each_vendor(library, store, proxy):
    assert_jobs_pass(library, store, proxy.url, environments.chosen_releases()[-1])


def assert_jobs_pass(library, store, endpoint, release):
    environment = loopback.environment(store.variables(endpoint))
    suite.assert_jobs_pass(release, library, f"{store.root(endpoint)}/jobs", environment)
    assert store.files() == {}
