"""The plugins, the wheel and the tool, built for Windows and run under wine."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.packaging.users import wheels
from tests.platforms import toolchain, wine
from tests.platforms.toolchain import WINDOWS
from tests.rig import REPOSITORY, cargo, environments, loopback, servers
from tests.rig.stores import Bucket

PLUGINS = [f"--package=tf-plugin-{name}" for name in ("readonly", "cloud", "webdav", "zip")]
BUILT = toolchain.TARGET_FOLDER / WINDOWS / "debug"

SAVE = """
import sys, tensorflow as tf
checkpoint = tf.train.Checkpoint(value=tf.Variable(0))
manager = tf.train.CheckpointManager(checkpoint, sys.argv[1], max_to_keep=2)
checkpoint.restore(manager.latest_checkpoint)
print(int(checkpoint.value))
checkpoint.value.assign_add(1)
manager.save()
"""

READ_TWICE = """
import sys, tensorflow as tf, tf_plugin_cloud
assert all(len(tf.io.read_file(sys.argv[1]).numpy()) == 3 << 20 for _ in range(2))
print(tf_plugin_cloud.stats()["s3"]["cache_hits"])
"""


def build(*arguments, **options):
    toolchain.run(
        WINDOWS, "cargo", "build", "--quiet", f"--target={WINDOWS}", *arguments, **options
    )


def output_of(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def windows():
    build("--package=tf-plugin-cli", *PLUGINS)
    with wine.Wine() as windows:
        yield windows


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with servers.Minio(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(server):
    return Bucket(server)


@pytest.fixture(scope="session")
def user(windows, tmp_path_factory):
    """The variables of a user who has installed the cloud wheel with pip."""
    folder = tmp_path_factory.mktemp("user")
    library = folder / "stripped.dll"
    wheels.run("x86_64-w64-mingw32-strip", "-o", library, BUILT / "tf_plugin_cloud.dll")
    schemes = [f"--scheme={name}" for name in ("s3", "s3a", "az", "http", "https")]
    wheel = wheels.build(folder, "plugins/cloud", f"--library={library}", *schemes)
    assert wheel.platform == "win_amd64"
    variables = {"PYTHONUSERBASE": wine.path(folder), "PYTHONDONTWRITEBYTECODE": None}
    install = ["-m", "pip", "install", "--no-index", "--user", wine.path(wheel.file)]
    output_of(windows.run(windows.python, *install, **variables))
    return variables


@pytest.fixture
def python(windows, user, bucket):
    def python(*arguments, release="2.22", **variables):
        packages = f"{wine.path(wine.tensorflow(release))};{wine.path(REPOSITORY)}"
        store = {**bucket.variables(bucket.server.url), "USERS_ROOT": bucket.root("")}
        variables = {**user, **store, "PYTHONPATH": packages, **variables}
        return windows.run(windows.python, *arguments, **variables)

    return python


@pytest.fixture
def check(windows):
    """Runs the tool's suite, and gives the cases by their outcome."""

    def check(library, *flags, **variables):
        tool = [BUILT / "tf-plugin.exe", "check", wine.path(BUILT / library), "--json"]
        result = windows.run(*tool, *flags, **variables)
        assert result.stdout, result.stderr
        cases = json.loads(result.stdout)["cases"]
        found = {"passed": {}, "skipped": {}, "failed": {}}
        for case in cases:
            found[case["outcome"]][case["name"]] = case
        print(json.dumps(found["failed"], indent=2))
        return found

    return check


@pytest.fixture
def scaffold(windows, tmp_path):
    """A crate that the tool has written under wine."""
    new = ["new", "demofs", f"--path={wine.path(REPOSITORY)}"]
    output_of(windows.run(BUILT / "tf-plugin.exe", *new, folder=tmp_path))
    manifest = tmp_path / "demofs/Cargo.toml"
    manifest.write_text(re.sub(r"\\+", "/", manifest.read_text()).replace("Z:", ""))
    return manifest.parent


def test_clippy():
    crates = [f"--package=tf-plugin-{name}" for name in ("sdk", "remote", "host", "cli")]
    clippy = ["cargo", "clippy", "--quiet", f"--target={WINDOWS}", "--all-targets"]
    # That lint cannot see the `const` where MinGW has no thread-locals of its own.
    lints = ["-Dwarnings", "-Aclippy::missing_const_for_thread_local"]
    toolchain.run(WINDOWS, *clippy, *crates, *PLUGINS, "--", *lints)


def test_the_training_jobs_pass_on_s3(python, bucket):
    library = output_of(python("-c", "import tf_plugin_cloud as it; print(it.LIBRARY)")).strip()
    options = [f"--plugin={library}", f"--root={bucket.root('')}", "-k", "not fork and not child"]
    jobs = python("-m", "pytest", "-q", "tests/tensorflow/jobs", *options, TF_PLUGIN_AUTOLOAD="0")
    assert "skipped" not in output_of(jobs)


def test_keras_and_the_adapters_work(python):
    files = [f"tests/packaging/users/inside/test_{name}.py" for name in ("keras", "checkpoints")]
    # One needs posix://, and the others expect the slash with which Linux joins names.
    left_out = "kill_at_any_step or what_tensorflow_reads or damaged_state or swept or bracket"
    assert "skipped" not in output_of(python("-m", "pytest", "-q", *files, f"-knot ({left_out})"))


