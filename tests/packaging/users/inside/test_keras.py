import csv
import os
import pathlib
import shutil

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.lib.io import _pywrap_file_io as native

from tests.rig import faults

save_model, load_model = tf.keras.models.save_model, tf.keras.models.load_model
keras, gfile = tf.keras, tf.io.gfile
X = np.random.default_rng(0).normal(size=(8, 16)).astype("float32")
# In gigabytes: room for one layer.
SHARD = 1500 / 1024**3


def network():
    model = keras.Sequential([keras.Input([16]), *(keras.layers.Dense(16) for _ in range(3))])
    model.compile("sgd", keras.losses.MeanSquaredError(), run_eagerly=True)
    return model


def fit(*callbacks, epochs=2, model=None):
    model = model or network()
    return model.fit(X, X, epochs=epochs, callbacks=list(callbacks), verbose=0)


def assert_same(loaded, model):
    np.testing.assert_array_equal(loaded(X), model(X))


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.hdf5", "a b#1.h5"])
def test_a_model_is_stored_and_loads_whole_or_as_weights(folder, name):
    model, other = network(), network()
    other.save(f"{folder}/{name}")
    save_model(model, f"{folder}/{name}")
    assert gfile.listdir(folder) == [name]
    assert_same(load_model(f"{folder}/{name}"), model)
    other.load_weights(f"{folder}/{name}")
    assert_same(other, model)


def test_weights(folder):
    model, other = network(), network()
    model.save_weights(f"{folder}/m.weights.h5")
    other.load_weights(f"{folder}/m.weights.h5")
    assert_same(other, model)


@pytest.mark.parametrize("name", ["m.weights.json", "m.weights.h5"])
def test_every_shard_is_stored(folder, name):
    model, other = network(), network()
    model.save_weights(f"{folder}/{name}", max_shard_size=SHARD)
    shards = [f"m_0000{number}.weights.h5" for number in range(3)]
    assert sorted(gfile.listdir(folder)) == ["m.weights.json", *shards]
    other.load_weights(f"{folder}/m.weights.json")
    assert_same(other, model)

    gfile.remove(f"{folder}/{shards[1]}")
    with pytest.raises(tf.errors.NotFoundError, match=shards[1]):
        other.load_weights(f"{folder}/m.weights.json")


@pytest.mark.parametrize(
    "name", ["m.keras", "m.h5", "m.weights.h5", "shard.weights.json", "unzipped"]
)
def test_a_kill_at_any_step_of_a_save_leaves_a_whole_model(tmp_path, monkeypatch, name):
    """On posix://, which writes in place as HDFS does. A copy of the disk stands for each kill."""

    def save(model, folder):
        options = {"shard.weights.json": {"max_shard_size": SHARD}, "unzipped": {"zipped": False}}
        method = model.save_weights if "weights" in name else model.save
        method(f"posix://{folder}/{name}", **options.get(name, {}))

    def stored(folder):
        if name == "unzipped":
            return load_model(f"posix://{folder}/{name}")(X).numpy().tolist()
        loaded.load_weights(f"posix://{folder}/{name}")
        return loaded(X).numpy().tolist()

    def kill():
        kills.append(shutil.copytree(tmp_path / "disk", tmp_path / str(len(kills))))

    def between_kills(step):
        def run(*arguments):
            kill()
            result = step(*arguments)
            kill()
            return result

        return run

    old, new, loaded, kills = network(), network(), network(), []
    save(old, tmp_path / "disk")
    with monkeypatch.context() as patch:
        for step in ("WritableFile", "RenameFile", "DeleteFile"):
            patch.setattr(native, step, between_kills(getattr(native, step)))
        save(new, tmp_path / "disk")
    models = [old(X).numpy().tolist(), new(X).numpy().tolist()]
    found = [models.index(stored(kill)) for kill in kills]
    assert found == sorted(found) and set(found) == {0, 1}

    interrupted = kills[found.index(1)]
    save(old, interrupted)
    assert stored(interrupted) == models[0]
    assert not list(interrupted.rglob("*.saving")) and not list(tmp_path.glob("disk/**/*.saving"))


def test_shards_that_are_replaced_during_a_load_are_not_mixed(folder, monkeypatch):
    uri, copy = f"{folder}/m.weights.json", gfile.copy
    network().save_weights(uri, max_shard_size=SHARD)

    def copy_as_a_save_begins(source, target):
        copy(source, target)
        if source.endswith("1.weights.h5"):
            gfile.remove(uri)

    monkeypatch.setattr(gfile, "copy", copy_as_a_save_begins)
    with pytest.raises(tf.errors.AbortedError, match="replaced"):
        network().load_weights(uri)


def test_a_shard_outside_its_folder_is_refused(folder):
    tf.io.write_file(f"{folder}/m.weights.json", '{"weight_map": {"a": "../other"}}')
    with pytest.raises(ValueError, match="outside its folder"):
        network().load_weights(f"{folder}/m.weights.json")


