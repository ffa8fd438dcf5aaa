"""What people run on HDFS: training, TensorBoard, Hadoop's own shell and the wheel."""

import subprocess
from pathlib import Path

import pytest

from plugins.hdfs.tests.cluster import BLOCK
from tests.rig import REPOSITORY, cargo, environments, loopback, suite
from tests.rig.checks import assert_same, noise
from tests.rig.cluster.job import train_kill_and_resume
from tests.rig.web import Site

RELEASES = environments.chosen_releases()
OLDER = [pytest.param(release, marks=pytest.mark.full) for release in RELEASES[:-1][:1]]

BESIDE_THE_CLOUD_PLUGIN = """
import sys
import tf_plugin_cloud, tf_plugin_hdfs
import tensorflow as tf

assert sorted(tf_plugin_hdfs.SCHEMES) == ["hdfs", "viewfs"]
tf.io.gfile.copy(*sys.argv[1:])
"""


def run(command, variables):
    environment = loopback.environment(variables)
    result = subprocess.run(
        command, cwd=REPOSITORY, env=environment, capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("release", [*OLDER, RELEASES[-1]])
def test_jobs(tf, library, root, variables, release):
    suite.assert_jobs_pass(release, library, root, loopback.environment(variables))
    assert tf.listdir(root) == []


def test_tensorboard_follows_a_file_that_another_process_has_open(launcher, root, variables):
    program = Path(__file__).with_name("follow_events.py")
    output = run([launcher.python, program, launcher.plugin, f"{root}/logs"], variables)
    assert output.splitlines() == ["[1]", "[1, 2]", "[1, 2, 3]"]


@pytest.mark.full
def test_training_resumes_after_a_worker_is_killed(tf, launcher, root, variables, tmp_path):
    train_kill_and_resume(tf, launcher, root, variables, tmp_path)
    kept = sorted(tf.glob(f"{root}/model/ckpt*.index"))
    assert kept == [f"{root}/model/ckpt-5.index", f"{root}/model/ckpt-6.index"]


def test_hadoops_shell_reads_what_we_wrote_and_the_reverse(tf, cluster, root):
    first, second, third = (noise(BLOCK + 700, seed) for seed in range(3))
    file = f"{root}/naïve file+#1"
    writer = tf.open(file, "wb")
    writer.write(first)
    writer.flush()
    writer.write(second)
    writer.close()
    assert_same(cluster.dfs("-cat", f"{root}/na*"), first + second)

    tf.rename(file, f"{root}/shared")
    cluster.dfs("-appendToFile", "-", f"{root}/shared", stdin=third)
    tf.write(f"{root}/shared", b"end", "ab")
    assert_same(tf.read(f"{root}/shared"), first + second + third + b"end")


@pytest.mark.full
def test_one_import_serves_hdfs_beside_the_cloud_plugin(
    request, tf, library, launcher, root, variables, stack, tmp_path
):
    cloud = request.config.getoption("cloud_library")
    cloud = cloud or cargo.library("tf-plugin-cloud", release=False)
    tool = cargo.binary("tf-plugin-cli")
    for plugin, built in (("hdfs", library), ("cloud", cloud)):
        pack = [tool, "wheel", f"plugins/{plugin}", f"--library={built}", f"--out={tmp_path}"]
        subprocess.run(pack, cwd=REPOSITORY, check=True)
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    packages = tmp_path / "packages"
    run([launcher.python, *install, f"--target={packages}", *tmp_path.glob("*.whl")], {})

    site = stack.enter_context(Site(tmp_path / "site"))
    site.put("page", b"data")
    program = [launcher.python, "-W", "error::RuntimeWarning", "-c", BESIDE_THE_CLOUD_PLUGIN]
    run([*program, f"{site.url}/page", f"{root}/file"], {**variables, "PYTHONPATH": str(packages)})
    assert tf.read(f"{root}/file") == b"data"
