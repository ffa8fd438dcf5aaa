"""Builds workspace packages and finds what cargo made."""

import json
import subprocess
from pathlib import Path
from typing import Any

from tests.rig import REPOSITORY


def library(package: str, *, release: bool = True) -> Path:
    """Build a plugin and return its shared library."""
    files = _build(package, "cdylib", release)["filenames"]
    return next(Path(name) for name in files if name.endswith(".so"))


def binary(package: str, *, release: bool = False) -> Path:
    """Build a package and return its program."""
    return Path(_build(package, "bin", release)["executable"])


def metadata() -> Any:
    """Describe the workspace and its own packages."""
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    return json.loads(subprocess.check_output(command, cwd=REPOSITORY))


def rust_version(package: str) -> str:
    """Return the oldest Rust that a package claims to build with."""
    return next(str(p["rust_version"]) for p in metadata()["packages"] if p["name"] == package)


def _build(package: str, kind: str, release: bool) -> Any:
    command = ["cargo", "build", "--quiet", "--message-format=json-render-diagnostics"]
    command += ["--package", package, "--profile", "release" if release else "dev"]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    messages = (json.loads(line) for line in output.splitlines())
    artifacts = [m for m in messages if m["reason"] == "compiler-artifact"]
    # Dependencies come first, so the last match belongs to the package itself.
    return [artifact for artifact in artifacts if kind in artifact["target"]["kind"]][-1]
