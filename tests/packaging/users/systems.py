"""Real Python and TensorFlow on other systems: the oldest glibc, and an emulated ARM server."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from tests.packaging.users.wheels import run
from tests.rig import CACHE, environments, loopback, programs

ARM = "aarch64-unknown-linux-gnu"


class OldSystem:
    """TensorFlow 2.12 on the glibc 2.17 of CentOS 7, which is all that its wheel asks for."""

    def __init__(self, folder: Path) -> None:
        prefix = programs.conda_prefix(
            "python=3.11", "libstdcxx", "patchelf", "sysroot_linux-64=2.17"
        )
        glibc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
        # That loader crashes Python when it is run as a command, so a copy of Python names it.
        self._python = Path(shutil.copy(prefix / "bin/python", folder))
        run(prefix / "bin/patchelf", "--set-interpreter", glibc / "ld-2.17.so", self._python)
        self._variables = {
            "LD_LIBRARY_PATH": f"{glibc}:{prefix / 'lib'}",
            # This machine's programs, such as the `uname` that pip tries, need its own glibc.
            "PATH": str(folder),
            "PYTHONHOME": str(prefix),
        }
        self._packages = environments.site_packages(environments.tensorflow("2.12"))

    def install(
        self, wheel: Path, site: Path, succeeds: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Install a wheel with this system's pip, which judges its tag."""
        pip = ["-m", "pip", "install", "--no-index", "--no-compile", f"--target={site}"]
        environment = loopback.environment(self._variables)
        return run(self._python, *pip, wheel, env=environment, succeeds=succeeds)

    def run(self, program: str, site: Path, **variables: str) -> str:
        """Return what a program prints."""
        variables = {**self._variables, "PYTHONPATH": f"{site}:{self._packages}", **variables}
        return run(self._python, "-c", program, env=loopback.environment(variables)).stdout


def rust_for_arm() -> dict[str, str]:
    """Return the variables that stand in for `rustup target add`."""
    prefix = programs.conda_prefix("rust=1.88", f"rust-std-{ARM}=1.88")
    return {"RUSTC": str(prefix / "bin/rustc"), "CARGO_TARGET_DIR": str(CACHE / "target-arm")}


def qemu() -> Path:
    return programs.from_debian("qemu-aarch64", "qemu-user")


def run_on_arm(program: str, site: Path) -> str:
    """Return what a program prints under TensorFlow's own ARM wheel and glibc 2.28."""
    prefix = programs.conda_prefix(
        "python=3.11", "libstdcxx", "sysroot_linux-aarch64=2.28", flags=["--platform=linux-aarch64"]
    )
    requirement = f"tensorflow=={environments.RELEASES['2.21']}"
    packages = CACHE / f"arm-{requirement}"
    if not packages.is_dir():
        tags = ("manylinux2014", "manylinux_2_27", "manylinux_2_28")
        pip = ["-m", "pip", "install", "--only-binary=:all:", "--python-version=3.11"]
        pip += [f"--platform={tag}_aarch64" for tag in tags]
        run(sys.executable, *pip, "--no-compile", f"--target={packages}", requirement)
    sysroot = prefix / "aarch64-conda-linux-gnu/sysroot"
    emulator = (qemu(), "-L", str(sysroot), "-E", f"LD_LIBRARY_PATH={prefix / 'lib'}")
    environment = loopback.environment({"PYTHONPATH": f"{site}:{packages}"})
    return run(*emulator, prefix / "bin/python", "-c", program, env=environment).stdout
