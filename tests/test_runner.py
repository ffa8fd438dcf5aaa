"""A skip is never a pass, and under --strict it is a failure."""

import sys
from pathlib import Path

import pytest

from tests import areas, runner
from tests.rig import programs


def missing_program(run, folder):
    raise programs.Unavailable("install nothing")


def skipping_test(run, folder):
    (folder / "test_it.py").write_text("import pytest\ndef test(): pytest.skip('install nothing')")
    run.pytest(Path(sys.executable), str(folder))


@pytest.mark.parametrize("check", [missing_program, skipping_test])
@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--strict"], 1)])
def test_a_skip_is_reported_and_fails_a_strict_run(
    monkeypatch, capsys, tmp_path, check, flags, code
):
    monkeypatch.setattr(areas, "ALL", {"area": lambda run: check(run, tmp_path)})
    monkeypatch.setattr(sys, "argv", ["run", "area", *flags])
    assert runner.main() == code
    assert "SKIPPED: install nothing" in capsys.readouterr().out
