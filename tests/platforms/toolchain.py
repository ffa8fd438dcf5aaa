"""A Rust from conda-forge that compiles for macOS and for Windows."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.rig import CACHE, REPOSITORY, environments, programs

MACOS = "aarch64-apple-darwin"
WINDOWS = "x86_64-pc-windows-gnu"
TARGET_FOLDER = CACHE / "target-cross"

_VERSION = "1.96.0"
_PACKAGES = ("rust", "rust-src", f"rust-std-{MACOS}", "rust-std-x86_64-unknown-linux-gnu")


@functools.cache
def variables(target: str) -> dict[str, str]:
    """Return an environment in which `cargo` builds for `target`."""
    prefix = programs.conda_prefix(*(f"{it}={_VERSION}" for it in _PACKAGES), flags=["--no-deps"])
    folders = [prefix / "bin"]
    if target == MACOS:
        # Zig has the headers and the linker that a Mac's own tools would bring.
        folders.append(environments.python("zig", ["cargo-zigbuild", "ziglang"]).parent)
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "CARGO_TARGET_DIR": str(TARGET_FOLDER),
    }
    environment.pop("CARGO", None)
    if target == WINDOWS:
        programs.from_debian("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32")
        _add_windows_library(prefix, environment)
    return environment


def run(target: str, *command: str | Path, folder: Path = REPOSITORY) -> None:
    subprocess.run(command, cwd=folder, env=variables(target), check=True)


def _add_windows_library(prefix: Path, environment: dict[str, str]) -> None:
    """Compile the standard library, which conda-forge has only for Microsoft's linker."""
    library = prefix / f"lib/rustlib/{WINDOWS}/lib"
    if any(library.glob("libtest-*.rlib")):
        return
    library.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        unstable = {**environment, "RUSTC_BOOTSTRAP": "1", "CARGO_TARGET_DIR": scratch}
        run = functools.partial(subprocess.run, cwd=scratch, env=unstable, check=True)
        for name in ("rsbegin", "rsend"):
            source = prefix / f"lib/rustlib/src/rust/library/rtstartup/{name}.rs"
            run(["rustc", f"--target={WINDOWS}", "--emit=obj", source, "-o", library / f"{name}.o"])
        run(["cargo", "init", "--quiet", "--lib", "--vcs=none", "--name=empty"])
        crates = "-Zbuild-std=std,panic_unwind,panic_abort,test"
        run(["cargo", "build", "--quiet", "--release", crates, f"--target={WINDOWS}"])
        for file in sorted(Path(scratch, WINDOWS).glob("release/deps/lib*.r*")):
            shutil.copy(file, library)
