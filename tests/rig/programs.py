"""Programs that do not come from PyPI or crates.io."""

import contextlib
import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.rig import CACHE


class Unavailable(Exception):
    """A program is missing, and this machine has no way to install it."""


def from_debian(program: str, package: str = "") -> Path:
    """Return a program on PATH, after installing its Debian package if need be."""
    if not shutil.which(program) and shutil.which("apt-get"):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        subprocess.run([*apt, "update", "--quiet"], check=True)
        subprocess.run([*apt, "install", "--quiet", "--yes", package or program], check=True)
    found = shutil.which(program)
    if not found:
        raise Unavailable(f"install {package or program}")
    return Path(found)


def from_conda_forge(package: str, version: str, program: str, *flags: str) -> Path:
    """Return a program from one version of a conda-forge package, kept in the cache folder."""
    return conda_prefix(f"{package}={version}", flags=flags) / "bin" / program


def conda_prefix(*packages: str, flags: Sequence[str] = ()) -> Path:
    """Return a folder in the cache that holds packages of conda-forge, such as "python=3.11"."""
    prefix = CACHE / "conda" / "+".join(packages).replace("=", "-")
    # Each package leaves a record here once its files are in place.
    with one_installer():
        records = (prefix.glob(f"conda-meta/{it.partition('=')[0]}-*.json") for it in packages)
        if not all(map(any, records)):
            if not shutil.which("micromamba"):
                raise Unavailable(f"install micromamba, which fetches {' '.join(packages)}")
            create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge", *flags]
            subprocess.run([*create, "--prefix", str(prefix), *packages], check=True)
    return prefix


@contextlib.contextmanager
def one_installer() -> Iterator[None]:
    """Keep the processes of a parallel run from installing over each other."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "programs.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
