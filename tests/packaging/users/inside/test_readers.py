import gzip

import pytest
import tensorflow as tf

from tests.rig import faults

INDEX = tf.lookup.TextFileIndex


def table(path):
    columns = (tf.string, INDEX.WHOLE_LINE, tf.int64, INDEX.LINE_NUMBER)
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(path, *columns), -1)


@pytest.mark.parametrize("text", ["a\nb", "a\nb\n", "a\r\nb\r\n", "a\nb\n\r"])
def test_a_vocabulary_has_every_word(folder, text):
    tf.io.write_file(f"{folder}/words", text)
    assert table(f"{folder}/words")[tf.constant(["a", "b", "c"])].numpy().tolist() == [0, 1, -1]


@pytest.mark.parametrize("after", range(6))
def test_a_vocabulary_that_cannot_be_read_raises(folder, proxy, after):
    tf.io.write_file(f"{folder}/words", "".join(f"{word:0100}\n" for word in range(30_000)))
    proxy.inject(faults.error(403, "AccessDenied"), "get", after=after)
    with pytest.raises(tf.errors.PermissionDeniedError):
        table(f"{folder}/words")


def test_a_vocabulary_that_grows_is_not_cut(folder, proxy):
    tf.io.write_file(f"{folder}/words", "a\n")
    grow = faults.preceded_by(lambda: tf.io.write_file(f"{folder}/words", "a\nb\n"))
    proxy.inject(grow, "get", after=2, times=1)
    with pytest.raises(tf.errors.AbortedError):
        table(f"{folder}/words")


@pytest.mark.parametrize("is_local", [True, False])
def test_the_columns_of_a_compressed_table(folder, tmp_path, is_local):
    path = f"{tmp_path if is_local else folder}/table.csv.gz"
    tf.io.write_file(path, gzip.compress(b"x,y\n1,a\n"))
    [row] = tf.data.experimental.make_csv_dataset(path, 1, compression_type="GZIP", num_epochs=1)
    assert {name: value.numpy()[0] for name, value in row.items()} == {"x": 1, "y": b"a"}


def test_the_lite_interpreter(folder):
    double = tf.function(lambda x: x * 2).get_concrete_function(tf.TensorSpec([3]))
    model = tf.lite.TFLiteConverter.from_concrete_functions([double]).convert()
    tf.io.write_file(f"{folder}/m.tflite", model)
    [only] = tf.lite.Interpreter(model_path=f"{folder}/m.tflite").get_input_details()
    assert only["shape"].tolist() == [3]
