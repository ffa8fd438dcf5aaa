"""Runs the project's checks. With no arguments it runs all but the slowest."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Union
from xml.etree import ElementTree

from harness import REPOSITORY, bindings, cargo, environments, programs

PUBLISHED = [
    "tf-plugin-sys",
    "tf-plugin-sdk",
    "tf-plugin-remote",
    "tf-plugin-host",
    "tf-plugin-cli",
]
CLOUD = "tf-plugin-cloud"

# What the check that is running has skipped, with the reasons.
skips: list[str] = []


def run(*command: Union[str, Path], **variables: str) -> None:
    """Run a command from the top of the checkout, and raise if it fails."""
    print("$", *command, flush=True)
    subprocess.run(command, cwd=REPOSITORY, env={**os.environ, **variables}, check=True)


def pytest(python: Path, *arguments: str) -> None:
    """Run pytest with one environment's interpreter, and take note of what it skips."""
    with tempfile.NamedTemporaryFile() as report:
        run(python, "-m", "pytest", "--quiet", f"--junit-xml={report.name}", *arguments)
        skips.extend(skip.get("message", "") for skip in ElementTree.parse(report).iter("skipped"))


def lint() -> None:
    """rustfmt, clippy, rustdoc, ruff and mypy"""
    run("cargo", "fmt", "--all", "--check")
    clippy = ["cargo", "clippy", "--quiet", "--locked"]
    run(*clippy, "--workspace", "--all-targets", "--all-features", "--", "--deny", "warnings")
    run(*clippy, "--package", "tf-plugin-sdk", "--", "--deny", "warnings")
    for scheme in ("s3", "az", "http"):
        alone = ["--no-default-features", f"--features={scheme}"]
        run(*clippy, "--package", CLOUD, *alone, "--", "--deny", "warnings")
    libraries = [f"--package={name}" for name in PUBLISHED]
    run(
        "cargo",
        "doc",
        "--quiet",
        "--no-deps",
        "--all-features",
        *libraries,
        RUSTDOCFLAGS="-Dwarnings",
    )

    python = environments.tools()
    run(python, "-m", "ruff", "check", "--quiet")
    run(python, "-m", "ruff", "format", "--check", "--quiet")
    run(python, "-m", "mypy")


def rust() -> None:
    """unit tests, conformance suites and the manual's examples"""
    workspace = ["--workspace", "--exclude", CLOUD, "--all-features"]
    run("cargo", "test", "--quiet", "--locked", "--no-fail-fast", *workspace)


def valgrind() -> None:
    """the raw-ABI tests, checked for memory faults and leaks"""
    checker = [str(programs.from_debian("valgrind")), "--quiet", "--error-exitcode=99"]
    leaks = "definite,indirect"
    checker += [
        "--leak-check=full",
        f"--errors-for-leak-kinds={leaks}",
        f"--show-leak-kinds={leaks}",
    ]
    runner = f"target.'cfg(unix)'.runner={json.dumps(checker)}"
    run("cargo", "test", "--quiet", "--package", "abi", "--config", runner, RUST_BACKTRACE="0")


def msrv() -> None:
    """the published crates compile with the Rust that they name"""
    version = cargo.rust_version(PUBLISHED[0])
    old_cargo = programs.from_conda_forge("rust", version, "cargo")
    packages = [f"--package={name}" for name in PUBLISHED]
    target = environments.CACHE / f"target-{version}"
    check = ["check", "--quiet", "--locked", "--all-features", f"--target-dir={target}"]
    run(old_cargo, *check, *packages, RUSTC=str(old_cargo.with_name("rustc")))


def tensorflow() -> None:
    """one release build of each local plugin, in each TensorFlow release"""
    plugin = cargo.library("tf-plugin-posix")
    for release in environments.chosen_releases():
        with tempfile.TemporaryDirectory() as root:
            options = [f"--plugin={plugin}", f"--root=posix://{root}"]
            pytest(environments.tensorflow(release), "tests/jobs", "tests/local", *options)


def fidelity() -> None:
    """the mock host makes the same calls as TensorFlow"""
    pytest(environments.tools(), "tests/fidelity")


def authoring() -> None:
    """install, new, test, wheel and import, outside the checkout"""
    pytest(environments.tools(), "tests/authoring", "tests/test_runner.py")


def cloud() -> None:
    """the cloud plugin against local servers"""
    programs.from_debian("npm")
    run("cargo", "test", "--quiet", "--locked", "--package", CLOUD)
    pytest(environments.for_tests("cloud"), "tests/cloud")


