"""Holds a plugin to the conformance suite and to the training jobs."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tests.rig import REPOSITORY, cargo, environments, full

# How the reason starts for a case that the settings turn off.
LEFT_OUT = "^left out: "

# A real server takes minutes over all ten faults, so the usual run has two.
FAULTS = ["network::"] if full.IS_ON else ["::lost_reply", "::http_503"]

_HANG_SECONDS = 1800


def assert_conforms(
    library: Path, flags: list[str], environment: Mapping[str, str], may_skip: str = LEFT_OUT
) -> set[str]:
    """Return the groups that ran. No case may fail, or be skipped for a reason but `may_skip`."""
    tool = cargo.binary("tf-plugin-cli")
    result = _run([tool, "check", library, "--json", *flags], environment)
    assert result.stdout, result.stderr
    cases = json.loads(result.stdout)["cases"]
    failures = [case for case in cases if case["outcome"] == "failed"]
    assert not failures, json.dumps(failures, indent=2)
    assert result.returncode == 0, result.stderr
    reasons = {case["reason"] for case in cases if case["outcome"] == "skipped"}
    assert all(re.search(may_skip, reason) for reason in reasons), reasons
    return {case["name"].split("::")[0] for case in cases if case["outcome"] == "passed"}


def assert_survives_faults(
    library: Path,
    upstream: str,
    flags: list[str],
    environment: Mapping[str, str],
    may_skip: str = LEFT_OUT,
) -> None:
    """Run the group `network` on the server at `upstream`."""
    flags = [*flags, f"--upstream={upstream}", *(f"--filter={fault}" for fault in FAULTS)]
    assert assert_conforms(library, flags, environment, may_skip) == {"network"}


def quick_faults(scheme: str) -> dict[str, str]:
    """Return the settings with which a plugin on the kit waits out no stall or outage for long."""
    options = {"IDLE_TIMEOUT": "3s", "RETRY_ATTEMPTS": "3", "RETRY_INITIAL_DELAY": "1ms"}
    return {f"TF_PLUGIN_{scheme.upper()}_{name}": value for name, value in options.items()}


def assert_jobs_pass(
    release: str, library: Path, root: str, environment: Mapping[str, str]
) -> None:
    """Run `tests/tensorflow/jobs` in a release of TensorFlow. None may be skipped."""
    jobs = [
        "-m",
        "pytest",
        "--quiet",
        "tests/tensorflow/jobs",
        f"--plugin={library}",
        f"--root={root}",
    ]
    result = _run([environments.tensorflow(release), *jobs], environment)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout, result.stdout


def _run(
    command: list[str | Path], environment: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=REPOSITORY,
        env=environment,
        capture_output=True,
        text=True,
        timeout=_HANG_SECONDS,
    )
