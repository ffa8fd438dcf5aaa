"""Local archives: as other tools write them, and damaged."""

import os
import struct
import subprocess
import zipfile

import pytest

from plugins.zip.tests.packing import pack
from tests.rig import MIB, cargo, programs, suite
from tests.rig.checks import assert_same, failure, noise

METHODS = pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], ids=["stored", "deflated"]
)
# One is checked whole as it is opened, and the other as it is read.
SIZES = pytest.mark.parametrize("size", [1000, MIB])

FILES = {
    "cat/1.png": noise(8000),
    "cat/naïve 猫.txt": b"text\n" * 100_000,
    "dog/deep/large": noise(MIB + 1),
    "empty": b"",
}

# Each runs in the folder of files, and writes ../a.zip.
TOOLS = {
    "info_zip": "zip -qr ../a.zip .",
    "stored_without_directories": "zip -qrD0 ../a.zip .",
    "zip64": "zip -qr -fz ../a.zip .",
    "streamed": "zip -qr - . | cat > ../a.zip",
    "after_a_program": "zip -qr ../b.zip . && cat /bin/true ../b.zip > ../a.zip",
    "with_a_comment": "echo remark | zip -qrz ../a.zip .",
    "libarchive": "bsdtar --format zip -cf ../a.zip .",
    "libarchive_zip64": "bsdtar --format zip --options zip64 -cf ../a.zip .",
}


@pytest.fixture
def place(tmp_path):
    """Stores an archive, and returns the URI of what it holds."""

    def place(contents, name="a.zip"):
        (tmp_path / name).write_bytes(contents)
        return f"zip://{tmp_path}/{name}"

    return place


def run_tool(command, folder):
    programs.from_debian("zip")
    programs.from_debian("bsdtar", "libarchive-tools")
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    subprocess.run(command, shell=True, cwd=folder, env=environment, check=True)


def contents(tf, root):
    paths = [f"{folder}/{name}" for folder, _, names in tf.walk(root) for name in names]
    return {path.removeprefix(f"{root}/"): tf.read(path) for path in paths}


def with_stated_size(archive, size):
    """Change the last member's size in the central directory."""
    field = archive.rindex(b"PK\1\2") + 24
    return archive[:field] + struct.pack("<I", size) + archive[field + 4 :]


@pytest.mark.parametrize("tool", TOOLS)
def test_what_other_tools_write_is_read(tf, tmp_path, tool):
    for name, data in FILES.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(data)
    run_tool(TOOLS[tool], tmp_path / "tree")
    assert_same(contents(tf, f"zip://{tmp_path}/a.zip"), FILES)


@pytest.mark.full
@pytest.mark.parametrize("tool", ["info_zip", "zip64"])
def test_the_suite_passes_on_the_fixture_as_another_tool_packs_it(library, tmp_path, tool):
    subprocess.run([cargo.binary("tf-plugin-cli"), "fixture", tmp_path / "tree"], check=True)
    run_tool(TOOLS[tool], tmp_path / "tree")
    flags = ["--read-only", f"--root=zip://{tmp_path}/a.zip", f"--fixture={tmp_path}/tree"]
    assert "read" in suite.assert_conforms(library, flags, os.environ)


def test_names_from_windows_are_read(tf, place):
    archive = bytearray(pack({"dir\\caf?": b"1"}).replace(b"caf?", b"caf\x82"))
    archive[archive.rindex(b"PK\1\2") + 5] = 0
    assert contents(tf, place(archive)) == {"dir/café": b"1"}


def test_a_glob_goes_into_archives_and_one_archive_into_another(tf, place, tmp_path):
    inner = pack({"x.png": b"inner"}, zipfile.ZIP_DEFLATED)
    a, b = place(pack({"1.png": b"1"})), place(pack({"2.png": b"2", "in.zip": inner}), "B.ZIP")
    place(b"", "3.png")
    assert sorted(tf.glob(f"zip://{tmp_path}/*/*.png")) == [f"{b}/2.png", f"{a}/1.png"]
    assert tf.read(f"zip://zip/-{tmp_path}/B.ZIP/in.zip/x.png") == b"inner"


@METHODS
def test_records_and_checkpoints_are_read(tf, place, tmp_path, method):
    records, values = [noise(5000, seed) for seed in range(200)], [[1.0] * 100_000, [2.0]]
    tf.save_checkpoint(f"{tmp_path}/run", values)
    tf.write_records(f"{tmp_path}/run/records", records)
    files = {file.name: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    root = place(pack({**files, "checkpoint": b'model_checkpoint_path: "ckpt-1"'}, method))
    assert_same(tf.read_records(f"{root}/records"), records)
    assert tf.restore_checkpoint(root) == values


@METHODS
@SIZES
def test_a_damaged_member_is_data_loss_and_spares_the_others(tf, place, method, size):
    archive = pack({"bad": noise(size), "good": b"1"}, method)
    # In its header, at the start of its data, and in the middle.
    for offset in (0, 33, size // 2):
        damaged = bytearray(archive)
        damaged[offset] ^= 0xFF
        root = place(damaged, f"{offset}.zip")
        for read in (tf.read, tf.read_whole, tf.read_in_pieces):
            assert failure(read, f"{root}/bad").code == "DataLoss"
        assert tf.read(f"{root}/good") == b"1"


@METHODS
@pytest.mark.parametrize("stated", [0, 1000, MIB, 8 * MIB + 1])
def test_a_member_that_is_not_of_its_stated_size_is_refused(tf, place, method, stated):
    root = place(with_stated_size(pack({"zeros": bytes(8 * MIB)}, method), stated))
    for read in (tf.read, tf.read_whole):
        assert failure(read, f"{root}/zeros").code == "DataLoss"


def test_a_cut_archive_or_another_file_is_data_loss(tf, place):
    for number, data in enumerate([pack(FILES)[:-30], b"<html>", b""]):
        root = place(data, f"{number}.zip")
        error = failure(tf.exists, f"{root}/empty")
        assert error.code == "DataLoss"
        assert f"{root}: " in error.message


def test_a_member_that_cannot_be_read_says_why(tf, tmp_path):
    run_tool(
        "seq 9999 > secret && cp secret bzip2 && ln -s secret link && zip -qP word a.zip secret"
        " && zip -qy a.zip link && zip -qZ bzip2 a.zip bzip2",
        tmp_path,
    )
    for name, reason in {"secret": "encrypted", "link": "link", "bzip2": "deflate"}.items():
        error = failure(tf.read, f"zip://{tmp_path}/a.zip/{name}")
        assert error.code == "Unimplemented"
        assert reason in error.message.rpartition(": ")[2]


def test_a_new_local_archive_is_seen_at_once(tf, place):
    for data in (b"old", b"newer"):
        assert tf.read(place(pack({"f": data})) + "/f") == data


@pytest.mark.full
def test_zip64_holds_many_members_and_one_over_4_gib(tf, tmp_path):
    piece = bytes(16 * MIB)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(70_000):
            archive.writestr(f"many/{number}", f"{number}")
        with archive.open("large", "w", force_zip64=True) as member:
            for _ in range(257):
                member.write(piece)
            member.write(b"end")
    root = f"zip://{tmp_path}/a.zip"
    assert len(tf.listdir(f"{root}/many")) == 70_000
    assert tf.read(f"{root}/many/69999") == b"69999"
    assert tf.read_at(f"{root}/large", 257 * len(piece), 9) == b"end"
