"""Runs the tests of the package's own functions, inside TensorFlow."""

import pytest

from tests.packaging.users.wheels import run, run_inside
from tests.rig import environments
from tests.rig.stores import Bucket

PARQUET = """
import os, pyarrow, pyarrow.parquet as parquet, tf_plugin_cloud as cloud
uri, table = os.environ["USERS_ROOT"] + "/t.parquet", pyarrow.table({"n": range(500_000)})
with cloud.open(uri, "wb") as file:
    parquet.write_table(table, file, row_group_size=100_000)
with cloud.open(uri, "rb") as file:
    assert parquet.ParquetFile(file).read(use_threads=False).equals(table)
"""


@pytest.mark.parametrize("release", environments.chosen_releases())
def test_api(python, environment, server, release):
    partner = Bucket(server).root(server.url)
    variables = environment(environments.tensorflow(release), USERS_PARTNER=partner)
    run_inside(python, variables, ["test_api.py"])


@pytest.mark.full
def test_parquet(python, environment):
    pyarrow = environments.python("pyarrow", ["pyarrow==21.0.0"])
    run(python, "-c", PARQUET, env=environment(environments.tensorflow("2.22"), pyarrow))
