"""Windows programs under wine, with Python and TensorFlow for Windows."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.rig import CACHE, REPOSITORY, environments, loopback, programs

_HOME = CACHE / "wine"

# Rust's standard library imports this function, and wine 8 lacks it.
_RANDOM = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T len) {
  return SystemFunction036(bytes, (ULONG)len);
}
"""


def path(local: Path) -> str:
    """Return what Windows programs call a local path."""
    return "Z:" + str(local).replace("/", "\\")


def packages(name: str, requirements: Sequence[str]) -> Path:
    """Return a folder for PYTHONPATH, with packages for Windows."""
    folder = _HOME / name
    if not folder.exists():
        partial = folder.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        system = ["--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:"]
        install = ["-m", "pip", "install", "--quiet", f"--target={partial}", *system]
        subprocess.run([sys.executable, *install, *requirements], check=True)
        partial.rename(folder)
    return folder


def tensorflow(release: str) -> Path:
    wanted = [f"tensorflow=={environments.RELEASES[release]}", "tensorboard", "pytest", "colorama"]
    return packages(f"tensorflow-{release}", wanted)


class Wine:
    """Its server runs for the length of a `with` block."""

    def __init__(self) -> None:
        self._wine = programs.from_debian("wine")
        prefix = programs.conda_prefix("python=3.11", "pip=25", flags=["--platform=win-64"])
        self.python = prefix / "python.exe"
        # On Linux, micromamba puts a package that is for any system where Linux would look.
        pip = (prefix / "lib/python3.11/site-packages/pip", prefix / "Lib/site-packages/pip")
        shutil.copytree(*pip, dirs_exist_ok=True)
        self._variables = {
            "WINEPREFIX": str(_HOME / "prefix"),
            "WINEDEBUG": "-all",
            # Conda's C runtime has functions that wine's lacks.
            "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
            "WINEPATH": f"{path(prefix)};{path(prefix / 'Library/bin')}",
            "LANG": "C.UTF-8",
        }

    def __enter__(self) -> Wine:
        random = _HOME / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
        (_HOME / "prefix").mkdir(parents=True, exist_ok=True)
        self._server("--persistent")
        # Its services would otherwise keep the first program's pipes open.
        boot = [str(self._wine), "winecfg", "-v", "win10"]
        subprocess.run(boot, env=loopback.environment(self._variables), check=True)
        if not random.exists():
            compiler = programs.from_debian("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32")
            command = [str(compiler), "-shared", "-xc", "-", "-ladvapi32", f"-o{random}"]
            subprocess.run(command, input=_RANDOM, text=True, check=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._server("--kill")

    def _server(self, flag: str) -> None:
        """Steer the server of our own prefix."""
        subprocess.run(["wineserver", flag], env=loopback.environment(self._variables))

    def run(
        self, *command: str | Path, folder: Path = REPOSITORY, **variables: str | None
    ) -> subprocess.CompletedProcess[str]:
        environment = loopback.environment({**self._variables, **variables})
        return subprocess.run(
            [self._wine, *command],
            cwd=folder,
            env=environment,
            input="",
            capture_output=True,
            text=True,
            timeout=900,
        )