def test_a_checkpoint_moves_between_windows_and_linux(python, bucket):
    folder = f"{bucket.root('')}/run"
    register = "import tensorflow as tf; tf.experimental.register_filesystem_plugin(%r)"
    program = register % str(cargo.library("tf-plugin-cloud", release=False)) + SAVE
    linux = [environments.tensorflow("2.22"), "-c", program, folder]
    environment = loopback.environment(bucket.variables(bucket.server.url))
    assert output_of(python("-c", SAVE, folder)).strip() == "0"
    assert wheels.run(*linux, env=environment).stdout.strip() == "1"
    assert output_of(python("-c", SAVE, folder)).strip() == "2"
    keys = bucket.keys()
    assert not [key for key in keys if "\\" in key or "ckpt-1" in key]


def test_the_disk_cache_works_in_the_users_profile_and_nowhere_else(python, bucket, tmp_path):
    bucket.put_all({"file": bytes(3 << 20)})
    home = output_of(python("-c", "import os; print(os.environ['USERPROFILE'])")).strip()

    def hits(folder):
        cache = {"TF_PLUGIN_S3_DISK_CACHE_DIR": folder, "TF_PLUGIN_S3_DISK_CACHE_CAPACITY": "64MiB"}
        return int(output_of(python("-c", READ_TWICE, f"{bucket.root('')}/file", **cache)))

    assert hits(f"{home}\\cache") > 0
    assert hits(wine.path(tmp_path)) == 0


def test_an_older_tensorflow_gets_a_message(python):
    result = python("-c", "import tf_plugin_cloud", release="2.19")
    assert "ImportError: On this system tf_plugin_cloud needs TensorFlow 2.20" in result.stderr


def test_the_readonly_plugin_conforms_and_skips_have_reasons(check):
    cases = check("tf_plugin_readonly.dll", "--profile=read-only")
    assert not cases["failed"]
    assert len(cases["passed"]) > 100
    assert "no fork" in cases["skipped"]["fork::child_reads"]["reason"]
    assert "heap checker" in cases["skipped"]["leaks::heap"]["reason"]


def test_the_cloud_plugin_conforms(check, bucket):
    flags = ["--profile=object-store", "--scheme=s3", f"--root={bucket.root('')}"]
    cases = check("tf_plugin_cloud.dll", *flags, **bucket.variables(bucket.server.url))
    assert not cases["failed"]
    assert len(cases["passed"]) > 250


def test_the_webdav_plugin_conforms(check, tmp_path):
    from plugins.webdav.tests.servers import login
    from plugins.webdav.tests.web_servers import Apache

    with Apache(tmp_path) as server:
        root = f"--root=dav://{server.address}/{server.new_directory().name}"
        flags = ["--profile=object-store", "--with=real-directories,strict-parents", root]
        cases = check("tf_plugin_webdav.dll", *flags, **login(server.address))
    assert not cases["failed"]
    assert len(cases["passed"]) > 250


def test_the_zip_plugin_conforms(windows, check, tmp_path):
    output_of(windows.run(BUILT / "tf-plugin.exe", "fixture", wine.path(tmp_path / "tree")))
    pack = [sys.executable, "-m", "zipfile", "-c", "../a.zip", *os.listdir(tmp_path / "tree")]
    subprocess.run(pack, cwd=tmp_path / "tree", check=True)
    flags = [f"--fixture={wine.path(tmp_path / 'tree')}", f"--root=zip:///Z:{tmp_path}/a.zip"]
    cases = check("tf_plugin_zip.dll", "--profile=read-only", *flags)
    assert not cases["failed"]
    assert len(cases["passed"]) > 100


def test_a_new_crate_conforms_and_becomes_a_wheel(windows, check, scaffold, tmp_path):
    build(folder=scaffold)
    cases = check("demofs.dll", "--denied=demofs://{locked}")
    assert not cases["failed"]
    assert len(cases["passed"]) > 250
    # pip finds its index and its certificates as it does on this machine.
    index = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    online = {"http_proxy": None, "https_proxy": None, **index}
    wheel = ["wheel", f"--library={wine.path(BUILT / 'demofs.dll')}"]
    output_of(windows.run(BUILT / "tf-plugin.exe", *wheel, folder=tmp_path, **online))
    assert (tmp_path / "dist/demofs-0.1.0-py3-none-win_amd64.whl").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "group"),
    [
        ("fs::remove_file(", "fs::metadata(", "delete_file::"),
        (".append(true)", ".write(true)", "new_appendable_file::"),
        ("Ok(fs::create_dir(uri.local_path()?)?)", "std::process::abort()", "create_dir::"),
    ],
)
def test_a_broken_plugin_is_caught(check, scaffold, right, wrong, group):
    source = scaffold / "src/lib.rs"
    text = source.read_text().replace(right, wrong)
    source.write_text(text.replace("(uri.local_path()?)?)\n", "(uri.local_path()?).map(drop)?)\n"))
    build(folder=scaffold)
    assert check("demofs.dll", f"--filter={group}")["failed"]
