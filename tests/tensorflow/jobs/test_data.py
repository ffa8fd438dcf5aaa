import pytest
import tensorflow as tf

from tests.rig.files import read, write

Dataset = tf.data.Dataset


def values(dataset):
    return list(dataset.as_numpy_iterator())


def write_records(uri, records, compression=""):
    with tf.io.TFRecordWriter(uri, compression) as writer:
        for record in records:
            writer.write(record)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_records_with_parallel_interleave(folder, compression):
    shards = [[f"{shard}:{n}:".encode() * 200 for n in range(300)] for shard in range(6)]
    for shard, records in enumerate(shards):
        write_records(f"{folder}/part-{shard}.rec", records, compression)
    dataset = Dataset.list_files(f"{folder}/part-*.rec").interleave(
        lambda uri: tf.data.TFRecordDataset(uri, compression, buffer_size=256 << 10),
        cycle_length=6,
        num_parallel_calls=6,
        deterministic=False,
    )
    assert sorted(values(dataset)) == sorted(record for shard in shards for record in shard)


def test_a_truncated_record_file_is_an_error_and_not_a_short_dataset(folder):
    write_records(f"{folder}/whole", [b"x" * 100] * 3)
    write(f"{folder}/cut", read(f"{folder}/whole")[:-10])
    with pytest.raises(tf.errors.DataLossError):
        values(tf.data.TFRecordDataset(f"{folder}/cut"))


def test_text_lines(folder):
    tf.io.write_file(f"{folder}/new/lines", "".join(f"{n}\n" for n in range(5000)))
    lines = values(tf.data.TextLineDataset(f"{folder}/new/lines").batch(5000))
    assert [int(line) for line in lines[0]] == list(range(5000))


def test_save_and_load(folder):
    Dataset.range(200).save(f"{folder}/saved", shard_func=lambda n: n % 3)
    assert sorted(values(Dataset.load(f"{folder}/saved"))) == list(range(200))


def test_the_second_pass_comes_from_the_cache(folder):
    assert values(Dataset.range(100).cache(f"{folder}/cache")) == list(range(100))
    assert values(Dataset.range(500, 600).cache(f"{folder}/cache")) == list(range(100))
