"""A wide glob is parallel, and outlasts a flaky server."""

import random

from plugins.webdav.tests.servers import plant_shards
from tests.rig import faults


def test_a_glob_over_300_directories_outlasts_a_tenth_of_requests_failing(
    start, proxy, folder, root
):
    shards = plant_shards(folder, 300)
    dice = random.Random(1)
    failures = proxy.inject(faults.unavailable, where=lambda _: dice.random() < 0.1)
    proxy.latency = 0.02

    tf = start(TF_PLUGIN_DAV_RETRY_ATTEMPTS=None, TF_PLUGIN_DAV_RETRY_INITIAL_DELAY=None)
    assert sorted(tf.glob(f"{root}/*/*.rec")) == [f"{root}/{shard}" for shard in shards]
    assert failures.hits >= 20
    # Only the request that failed is repeated, and no entry needs one of its own.
    assert len(proxy.requests) - failures.hits <= 303
    assert proxy.requests.concurrency > 5
