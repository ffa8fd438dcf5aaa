"""An author's path through the tools, outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig import CACHE, REPOSITORY, cargo, environments

# Fixed places and dates, so that cargo finds its earlier builds when nothing has changed.
WORK = CACHE / "authoring"
ENVIRONMENT = {
    **os.environ,
    "CARGO_TARGET_DIR": str(WORK / "target"),
    **{f"GIT_{role}_NAME": "tests" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "tests@localhost" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2000-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}
ENVIRONMENT.pop("PYTHONPATH", None)

C_SOURCES = REPOSITORY / "tests/rust/c-plugins/c"


def run(*command, cwd=None, succeeds=True, **variables):
    result = subprocess.run(
        command, cwd=cwd, env={**ENVIRONMENT, **variables}, capture_output=True, text=True
    )
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result


@pytest.fixture(scope="session", name="run")
def run_fixture():
    return run


@pytest.fixture(scope="session")
def tool():
    """The tool as `cargo run` builds it, in the checkout."""
    return cargo.binary("tf-plugin-cli")


@pytest.fixture(scope="session")
def git_url():
    """A repository of the checkout as it is now, uncommitted work included."""
    repository = WORK / "repository"
    shutil.rmtree(repository, ignore_errors=True)
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=REPOSITORY).stdout
    for name in listed.split("\0"):
        if (REPOSITORY / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, repository / name, follow_symlinks=False)
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run("git", *step, cwd=repository)
    return repository.as_uri()


@pytest.fixture(scope="session")
def installed_tool(git_url, tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    run(
        "cargo", "install", "--locked", "--git", git_url, "tf-plugin-cli", "--debug", "--root", root
    )
    return root / "bin" / "tf-plugin"


@pytest.fixture(scope="session")
def demofs(installed_tool, git_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    run(installed_tool, "new", "demofs", "--git", git_url, cwd=folder)
    return folder / "demofs"


@pytest.fixture(scope="session")
def wheel(installed_tool, demofs):
    printed = run(installed_tool, "wheel", "--out", "dist", cwd=demofs).stdout
    assert [demofs / printed.strip()] == list((demofs / "dist").iterdir())
    return demofs / Path(printed.strip())


@pytest.fixture(scope="session")
def library(run, tmp_path_factory):
    """A plugin in C. It needs TensorFlow's library, which stays out of a wheel, and another."""
    folder = tmp_path_factory.mktemp("c")
    shared = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-w"]
    parts = [C_SOURCES / f"reference{part}.c" for part in ("", "_files", "_names")]
    tensorflow = environments.site_packages(environments.tensorflow("2.22")) / "tensorflow"
    framework = ["-L", tensorflow, "-l:libtensorflow_framework.so.2"]
    run(*shared, *parts, *framework, "-o", "libhelper.so", cwd=folder)
    helper = ["-L.", "-lhelper", "-Wl,-rpath,$ORIGIN"]
    run(*shared, C_SOURCES / "correct.c", *helper, "-o", "libplain-c.so.1", cwd=folder)
    return folder / "libplain-c.so.1"
