"""Builds and installs wheels, and runs the programs that use them."""

from __future__ import annotations

import functools
import os
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.rig import REPOSITORY, cargo


def run(
    *command: str | Path, env: Mapping[str, str] | None = None, succeeds: bool = True
) -> subprocess.CompletedProcess[str]:
    """Run a command from the top of the checkout, and show its output if it surprises."""
    result = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result


def run_inside(python: Path, env: Mapping[str, str], files: Sequence[str], cases: str = "") -> None:
    """Run test files of the folder `inside` in a user's Python."""
    paths = [f"tests/packaging/users/inside/{name}" for name in files]
    result = run(python, "-m", "pytest", "--quiet", *paths, "-k", cases, env=env)
    assert "skipped" not in result.stdout, result.stdout
    assert "tf-plugin could not" not in result.stdout + result.stderr


@dataclass
class Wheel:
    file: Path
    # What the command told its user.
    messages: str

    @property
    def platform(self) -> str:
        """The tag in its modern form, such as manylinux_2_17_x86_64."""
        return self.file.stem.rpartition("-")[2].rpartition(".")[2]

    def unpack(self) -> Path:
        """Return a folder for PYTHONPATH, whatever system the wheel is for."""
        site = self.file.with_name("site")
        with zipfile.ZipFile(self.file) as files:
            files.extractall(site)
        return site


@functools.cache
def tool() -> Path:
    return cargo.binary("tf-plugin-cli")


def build(out: Path, *arguments: str | Path, **variables: str) -> Wheel:
    """Run `tf-plugin wheel`."""
    command = [tool(), "wheel", *arguments, f"--out={out}"]
    result = run(*command, env={**os.environ, **variables})
    return Wheel(Path(result.stdout.strip()), result.stderr)
