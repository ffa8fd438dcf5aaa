"""An author's own Python in a wheel."""

import zipfile

import pytest

from tests.rig import environments

MANIFEST = """
[package]
name = "my-fs"
version = "1.2.0-rc.1"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[package.metadata.tf-plugin]
"""
SOURCE = 'python-source = "python"\n'


@pytest.fixture
def pack(run, tool, library, tmp_path):
    def pack(settings, files, *flags, **options):
        for name, text in {"Cargo.toml": MANIFEST + settings, "src/lib.rs": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return run(tool, "wheel", "--library", library, *flags, cwd=tmp_path, **options)

    return pack


def test_modules_data_requirements_and_the_version_reach_the_user(run, pack, tmp_path):
    files = {
        "python/my_fs/__init__.py": "from . import SCHEMES\nfrom .helpers.text import greeting\n",
        "python/my_fs/helpers/text.py": "greeting = open(__file__[:-2] + 'txt').read()",
        "python/my_fs/helpers/text.txt": "hello",
        "python/my_fs/py.typed": "",
        "python/my_fs/.env": "",
        "python/my_fs/__pycache__/old.pyc": "",
        "python/tests/test_it.py": "",
    }
    requires = """requires = ["numpy>=1.22", "paramiko\\n; python_version < '3'"]"""
    result = pack(SOURCE + requires, files, "--name=renamed")
    assert "python/tests is not in the wheel" in result.stderr
    with zipfile.ZipFile(tmp_path / result.stdout.strip()) as wheel:
        assert not [it for it in wheel.namelist() if it.endswith((".env", ".pyc", "test_it.py"))]
        wheel.extractall(tmp_path / "site")

    program = "import importlib.metadata, renamed\n"
    program += (
        "print(renamed.greeting, renamed.__version__, importlib.metadata.requires('renamed'))"
    )
    output = run(environments.tensorflow("2.22"), "-c", program, cwd=tmp_path / "site").stdout
    assert output == """hello 1.2.0rc1 ['numpy>=1.22', "paramiko ; python_version < '3'"]\n"""


def test_a_folder_that_the_manifest_does_not_name_is_pointed_out(pack):
    assert 'put `python-source = "python"`' in pack("", {"python/my_fs/helpers.py": ""}).stderr


@pytest.mark.parametrize(
    "settings, file, message",
    [
        (SOURCE, "python/helpers.py", "`python-source` needs the folder"),
        (SOURCE, "python/my_fs/_files.py", "_files.py: every plugin's package already has"),
        (SOURCE, "python/my_fs/plugin.py", "plugin.py: every plugin's package already has"),
        (SOURCE, "python/my_fs/stats/a.py", "stats: every plugin's package already has"),
        ('python_source = "python"', "other", "unknown field `python_source`, expected `python-"),
        ('requires = "numpy"', "other", "expected a sequence"),
        ('requires = ["numpy ^1.2"]', "other", '"numpy ^1.2", which pip would refuse'),
    ],
)
def test_a_mistake_is_named(pack, tmp_path, settings, file, message):
    assert message in pack(settings, {file: ""}, succeeds=False).stderr
    assert not (tmp_path / "dist").exists()
