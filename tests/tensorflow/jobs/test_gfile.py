import gc
import random
import time

import numpy as np
import pytest
import tensorflow as tf

from tests.rig.files import read, write

gfile = tf.io.gfile


def noise(size):
    return random.Random(size).randbytes(size)


@pytest.mark.parametrize("size", [0, 1, 512 << 10, (9 << 20) + 3])
def test_a_file_reads_back_whole(folder, size):
    write(f"{folder}/f", noise(size))
    assert read(f"{folder}/f") == noise(size)
    assert tf.io.read_file(f"{folder}/f").numpy() == noise(size)
    assert gfile.stat(f"{folder}/f").length == size


def test_seek_tell_and_lines(folder):
    write(f"{folder}/f", b"one\ntwo\nthree")
    with gfile.GFile(f"{folder}/f") as file:
        assert list(file) == ["one\n", "two\n", "three"]
        file.seek(4)
        assert (file.read(3), file.tell()) == ("two", 7)
        assert file.read(100) == "\nthree"
        assert file.read(100) == ""


def test_append_keeps_and_write_replaces(folder):
    write(f"{folder}/f", b"old", "ab")
    with gfile.GFile(f"{folder}/f", "ab") as file:
        file.write(b" new")
        assert file.tell() == 7
    assert read(f"{folder}/f") == b"old new"
    write(f"{folder}/f", b"x")
    assert read(f"{folder}/f") == b"x"


def test_a_dropped_writer_stores_its_data(folder):
    gfile.GFile(f"{folder}/f", "wb").write(b"never closed")
    gc.collect()
    assert read(f"{folder}/f") == b"never closed"


def test_stat_tells_files_from_directories(folder):
    write(f"{folder}/f", b"1234")
    assert not gfile.isdir(f"{folder}/f")
    assert gfile.isdir(folder)
    assert gfile.stat(folder).is_directory
    assert gfile.stat(f"{folder}/f").mtime_nsec / 1e9 == pytest.approx(time.time(), abs=3600)


def test_a_missing_file_is_not_found_by_name(folder):
    assert not gfile.exists(f"{folder}/absent")
    for operation in (read, gfile.stat, gfile.remove, gfile.rmtree, gfile.listdir):
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            operation(f"{folder}/absent")


def test_copy_and_rename_replace_only_when_told(folder):
    write(f"{folder}/a", b"first")
    write(f"{folder}/b", b"the second")
    for operation in (gfile.copy, gfile.rename):
        with pytest.raises(tf.errors.AlreadyExistsError):
            operation(f"{folder}/a", f"{folder}/b")
    gfile.copy(f"{folder}/b", f"{folder}/c")
    gfile.rename(f"{folder}/a", f"{folder}/b", overwrite=True)
    assert sorted(gfile.listdir(folder)) == ["b", "c"]
    assert (read(f"{folder}/b"), read(f"{folder}/c")) == (b"first", b"the second")


@pytest.mark.parametrize("operation", [gfile.copy, gfile.rename])
@pytest.mark.parametrize("spelling", ["f", "./f", "/f"])
def test_a_file_survives_going_onto_itself(folder, operation, spelling):
    write(f"{folder}/f", b"precious")
    operation(f"{folder}/f", f"{folder}/{spelling}", overwrite=True)
    assert read(f"{folder}/f") == b"precious"


# TensorFlow's loop copies 128 KiB at a time, and ends these sizes with an empty append.
@pytest.mark.parametrize("size", [0, 128 << 10, (128 << 10) + 1])
def test_copy_to_and_from_another_scheme(folder, tmp_path, size):
    (tmp_path / "out").write_bytes(noise(size))
    gfile.copy(tmp_path / "out", f"{folder}/f")
    gfile.copy(f"{folder}/f", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == noise(size)


def test_a_directory_moves_and_goes_without_its_siblings(folder):
    for run in ("run-1", "run-10"):
        gfile.makedirs(f"{folder}/{run}/variables")
        gfile.makedirs(f"{folder}/{run}/empty")
        write(f"{folder}/{run}/variables/data", run.encode())
    gfile.rename(f"{folder}/run-1", f"{folder}/run")
    assert read(f"{folder}/run/variables/data") == b"run-1"
    assert gfile.isdir(f"{folder}/run/empty")
    gfile.rmtree(f"{folder}/run")
    assert gfile.listdir(folder) == ["run-10"]
    assert read(f"{folder}/run-10/variables/data") == b"run-10"


def test_glob_and_walk(folder):
    for name in ("b/2.rec", "a/1.rec", "a/3.rec", "a/notes", "a/deep/4.rec"):
        gfile.makedirs(f"{folder}/{name.rpartition('/')[0]}")
        write(f"{folder}/{name}", b"")

    def glob(pattern):
        return [uri.removeprefix(f"{folder}/") for uri in gfile.glob(f"{folder}/{pattern}")]

    assert glob("*/*.rec") == ["a/1.rec", "a/3.rec", "b/2.rec"]
    assert glob("[!a]/?.rec") == ["b/2.rec"]
    assert glob("*/deep/*") == ["a/deep/4.rec"]
    assert glob("a/notes") == ["a/notes"]
    assert glob("absent/*") == []
    walked = {top.removeprefix(folder): sorted(files) for top, _, files in gfile.walk(folder)}
    assert walked == {
        "": [],
        "/a": ["1.rec", "3.rec", "notes"],
        "/a/deep": ["4.rec"],
        "/b": ["2.rec"],
    }


def test_unusual_names_stay_as_they_are(folder):
    names = ["a b", "a%20b", "a+b", "q?x=1#top", "naïve-数据"]
    for name in names:
        write(f"{folder}/{name}", name.encode())
    assert sorted(gfile.listdir(folder)) == sorted(names)
    assert [read(f"{folder}/{name}").decode() for name in names] == names


def test_a_file_serves_as_a_constant_tensor(folder):
    values = np.arange(1000, dtype=np.float32)
    write(f"{folder}/tensor", values.tobytes())
    tensor = tf.raw_ops.ImmutableConst(
        dtype=tf.float32, shape=[1000], memory_region_name=f"{folder}/tensor"
    )
    np.testing.assert_array_equal(tensor.numpy(), values)
