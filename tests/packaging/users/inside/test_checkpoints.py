import pytest
import tensorflow as tf
from tensorflow.python.lib.io import file_io
from tensorflow.python.training import py_checkpoint_reader

from tests.rig import faults, loopback

gfile = tf.io.gfile


def manager(folder, max_to_keep=3):
    return tf.train.CheckpointManager(tf.train.Checkpoint(v=tf.Variable(1)), folder, max_to_keep)


@pytest.mark.parametrize("start", [manager, tf.train.latest_checkpoint])
@pytest.mark.parametrize("after", [0, 1])
@pytest.mark.parametrize(
    "fault, error",
    [
        (faults.error(403, "AccessDenied"), tf.errors.PermissionDeniedError),
        (faults.reset, tf.errors.UnavailableError),
    ],
)
def test_a_job_that_starts_in_an_outage_raises(folder, proxy, start, after, fault, error):
    manager(folder).save()
    proxy.inject(fault, after=after)
    with pytest.raises(error):
        start(folder)


def test_the_state_is_what_tensorflow_reads_on_local_disk(folder, tmp_path):
    assert manager(folder).latest_checkpoint is tf.train.latest_checkpoint(folder) is None
    first = manager(tmp_path)
    first.save(), first.save()
    for file in tmp_path.iterdir():
        gfile.copy(file, f"{folder}/{file.name}")
    local = str(tf.train.get_checkpoint_state(tmp_path))
    assert str(tf.train.get_checkpoint_state(folder)) == local.replace(str(tmp_path), folder)
    assert tf.train.latest_checkpoint(folder) == f"{folder}/ckpt-2"
    gfile.remove(f"{folder}/ckpt-2.index")
    assert tf.train.latest_checkpoint(folder) is None


def test_a_damaged_state_raises(folder):
    tf.io.write_file(f"{folder}/checkpoint", 'model_checkpoint_path: "ckpt')
    with pytest.raises(tf.errors.DataLossError, match=f"{folder}/checkpoint"):
        manager(folder)


def test_a_state_that_is_replaced_while_it_is_read_is_read_again(folder, monkeypatch):
    saved = manager(folder).save()

    def replaced(*_):
        monkeypatch.setattr(file_io.FileIO, "read", read)
        raise tf.errors.AbortedError(None, None, "replaced")

    read = file_io.FileIO.read
    monkeypatch.setattr(file_io.FileIO, "read", replaced)
    assert tf.train.latest_checkpoint(folder) == saved


def test_a_checkpoint_that_is_swept_as_it_is_found_gives_way_to_the_next(folder, proxy):
    trainer = manager(folder, max_to_keep=1)
    trainer.save()
    proxy.inject(faults.preceded_by(trainer.save), where=lambda it: "ckpt-1" in it.target, times=1)
    assert tf.train.latest_checkpoint(folder) == f"{folder}/ckpt-2"


def test_a_restore_in_an_outage_is_not_a_missing_checkpoint(folder, monkeypatch):
    saved = manager(folder).save()
    with pytest.raises(tf.errors.NotFoundError):
        tf.train.Checkpoint().restore(f"{folder}/missing")
    monkeypatch.setenv("S3_ENDPOINT", loopback.dead_url())
    monkeypatch.setenv("TF_PLUGIN_S3_RETRY_ATTEMPTS", "1")
    with pytest.raises(tf.errors.UnavailableError):
        tf.train.Checkpoint().restore(saved)


def test_nor_is_one_failed_search_for_the_index(folder, monkeypatch):
    """The reader holds the GIL, so the proxy cannot give it this fault."""

    def after_a_failed_search(prefix):
        raise RuntimeError(f"Failed to find any matching files for {prefix}")

    saved = manager(folder).save()
    monkeypatch.setattr(py_checkpoint_reader, "CheckpointReader", after_a_failed_search)
    with pytest.raises(tf.errors.UnavailableError):
        tf.train.Checkpoint().restore(saved)


@pytest.mark.parametrize("is_local", [True, False])
def test_a_bracket_in_a_checkpoint_folder_fails_on_local_disk_too(folder, tmp_path, is_local):
    run = f"{tmp_path if is_local else folder}/run[1]"
    manager(run).save()
    assert gfile.exists(f"{run}/ckpt-1.index")
    assert tf.train.latest_checkpoint(run) is None
