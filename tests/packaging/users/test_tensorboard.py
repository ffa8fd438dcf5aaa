import json
import re
import subprocess
import time
import urllib.request

import pytest

from tests.packaging.users.wheels import run
from tests.rig import environments, faults
from tests.rig.proxy import Proxy

RELEASES = ["2.22", pytest.param("2.12", marks=pytest.mark.full)]

WRITE = """
import os, tensorflow as tf
with tf.summary.create_file_writer(os.environ["USERS_ROOT"] + "/logs/run").as_default():
    tf.summary.scalar("loss", 0.5, step=7)
"""


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


@pytest.mark.parametrize("release", RELEASES)
def test_the_plain_command_reads_a_bucket_after_an_outage(
    python, environment, bucket, proxy, release
):
    tensorflow = environments.tensorflow(release)
    run(python, "-c", WRITE, env=environment(tensorflow))
    variables = environment(tensorflow, S3_ENDPOINT=proxy.url)
    refusals = proxy.inject(faults.error(403, "AccessDenied"), times=4)
    command = [python, tensorflow.with_name("tensorboard"), f"--logdir=s3://{bucket.name}/logs"]
    command += ["--host=127.0.0.1", "--port=0", "--reload_interval=0.2"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = next(found[0] for found in lines if found)
            for _ in range(600):
                if b"loss" in direct.open(f"{address}/data/plugin/scalars/tags").read():
                    break
                time.sleep(0.1)
            scalars = direct.open(f"{address}/data/plugin/scalars/scalars?run=run&tag=loss")
            assert [point[1:] for point in json.load(scalars)] == [[7, 0.5]]
            assert refusals.hits == 4

            # A run that is already open meets the next outage.
            refusals = proxy.inject(faults.error(403, "AccessDenied"), times=8)
            deadline = time.monotonic() + 60
            while refusals.hits < 8:
                assert time.monotonic() < deadline, "TensorBoard has stopped reloading"
                time.sleep(0.1)
        finally:
            server.kill()
