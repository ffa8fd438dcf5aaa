"""A user migrates by installing the wheel and changing one import."""

import subprocess

from plugins.cloud.tests.support import on
from tests.rig import REPOSITORY, cargo, environments, loopback
from tests.rig.stores import Container
from tests.rig.web import Site

PROGRAM = """
import sys
import tensorflow as tf
import tf_plugin_cloud

page, bucket, container = sys.argv[1:]
assert sorted(tf_plugin_cloud.SCHEMES) == ["az", "http", "https", "s3", "s3a"]
tf.io.gfile.copy(page, f"{bucket}/file")
tf.io.gfile.copy(f"{bucket}/file".replace("s3:", "s3a:"), f"{container}/file")
"""


@on("s3")
def test_one_import_serves_every_scheme(library, store, az_server, stack, tmp_path):
    # Compressing a debug build's symbols would take longer than the test.
    stripped = tmp_path / "stripped.so"
    subprocess.run(["strip", "-o", stripped, library], check=True)
    tool = cargo.binary("tf-plugin-cli")
    build = [tool, "wheel", "plugins/cloud", f"--library={stripped}", f"--out={tmp_path}"]
    wheel = subprocess.check_output(build, cwd=REPOSITORY, text=True).strip()
    # The oldest release, since the other tests use the newest.
    python = environments.tensorflow(environments.chosen_releases()[0])
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", wheel]
    subprocess.run([python, *install, f"--target={tmp_path / 'packages'}"], check=True)

    site = stack.enter_context(Site(tmp_path / "site"))
    site.put("page", b"data")
    container = Container(az_server)
    variables = {
        "PYTHONPATH": str(tmp_path / "packages"),
        **store.variables(store.server.url),
        **container.variables(az_server.url),
    }
    uris = [f"{site.url}/page", store.root(store.server.url), container.root(az_server.url)]
    program = [python, "-W", "error::RuntimeWarning", "-c", PROGRAM, *uris]
    subprocess.run(program, env=loopback.environment(variables), check=True, timeout=300)
    assert store.files() == container.files() == {"file": b"data"}