def users() -> None:
    """wheels on old systems, Keras and TensorBoard"""
    pytest(environments.for_tests("cloud"), "tests/users")


def archives() -> None:
    """the zip plugin, on local archives and on S3"""
    pytest(environments.for_tests("cloud"), "tests/archives")


def webdav() -> None:
    """the WebDAV plugin against WsgiDAV and rclone"""
    pytest(environments.for_tests("webdav"), "tests/webdav")


def hdfs() -> None:
    """the HDFS plugin against Hadoop's own daemons"""
    pytest(environments.for_tests("cloud"), "tests/hdfs")


CHECKS: dict[str, Callable[[], None]] = {
    "lint": lint,
    "rust": rust,
    "valgrind": valgrind,
    "msrv": msrv,
    "bindings": bindings.check,
    "tensorflow": tensorflow,
    "fidelity": fidelity,
    "authoring": authoring,
    "cloud": cloud,
    "users": users,
    "zip": archives,
    "webdav": webdav,
    "hdfs": hdfs,
}

# It installs a second Rust toolchain.
FULL_ONLY = ["msrv"]

BENCHMARKS = {
    "benchmarks": "benchmarks",
    "cloud-benchmarks": "benchmarks.cloud",
    "zip-benchmarks": "archives",
    "webdav-benchmarks": "webdav.benchmark",
    "hdfs-benchmarks": "hdfs.benchmark",
}


def parse_arguments() -> argparse.Namespace:
    """Read the command line, or exit with the usage."""
    checks = "\n".join(f"  {name:12}{check.__doc__}" for name, check in CHECKS.items())
    benchmarks = "\n".join(f"  tests/run {name}" for name in BENCHMARKS)
    parser = argparse.ArgumentParser(
        prog="tests/run",
        description=__doc__,
        epilog=f"checks:\n{checks}\n\nto measure speed:\n{benchmarks}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("checks", nargs="*", metavar="CHECK")
    parser.add_argument("--strict", action="store_true", help="fail if anything is skipped")
    parser.add_argument(
        "--full",
        action="store_true",
        help="add every release, the large objects and the slow tests",
    )
    every = ",".join(environments.RELEASES)
    parser.add_argument("--releases", help="TensorFlow releases, such as 2.16,2.22")
    parser.add_argument(
        "--all-releases", dest="releases", action="store_const", const=every, help=every
    )
    parser.add_argument("--write", action="store_true", help="regenerate the bindings first")
    arguments = parser.parse_args()
    for name in set(arguments.checks) - set(CHECKS):
        parser.error(f"there is no check {name!r}: choose from {', '.join(CHECKS)}")
    return arguments


def attempt(name: str) -> str:
    """Run one check and say how it went."""
    print(f"\n=== {name}: {CHECKS[name].__doc__}", flush=True)
    skips.clear()
    try:
        CHECKS[name]()
    except programs.Unavailable as reason:
        skips.append(str(reason))
    except (subprocess.CalledProcessError, bindings.Drift) as error:
        print(error, flush=True)
        return "FAILED"
    return f"SKIPPED: {'; '.join(sorted(set(skips)))}" if skips else "passed"


def main() -> int:
    """Run the chosen checks to the end, and fail if any did."""
    if len(sys.argv) > 1 and sys.argv[1] in BENCHMARKS:
        return subprocess.call([sys.executable, "-m", BENCHMARKS[sys.argv[1]], *sys.argv[2:]])
    arguments = parse_arguments()
    if arguments.full:
        os.environ.update(TESTS_FULL="1", TENSORFLOW_RELEASES=",".join(environments.RELEASES))
    if arguments.releases:
        os.environ["TENSORFLOW_RELEASES"] = arguments.releases
    environments.chosen_releases()
    if arguments.write:
        bindings.write()

    summary, outcomes = [], []
    for name in arguments.checks or (it for it in CHECKS if arguments.full or it not in FULL_ONLY):
        start = time.monotonic()
        outcomes.append(attempt(name))
        summary.append(f"{name:12}{time.monotonic() - start:5.0f} s  {outcomes[-1]}")
    print("\n=== summary", *summary, sep="\n")
    has_skips = any(outcome.startswith("SKIPPED") for outcome in outcomes)
    return int("FAILED" in outcomes or (arguments.strict and has_skips))


if __name__ == "__main__":
    sys.exit(main())
