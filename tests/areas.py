"""The areas of the tests. Each installs only what it needs."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from tests.rig import CACHE, REPOSITORY, bindings, cargo, environments, programs

PUBLISHED = [f"--package=tf-plugin-{name}" for name in ("sys", "sdk", "remote", "host", "cli")]
CLOUD = "--package=tf-plugin-cloud"

# One process more than a small machine has cores, because many tests wait on a timeout.
IN_PARALLEL = ("--numprocesses=3", "--maxschedchunk=1")


@dataclass
class Run:
    """Runs one area's commands from the top of the checkout. A command that fails raises."""

    # Only tests with this in their names run.
    keyword: str = ""
    # The reasons for what was skipped.
    skips: list[str] = field(default_factory=list)

    def command(self, *command: str | Path, **variables: str) -> None:
        print("$", *command, flush=True)
        subprocess.run(command, cwd=REPOSITORY, env={**os.environ, **variables}, check=True)

    def clippy(self, *arguments: str) -> None:
        self.command("cargo", "clippy", "--quiet", "--locked", *arguments, "--", "-Dwarnings")

    def cargo_test(self, *arguments: str, **variables: str) -> None:
        test = ["cargo", "test", "--quiet", "--locked", "--no-fail-fast"]
        self.command(*test, *arguments, *self.keyword.split(), **variables)

    def pytest(self, python: Path, *arguments: str) -> None:
        with tempfile.NamedTemporaryFile() as report:
            options = ["--quiet", f"--junit-xml={report.name}", "-k", self.keyword]
            self.command(python, "-m", "pytest", *options, *arguments)
            skipped = ElementTree.parse(report).iter("skipped")
            self.skips.extend(skip.get("message", "") for skip in skipped)


def lint(run: Run) -> None:
    """rustfmt, ruff and mypy, and clippy on what `cargo test` builds"""
    run.command("cargo", "fmt", "--all", "--check")
    run.clippy("--all-targets")
    python = environments.tools()
    run.command(python, "-m", "ruff", "check", "--quiet")
    run.command(python, "-m", "ruff", "format", "--check", "--quiet")
    run.command(python, "-m", "mypy")


def rust(run: Run) -> None:
    """plain `cargo test`: the SDK, the kit, the host, the tool and the manual's examples"""
    run.cargo_test()


def tensorflow(run: Run) -> None:
    """real jobs on the local plugins, and a comparison with the built-in filesystem"""
    plugin = cargo.library("tf-plugin-posix")
    for release in environments.chosen_releases():
        with tempfile.TemporaryDirectory() as root:
            folders = ["tests/tensorflow/jobs", "tests/tensorflow/local"]
            options = [f"--plugin={plugin}", f"--root=posix://{root}"]
            run.pytest(environments.tensorflow(release), *folders, *options)


def clippy(run: Run) -> None:
    """clippy on every crate and on each feature alone, and rustdoc"""
    run.clippy("--workspace", "--all-targets", "--all-features")
    run.clippy("--package=tf-plugin-sdk")
    for scheme in ("s3", "az", "http"):
        run.clippy(CLOUD, "--no-default-features", f"--features={scheme}")
    doc = ["cargo", "doc", "--quiet", "--no-deps", "--all-features", *PUBLISHED]
    run.command(*doc, RUSTDOCFLAGS="-Dwarnings")


def msrv(run: Run) -> None:
    """the published crates compile with the Rust that they name"""
    version = cargo.rust_version("tf-plugin-sdk")
    old_cargo = programs.from_conda_forge("rust", version, "cargo")
    target = f"--target-dir={CACHE}/target-{version}"
    check = ["check", "--quiet", "--locked", "--all-features", target, *PUBLISHED]
    run.command(old_cargo, *check, RUSTC=str(old_cargo.with_name("rustc")))


def valgrind(run: Run) -> None:
    """the raw-ABI tests, checked for memory faults and leaks"""
    checker = [str(programs.from_debian("valgrind")), "--quiet", "--error-exitcode=99"]
    checker += ["--leak-check=full"]
    checker += [f"--{what}-leak-kinds=definite,indirect" for what in ("errors-for", "show")]
    runner = f"target.'cfg(unix)'.runner={json.dumps(checker)}"
    run.cargo_test("--package=abi", "--config", runner, RUST_BACKTRACE="0")


def headers(run: Run) -> None:
    """the bindings agree with the headers of TensorFlow 2.21 and 2.22"""
    bindings.check()


def fidelity(run: Run) -> None:
    """the mock host makes the same calls as TensorFlow"""
    run.pytest(environments.tools(), "tests/tensorflow/fidelity")


def opendal(run: Run) -> None:
    """the manual's recipe for OpenDAL passes the suite"""
    run.cargo_test("--package=opendal-recipe")


def authoring(run: Run) -> None:
    """install, new, test, wheel and import, outside the checkout"""
    # The README's first command.
    run.command("cargo", "run", "--quiet", "--", "check", "plugins/posix")
    run.pytest(environments.tools(), "tests/packaging/authoring", "tests/test_runner.py")


def users(run: Run) -> None:
    """the wheel's Python, with Keras, TensorBoard and old systems"""
    run.pytest(environments.clients(), "tests/packaging/users")


def cloud(run: Run) -> None:
    """s3:// and http://, against local servers and a faulty proxy"""
    run.cargo_test(CLOUD)
    run.pytest(environments.clients(), "plugins/cloud/tests", "-m", "not azurite", *IN_PARALLEL)


def azure(run: Run) -> None:
    """az://, against Azurite"""
    programs.from_debian("npm")
    run.pytest(environments.clients(), "plugins/cloud/tests", "-m", "azurite", *IN_PARALLEL)


def archives(run: Run) -> None:
    """zip://, on local archives and on S3"""
    run.cargo_test("--package=tf-plugin-zip")
    run.pytest(environments.clients(), "plugins/zip/tests")


def webdav(run: Run) -> None:
    """dav://, against nginx, Apache, lighttpd, rclone and WsgiDAV"""
    run.cargo_test("--package=tf-plugin-webdav")
    run.pytest(environments.clients(), "plugins/webdav/tests")


def hdfs(run: Run) -> None:
    """hdfs://, against Hadoop's own daemons"""
    run.cargo_test("--package=tf-plugin-hdfs")
    run.pytest(environments.clients(), "plugins/hdfs/tests")


def macos(run: Run) -> None:
    """clippy for macOS, and the code that it selects, run on Linux"""
    run.pytest(environments.tools(), "tests/platforms/test_macos.py")


def windows(run: Run) -> None:
    """the plugins, the wheel and the tool under wine; only when named, or with --full"""
    run.pytest(environments.clients(), "tests/platforms/test_windows.py")


Areas = dict[str, Callable[[Run], None]]

# These need only Rust, a C compiler and Python.
USUAL: Areas = {"lint": lint, "rust": rust, "tensorflow": tensorflow}

REST: Areas = {
    "clippy": clippy,
    "msrv": msrv,
    "valgrind": valgrind,
    "bindings": headers,
    "fidelity": fidelity,
    "opendal": opendal,
    "authoring": authoring,
    "users": users,
    "cloud": cloud,
    "azure": azure,
    "zip": archives,
    "webdav": webdav,
    "hdfs": hdfs,
    "macos": macos,
}

ALL: Areas = {**USUAL, **REST, "windows": windows}
