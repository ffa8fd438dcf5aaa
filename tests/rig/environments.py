"""Virtual environments, made on first use and kept in the user's cache folder."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from tests.rig import CACHE as CACHE
from tests.rig import programs

TOOLS = ("auditwheel==6.8.2", "mypy==2.5.0", "pytest==9.2.0", "ruff==0.17.8", "twine==7.0.0")

CLIENTS = ("azure-storage-blob", "boto3", "pytest", "pytest-xdist", "trustme")

# The newest patch release of every minor release that we support.
RELEASES = {
    "2.12": "2.12.1",
    "2.13": "2.13.1",
    "2.14": "2.14.1",
    "2.15": "2.15.1",
    "2.16": "2.16.2",
    "2.17": "2.17.1",
    "2.18": "2.18.1",
    "2.19": "2.19.1",
    "2.20": "2.20.0",
    "2.21": "2.21.0",
    "2.22": "2.22.0",
}

# The newest development build. A release can change the ABI with no notice, as 2.22 did.
NIGHTLY = "nightly"

# Each release takes 2 GB of disk, so a contributor's run has only the newest.
USUAL_RELEASES = ("2.22",)


def chosen_releases() -> list[str]:
    """Return the releases that the variable TENSORFLOW_RELEASES lists, or the usual ones."""
    chosen = os.environ.get("TENSORFLOW_RELEASES", "").replace(",", " ").split()
    for release in set(chosen) - {*RELEASES, NIGHTLY}:
        sys.exit(f"{release} is not one of the TensorFlow releases {', '.join(RELEASES)}")
    return chosen or list(USUAL_RELEASES)


def python(name: str, requirements: Sequence[str]) -> Path:
    """Return the interpreter of the environment `name`, with `requirements` installed."""
    folder = CACHE / "venvs" / name
    interpreter = folder / "bin" / "python"
    stamp = folder / "requirements.txt"
    wanted = "\n".join(requirements)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (interpreter.exists() and stamp.exists() and stamp.read_text() == wanted):
            print(f"Installing {' '.join(requirements)} in {folder}", file=sys.stderr)
            subprocess.run([_base_python(), "-m", "venv", folder], check=True)
            install = ["-m", "pip", "install", "--quiet", *requirements]
            subprocess.run([interpreter, *install], check=True)
            stamp.write_text(wanted)
    return interpreter


def _base_python() -> Path:
    """TensorFlow 2.12 has no wheels beyond Python 3.11, and 2.22 has none before 3.10."""
    if sys.version_info[:2] in ((3, 10), (3, 11)):
        return Path(sys.executable)
    return programs.from_conda_forge("python", "3.11", "python")


def tools() -> Path:
    """Return an interpreter with the linters, pytest and the wheel checkers, and no TensorFlow."""
    return python("tools", TOOLS)


def clients() -> Path:
    """Return an interpreter with pytest and the stores' own clients."""
    return python("clients", CLIENTS)


def tensorflow(release: str) -> Path:
    """Return an interpreter with pytest and a minor release, such as "2.21", or `NIGHTLY`."""
    if release == NIGHTLY:
        # The date makes the requirements new each day. tf-nightly-cpu lags by months.
        newest = f"tf-nightly>=0.dev{date.today():%Y%m%d}"
        return python("tensorflow-nightly", ["--upgrade", newest, "tensorboard", "pytest"])
    # TensorFlow's summary writer lives partly in TensorBoard, which newer wheels leave out.
    requirements = [f"tensorflow-cpu=={RELEASES[release]}", "tensorboard", "pytest"]
    return python(f"tensorflow-{release}", requirements)


def site_packages(interpreter: Path) -> Path:
    """Return the folder that holds an environment's packages."""
    return next(interpreter.parents[1].glob("lib/python*/site-packages"))
