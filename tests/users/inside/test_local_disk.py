"""Every test here also checks, in conftest, that nothing lands in the current folder."""

import os
import pathlib
import shutil

import numpy as np
import pytest
import tensorflow as tf

gfile = tf.io.gfile

USES = {
    "Checkpoint.save": lambda path: tf.train.Checkpoint().save(path / "ckpt"),
    "Checkpoint.write": lambda path: tf.train.Checkpoint(v=tf.Variable(1)).write(path / "ckpt"),
    "CheckpointManager": lambda path: tf.train.CheckpointManager(tf.train.Checkpoint(), path, 1),
    "saved_model.save": lambda path: tf.saved_model.save(tf.Module(), path),
    "summary": lambda path: tf.summary.create_file_writer(str(path)),
    "TFRecordWriter": lambda path: tf.io.TFRecordWriter(str(path)),
    "write_file": lambda path: tf.io.write_file(str(path), ""),
    "Dataset.save": lambda path: tf.data.Dataset.range(1).save(str(path)),
    "Dataset.cache": lambda path: list(tf.data.Dataset.range(1).cache(str(path))),
    "Dataset.snapshot": lambda path: list(tf.data.Dataset.range(1).snapshot(str(path))),
    "profiler": lambda path: tf.profiler.experimental.start(str(path)),
    "GFile": lambda path: gfile.GFile(path, "w").write(""),
    "copy": lambda path: gfile.copy(__file__, path),
    "exists": gfile.exists,
    "glob": lambda path: gfile.glob(str(path / "*")),
    "makedirs": gfile.makedirs,
}


@pytest.mark.parametrize("use", USES)
def test_a_uri_that_pathlib_folded_is_refused(folder, use):
    with pytest.raises(ValueError, match="fold the two slashes"):
        USES[use](pathlib.Path(folder))


def test_a_uri_that_was_made_absolute_is_refused(folder, tmp_path):
    with pytest.raises(ValueError, match="abspath"):
        tf.train.Checkpoint().save(os.path.abspath(folder))
    gfile.makedirs(f"{tmp_path}/s3:/elsewhere")
    assert (tmp_path / "s3:/elsewhere").is_dir()


@pytest.mark.parametrize("spell", [str, pathlib.Path, os.fsencode])
@pytest.mark.parametrize("uri", ["s3://bucket/folder", "posix:///tmp/folder"])
def test_makedirs_names_the_way_round(spell, uri):
    with pytest.raises(OSError, match=r"tf\.io\.gfile\.makedirs"):
        os.makedirs(spell(uri), exist_ok=True)


def test_a_folder_that_an_earlier_mistake_left_takes_no_more_and_can_be_emptied(tmp_path):
    os.makedirs("./s3:/bucket")
    with pytest.raises(FileNotFoundError, match=r"tf_plugin_cloud\.open"):
        np.save("s3://bucket/a.npy", [1])
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"tf_plugin_cloud\.open"):
        shutil.move(tmp_path / "file", "s3://bucket/file")
    assert os.listdir("./s3:/bucket") == []
    shutil.rmtree("s3:")
