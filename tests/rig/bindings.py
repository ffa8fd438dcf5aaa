"""Compares the committed bindings with the headers in TensorFlow's wheels, or rewrites them."""

import difflib
import os
import subprocess

from tests.rig import REPOSITORY, cargo, environments

GENERATED = REPOSITORY / "tf-plugin-sys" / "src" / "generated"

# File, part of the header, release. Both releases must yield the same shared file.
SOURCES = (
    ("shared.rs", "shared", "2.22"),
    ("shared.rs", "shared", "2.21"),
    ("ops_2_21.rs", "filesystem-ops", "2.21"),
    ("ops_2_22.rs", "filesystem-ops", "2.22"),
)


class Drift(Exception):
    """The committed bindings differ from a header."""


def generate(part: str, release: str) -> str:
    """Run bindgen on one release's header."""
    packages = environments.site_packages(environments.tensorflow(release))
    # TensorFlow depends on a wheel of libclang, which comes without the compiler's own headers.
    compiler_headers = subprocess.check_output(["cc", "-print-file-name=include"], text=True)
    command = [str(cargo.binary("bindings")), part, str(packages / "tensorflow" / "include")]
    command += ["-isystem", compiler_headers.strip()]
    environment = {**os.environ, "LIBCLANG_PATH": str(packages / "clang" / "native")}
    return subprocess.check_output(command, env=environment, text=True)


def write() -> None:
    """Replace the committed bindings with fresh ones."""
    for name, part, release in SOURCES:
        (GENERATED / name).write_text(generate(part, release))


def check() -> None:
    """Raise unless every size, offset and signature agrees."""
    differences = [
        line
        for name, part, release in SOURCES
        for line in difflib.unified_diff(
            (GENERATED / name).read_text().splitlines(keepends=True),
            generate(part, release).splitlines(keepends=True),
            f"committed {name}",
            f"TensorFlow {release}",
        )
    ]
    if differences:
        raise Drift("".join(differences))
