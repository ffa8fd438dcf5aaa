import re
import shutil
import sys
import zipfile

import pytest

from tests.rig import environments

RELEASES = environments.chosen_releases()


@pytest.fixture(scope="session")
def site(run, wheel, tmp_path_factory):
    """A folder with the wheel installed, so that the shared environments stay as they are."""
    folder = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", folder, wheel)
    return folder


@pytest.fixture(scope="session")
def python(run, site):
    def python(*arguments, release=RELEASES[-1], path=(site,), **options):
        search_path = ":".join(map(str, path))
        return run(environments.tensorflow(release), *arguments, PYTHONPATH=search_path, **options)

    return python


def test_twine_accepts_it_and_auditwheel_agrees_with_its_tag(run, wheel):
    run(sys.executable, "-m", "twine", "check", "--strict", wheel)
    shown = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).stdout.split())
    tag = re.search(r'consistent with the following platform tag: "(manylinux\w+)"', shown)[1]
    assert tag == "manylinux_2_17_x86_64"
    assert wheel.name == f"demofs-0.1.0-py3-none-manylinux2014_x86_64.{tag}.whl"


@pytest.mark.parametrize("release", RELEASES)
def test_importing_registers_the_scheme_once(python, release, tmp_path):
    first = "tensorflow, " if release == RELEASES[0] else ""
    program = f"""
import importlib, warnings
warnings.filterwarnings("error", "demofs")
import {first}demofs, tensorflow as tf
importlib.reload(demofs)
tf.io.write_file("demofs://{tmp_path}/f", "stored")
print(demofs.SCHEMES)
"""
    assert python("-c", program, release=release).stdout == "('demofs',)\n"
    assert (tmp_path / "f").read_text() == "stored"


def test_a_taken_scheme_is_named_and_the_others_work(
    run, python, installed_tool, demofs, site, tmp_path
):
    crate = shutil.copytree(demofs, tmp_path / "rival", ignore=shutil.ignore_patterns("dist"))
    manifest, library = crate / "Cargo.toml", crate / "src/lib.rs"
    text = manifest.read_text().replace('name = "demofs"', 'name = "my-rival"')
    text = text.replace('"0.1.0"', '"2.0.0-rc.1"').replace("The demofs", r"Two\nName: lines")
    manifest.write_text(text)
    schemes = '"ram" => || Ok(Store), "demofs" => || Ok(Store), "free" =>'
    library.write_text(library.read_text().replace('"demofs" =>', schemes))
    wheel = run(installed_tool, "wheel", "rival/Cargo.toml", cwd=tmp_path).stdout.strip()
    with zipfile.ZipFile(tmp_path / wheel) as files:
        files.extractall(tmp_path / "site")
        assert b"\nSummary: Two Name: lines" in files.read("my_rival-2.0.0rc1.dist-info/METADATA")

    program = "import demofs, my_rival, tensorflow as tf; print(tf.io.gfile.isdir('free:///'))"
    result = python("-c", program, path=[site, tmp_path / "site"])
    assert result.stdout == "True\n"
    assert re.search(
        r"my_rival does not serve (ram://, demofs://|demofs://, ram://),", result.stderr
    )


def test_a_name_that_python_cannot_import_is_refused(run, installed_tool, tmp_path):
    run(installed_tool, "new", "zipfile", cwd=tmp_path)
    errors = run(installed_tool, "wheel", "zipfile", cwd=tmp_path, succeeds=False).stderr
    assert "set another `name` under [lib]" in errors
