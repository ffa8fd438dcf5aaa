"""All that can be checked of macOS without a Mac."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.packaging.users import wheels
from tests.platforms import toolchain
from tests.platforms.toolchain import MACOS
from tests.rig import CACHE, REPOSITORY, environments, suite

CRATES = ("sys", "sdk", "remote", "host", "cli", "readonly", "posix", "zip", "webdav", "cloud")


def clippy(*arguments, **options):
    command = ["cargo-zigbuild", "clippy", "--quiet", f"--target={MACOS}", "--all-targets"]
    toolchain.run(MACOS, *command, *arguments, "--", "-Dwarnings", **options)


def test_clippy():
    clippy(*(f"--package=tf-plugin-{name}" for name in CRATES))


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["--read-only"], ["--remote"]])
def test_clippy_on_a_new_crate(flags, tmp_path):
    subprocess.run([wheels.tool(), "new", "demofs", *flags], cwd=tmp_path, check=True)
    clippy(folder=tmp_path / "demofs")


@pytest.mark.full
def test_a_wheel_is_for_the_oldest_macos_of_tensorflow(tmp_path):
    build = ["cargo-zigbuild", "build", "--quiet", f"--target={MACOS}"]
    toolchain.run(MACOS, *build, "--package=tf-plugin-readonly")
    library = toolchain.TARGET_FOLDER / MACOS / "debug/libtf_plugin_readonly.dylib"
    wheel = wheels.build(tmp_path, f"--library={library}", "--scheme=readonly")
    assert wheel.platform == "macosx_12_0_arm64"
    assert (wheel.unpack() / "tf_plugin_readonly/plugin.so").exists()


@pytest.mark.full
def test_tensorflows_wheel_has_the_names_that_we_look_for(tmp_path):
    wanted = f"tensorflow=={environments.RELEASES['2.22']}"
    system = ["--no-deps", "--only-binary=:all:", "--platform=macosx_12_0_arm64"]
    wheels.run(sys.executable, "-m", "pip", "download", *system, f"--dest={tmp_path}", wanted)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        framework = wheel.read("tensorflow/libtensorflow_framework.2.dylib")
    for name in (b"@rpath/libtensorflow_framework.2.dylib", b"_TF_SetStatus", b"_TF_SetPayload"):
        assert name + b"\0" in framework


@pytest.fixture(scope="session")
def portable():
    """A folder that anyone may read, with the tool and posix:// as a Mac would have them."""
    variables = {"RUSTFLAGS": "--cfg=tf_plugin_portable", "CARGO_TARGET_DIR": f"{CACHE}/portable"}
    packages = ["--package=tf-plugin-cli", "--package=tf-plugin-posix"]
    build = ["cargo", "build", "--quiet", *packages]
    subprocess.run(build, cwd=REPOSITORY, env={**os.environ, **variables}, check=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for name in ("tf-plugin", "libtf_plugin_posix.so"):
            shutil.copy(CACHE / "portable/debug" / name, folder)
        yield Path(folder)


def test_the_portable_code_conforms(portable):
    library = portable / "libtf_plugin_posix.so"
    command = [portable / "tf-plugin", "check", library, "--json", "--denied=posix://{locked}"]
    # On a Mac nothing lets root give up its rights over files.
    user = "nobody" if os.geteuid() == 0 else None
    result = subprocess.run(command, env={"TMPDIR": str(portable)}, user=user, capture_output=True)
    cases = json.loads(result.stdout)["cases"]
    assert not [case for case in cases if case["outcome"] == "failed"]
    groups = {case["name"].split("::")[0] for case in cases if case["outcome"] == "passed"}
    assert {"denied", "fork", "leaks", "rivals", "trouble"} <= groups
    assert "leaks::heap" in {case["name"] for case in cases if case["outcome"] == "skipped"}


def test_the_portable_code_passes_the_training_jobs(portable, tmp_path):
    library = portable / "libtf_plugin_posix.so"
    suite.assert_jobs_pass("2.22", library, f"posix://{tmp_path}", os.environ)
