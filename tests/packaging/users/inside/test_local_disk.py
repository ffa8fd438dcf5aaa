"""Every test here also checks, in conftest, that nothing lands in the current folder."""

import os
import pathlib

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
    "os.makedirs": os.makedirs,
    "Path.mkdir": lambda path: path.mkdir(parents=True),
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


@pytest.mark.parametrize("uri", ["s3://bucket/folder", b"posix:///tmp/folder"])
def test_makedirs_names_the_way_round(uri):
    with pytest.raises(OSError, match=r"tf\.io\.gfile\.makedirs.* tf_plugin_\w+\.open"):
        os.makedirs(uri, exist_ok=True)
