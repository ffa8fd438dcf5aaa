"""`tf-plugin wheel --library`, on a plugin that is written in C."""

import struct
import zipfile

import pytest

from tests.rig import REPOSITORY, environments


def files_of(wheel):
    with zipfile.ZipFile(wheel) as files:
        return {name: files.read(name) for name in files.namelist()}


def test_it_needs_no_crate_and_brings_its_own_libraries(run, tool, library, tmp_path):
    wheel = tmp_path / run(tool, "wheel", "--library", library, cwd=tmp_path).stdout.strip()
    assert wheel.name.startswith("plain_c-0.1.0-py3-none-manylinux")
    bundled = [name for name in files_of(wheel) if name.startswith("plain_c.libs/lib")]
    assert [name.partition("-")[0] for name in bundled] == ["plain_c.libs/libhelper"]

    with zipfile.ZipFile(wheel) as files:
        files.extractall(tmp_path)
    program = "import plain_c, tensorflow as tf\n"
    program += f"tf.io.write_file(plain_c.SCHEMES[0] + '://{tmp_path}/f', 'stored')"
    run(environments.tensorflow("2.22"), "-c", program, cwd=tmp_path)
    assert (tmp_path / "f").read_text() == "stored"


def test_a_crate_gives_the_metadata_and_flags_win_over_it(run, tool, library, tmp_path):
    command = [tool, "wheel", "--library", library, "--out", tmp_path, "--version", "v2.5"]
    files = files_of(run(*command, cwd=REPOSITORY / "plugins/posix").stdout.strip())
    assert b"\nSummary: posix:// for" in files["tf_plugin_posix-2.5.dist-info/METADATA"]
    licence = files["tf_plugin_posix-2.5.dist-info/licenses/LICENSE"]
    assert licence == (REPOSITORY / "LICENSE").read_bytes()
    assert all((plugin / "LICENSE").is_file() for plugin in (REPOSITORY / "plugins").iterdir())
    files = files_of(run(*command, "--name", "my-fs", cwd=REPOSITORY).stdout.strip())
    assert {"my_fs/plugin.so", "my_fs-2.5.dist-info/METADATA"} <= set(files)


def test_another_processors_library_needs_its_schemes_named(run, tool, library, tmp_path):
    contents = bytearray(library.read_bytes())
    contents[18:20] = struct.pack("<H", 183)
    (tmp_path / "libarm.so").write_bytes(contents)
    errors = run(tool, "wheel", "--library=libarm.so", cwd=tmp_path, succeeds=False).stderr
    assert "aarch64 cannot run here to tell its schemes: name each with --scheme" in errors


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--library=missing.so"], "cannot read missing.so: No such file"),
        (["--library=text.so"], "text.so is not a shared library"),
        (["--library=LIBRARY", "--features=a"], "cannot be used with"),
        (["--library=LIBRARY", "--scheme=other"], "not what --scheme says"),
        (["--library=LIBRARY", "--name=a b"], "expected letters, digits"),
        (["--library=LIBRARY", "--name=json"], "Python already uses that name"),
        (["--library=LIBRARY", "--version=one"], "expected a version"),
        (["--target=riscv64gc-unknown-linux-gnu"], "TensorFlow has wheels for"),
        (["--glibc=2.12"], "Rust needs glibc 2.17"),
        ([], "has no Cargo.toml"),
    ],
)
def test_bad_input_is_named(run, tool, library, tmp_path, arguments, message):
    (tmp_path / "text.so").write_text("not a library")
    arguments = [argument.replace("LIBRARY", str(library)) for argument in arguments]
    assert message in run(tool, "wheel", *arguments, cwd=tmp_path, succeeds=False).stderr
    assert not (tmp_path / "dist").exists()


def test_a_compile_error_is_shown_once(run, tool, tmp_path):
    manifest = '[package]\nname = "broken"\nedition = "2024"\n[lib]\ncrate-type = ["cdylib"]'
    (tmp_path / "Cargo.toml").write_text(manifest)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/lib.rs").write_text("const A: u8 = missing;")
    errors = run(tool, "wheel", cwd=tmp_path, succeeds=False).stderr
    assert errors.count("cannot find value `missing`") == 1