@pytest.mark.parametrize("ending", ["", "/"])
def test_an_unzipped_model_keeps_its_assets(folder, ending):
    lookup = keras.layers.IntegerLookup()
    lookup.adapt([5, 5, 7])
    model = keras.Sequential([keras.Input([1], dtype="int64"), lookup])
    model.save(f"{folder}/m{ending}", zipped=False)
    assert load_model(f"{folder}/m{ending}")(np.array([[7], [5]])).numpy().tolist() == [[2], [1]]


def test_a_failed_save_leaves_the_stored_weights(folder, monkeypatch):
    model, other = network(), network()
    model.save_weights(f"{folder}/m.weights.h5")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("h5py.Group.create_group", lambda *_: 1 / 0)
        other.save_weights(f"{folder}/m.weights.h5")
    other.load_weights(f"{folder}/m.weights.h5")
    assert_same(other, model)


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.weights.h5"])
def test_it_asks_before_it_overwrites(folder, monkeypatch, name):
    first, second, loaded = network(), network(), network()
    method = "save_weights" if "weights" in name else "save"
    getattr(first, method)(f"{folder}/{name}", overwrite=False)
    for answer, stored in [("n", first), ("y", second)]:
        monkeypatch.setattr("builtins.input", lambda _, answer=answer: answer)
        getattr(second, method)(f"{folder}/{name}", overwrite=False)
        loaded.load_weights(f"{folder}/{name}")
        assert_same(loaded, stored)


def test_a_save_that_the_store_refuses_raises():
    # http:// is read-only.
    with pytest.raises(tf.errors.OpError):
        network().save(f"{os.environ['S3_ENDPOINT']}/m.h5")


def test_local_paths_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(gfile, "copy", None)
    model = network()
    model.save(tmp_path / "m.h5")
    assert_same(load_model(tmp_path / "m.h5"), model)


def test_export(folder):
    model = network()
    model.export(f"{folder}/1")
    loaded = tf.saved_model.load(f"{folder}/1")
    np.testing.assert_allclose(loaded.serve(X), model(X), atol=1e-5)


@pytest.mark.parametrize("ending", ["keras", "weights.h5", pytest.param("h5", id="legacy")])
def test_model_checkpoint(folder, ending):
    model, other = network(), network()
    path = f"{folder}/{{epoch}}.{ending}"
    fit(keras.callbacks.ModelCheckpoint(path, save_weights_only="weights" in ending), model=model)
    assert sorted(gfile.listdir(folder)) == [f"1.{ending}", f"2.{ending}"]
    other.load_weights(f"{folder}/2.{ending}")
    assert_same(other, model)


def test_backup_and_restore(folder):
    crash = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: 1 / (2 - epoch))
    with pytest.raises(ZeroDivisionError):
        fit(keras.callbacks.BackupAndRestore(folder), crash, epochs=4)
    assert fit(keras.callbacks.BackupAndRestore(folder), epochs=4).epoch == [2, 3]


def test_the_tensorboard_callback(folder):
    fit(keras.callbacks.TensorBoard(folder))
    [events] = gfile.glob(f"{folder}/train/events.*")
    events = tf.compat.v1.train.summary_iterator(events)
    assert [it.step for it in events for v in it.summary.value if v.tag == "epoch_loss"] == [0, 1]


def test_csv_logger(folder):
    logger = keras.callbacks.CSVLogger(f"{folder}/log.csv", append=True)
    fit(logger)
    fit(logger, epochs=1)
    with gfile.GFile(f"{folder}/log.csv") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == ["epoch", "0", "1", "0"]


def test_a_dataset_with_a_class_that_is_refused(folder, proxy):
    for name in ("cat/1", "dog/1"):
        tf.io.write_file(f"{folder}/{name}.png", "")
    proxy.inject(faults.error(403, "AccessDenied"), where=lambda request: "dog" in request.target)
    with pytest.raises(tf.errors.PermissionDeniedError):
        keras.utils.image_dataset_from_directory(folder)


def test_images(folder):
    pixels = np.arange(12, dtype="uint8").reshape(2, 2, 3)
    keras.utils.save_img(f"{folder}/a.png", pixels, scale=False)
    np.testing.assert_array_equal(keras.utils.load_img(f"{folder}/a.png"), pixels)


def test_export_for_litert(folder):
    network().export(f"{folder}/m.tflite", format="litert")
    assert tf.io.read_file(f"{folder}/m.tflite").numpy()[4:8] == b"TFL3"


def test_orbax_is_refused_at_once(folder):
    with pytest.raises(ValueError, match="Orbax does not write through TensorFlow"):
        keras.callbacks.OrbaxCheckpoint(folder)


@pytest.mark.parametrize(
    "use",
    [
        lambda path: network().save(path / "m.keras"),
        lambda path: network().save(path / "m.h5"),
        lambda path: network().save_weights(path / "m.weights.h5"),
        lambda path: keras.callbacks.ModelCheckpoint(path / "m.keras"),
        lambda path: fit(keras.callbacks.BackupAndRestore(str(path))),
        lambda path: fit(keras.callbacks.CSVLogger(path / "log.csv")),
        lambda path: fit(keras.callbacks.TensorBoard(path)),
    ],
)
def test_a_uri_that_pathlib_folded_is_refused(folder, use):
    with pytest.raises((ValueError, OSError), match="as a string"):
        use(pathlib.Path(folder))
