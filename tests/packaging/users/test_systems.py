"""A wheel installs and runs wherever TensorFlow does."""

import hashlib
import os
import re

import pytest

from tests.packaging.users import systems, wheels
from tests.rig import programs

HASHING = ["tests/packaging/hashing", "--profile=dev"]
NEEDS_NEW_GLIBC = [*HASHING, "--no-default-features", "--features", "thread"]

HASH_AND_PANIC = """
import hashing, tensorflow as tf
print(hashing.SCHEMES, tf.io.read_file("sha256://text").numpy().hex())
try:
    tf.io.read_file("sha256://panic")
except tf.errors.InternalError as error:
    print(error.message)
"""

JOB = """
import platform, tensorflow as tf, tf_plugin_posix
with tf.io.TFRecordWriter("{root}/data") as writer:
    for number in range(10):
        writer.write(str(number).encode())
total = tf.Variable(0.0)
for record in tf.data.TFRecordDataset("{root}/data"):
    total.assign_add(tf.strings.to_number(record))
saved = tf.train.CheckpointManager(tf.train.Checkpoint(total=total), "{root}/run", 1).save()
total.assign(0.0)
tf.train.Checkpoint(total=total).restore(saved)
print(platform.machine(), float(total))
"""


def assert_hashed_and_caught(output):
    assert output.startswith(f"('sha256',) {hashlib.sha256(b'text').hexdigest()}\n")
    assert re.search(r"hashing/src/lib\.rs:\d+", output), output
    assert "asked to" in output


@pytest.fixture(scope="session")
def old_system(tmp_path_factory):
    return systems.OldSystem(tmp_path_factory.mktemp("old"))


def test_a_crate_with_c_and_assembly_runs_on_the_oldest_glibc(old_system, tmp_path):
    wheel = wheels.build(tmp_path, *HASHING)
    assert wheel.platform == "manylinux_2_17_x86_64"
    old_system.install(wheel.file, tmp_path / "site")
    preload = str(tmp_path / "site/hashing/preload.so")
    assert_hashed_and_caught(old_system.run(HASH_AND_PANIC, tmp_path / "site", LD_PRELOAD=preload))


def test_a_crate_that_needs_a_newer_glibc_gets_a_true_tag_and_a_warning(old_system, tmp_path):
    wheel = wheels.build(tmp_path, *NEEDS_NEW_GLIBC)
    assert "undefined symbol: gettid" in wheel.messages
    assert "warning: this wheel may need a newer glibc" in wheel.messages
    assert "hashing, which gives TensorFlow thread://\n" in wheel.messages
    refusal = old_system.install(wheel.file, tmp_path / "site", succeeds=False)
    assert "not a supported wheel on this platform" in refusal.stderr


def test_a_glibc_that_was_asked_for_is_met_or_refused(tmp_path):
    command = [wheels.tool(), "wheel", *NEEDS_NEW_GLIBC, f"--out={tmp_path}"]
    errors = wheels.run(*command, "--glibc=2.17", succeeds=False).stderr
    assert "undefined symbol: gettid" in errors
    assert list(tmp_path.iterdir()) == []


@pytest.mark.full
def test_a_newer_glibc_can_be_chosen(tmp_path):
    wheel = wheels.build(tmp_path, *NEEDS_NEW_GLIBC, "--glibc=2.31")
    assert wheel.platform == "manylinux_2_31_x86_64"


@pytest.mark.full
def test_the_cloud_wheel_works_on_the_oldest_glibc(old_system, bucket, tmp_path):
    wheel = wheels.build(tmp_path, "plugins/cloud")
    old_system.install(wheel.file, tmp_path / "site")
    uri = f"{bucket.root(bucket.server.url)}/file"
    program = f"import tensorflow as tf, tf_plugin_cloud; tf.io.write_file({uri!r}, 'data')"
    old_system.run(program, tmp_path / "site", **bucket.variables(bucket.server.url))
    assert bucket.files() == {"file": b"data"}


@pytest.mark.full
def test_the_hdfs_wheel_loads_on_the_oldest_glibc(old_system, tmp_path):
    wheel = wheels.build(tmp_path, "plugins/hdfs")
    old_system.install(wheel.file, tmp_path / "site")
    program = (
        "import tensorflow as tf, tf_plugin_hdfs; print(*tf.io.gfile.get_registered_schemes())"
    )
    assert "hdfs" in old_system.run(program, tmp_path / "site").split()


@pytest.fixture(scope="session")
def arm_site(tmp_path_factory):
    """Holds two plugins for ARM. One's schemes were named, and the other's found by a twin."""
    folder = tmp_path_factory.mktemp("arm")
    for arguments in (["plugins/posix", "--scheme=posix://"], HASHING):
        wheel = wheels.build(
            folder, *arguments, f"--target={systems.ARM}", **systems.rust_for_arm()
        )
        assert wheel.platform == "manylinux_2_17_aarch64"
        site = wheel.unpack()
    return site


@pytest.mark.full
def test_an_arm_build_passes_the_conformance_suite(arm_site):
    linker = programs.from_debian("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    rust = systems.rust_for_arm()
    variables = {**os.environ, **rust, "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": str(linker)}
    wheels.run("cargo", "build", "-p", "tf-plugin-cli", f"--target={systems.ARM}", env=variables)
    tool = f"{rust['CARGO_TARGET_DIR']}/{systems.ARM}/debug/tf-plugin"
    # The suite starts itself again for each case, and proot puts qemu in front of those too.
    emulator = [programs.from_debian("proot"), "-q", f"{systems.qemu()} -L /usr/aarch64-linux-gnu"]
    check = ["check", arm_site / "tf_plugin_posix/plugin.so", "--timeout=120"]
    # proot itself refuses a name of 255 bytes.
    check.append("--expect-fail=names::longest")
    assert "passed" in wheels.run(*emulator, tool, *check).stdout


@pytest.mark.full
def test_tensorflow_for_arm_runs_a_job_and_catches_a_panic(arm_site, tmp_path):
    program = HASH_AND_PANIC + JOB.format(root=f"posix://{tmp_path}")
    output = systems.run_on_arm(program, arm_site)
    assert_hashed_and_caught(output)
    assert output.endswith("aarch64 45.0\n")
