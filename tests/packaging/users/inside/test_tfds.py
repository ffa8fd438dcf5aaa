import subprocess
import sys

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

# TFDS otherwise looks for every dataset in Google's own bucket first.
tfds.core.utils.gcs_utils._is_gcs_disabled = True


class Numbers(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict({"n": tf.int64})
        )

    def _split_generators(self, downloads):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        return ((n, {"n": n}) for n in range(20))


@pytest.mark.parametrize("scheme", ["s3", "s3a", "posix"])
def test_a_dataset_is_prepared_in_a_store_and_read_from_it(folder, tmp_path, scheme):
    folder = f"posix://{tmp_path}" if scheme == "posix" else folder.replace("s3", scheme, 1)
    Numbers(data_dir=folder).download_and_prepare()
    assert tf.io.gfile.glob(f"{folder}/numbers/1.0.0/numbers-train.tfrecord-*")
    dataset = tfds.builder_from_directory(f"{folder}/numbers/1.0.0").as_dataset(split="train")
    assert sorted(int(example["n"]) for example in dataset) == list(range(20))


def test_array_record_goes_round_tensorflow(folder, tmp_path):
    writer = ArrayRecordWriter(str(tmp_path / "written"))
    writer.write(b"record")
    writer.close()
    tf.io.gfile.copy(str(tmp_path / "written"), f"{folder}/data")
    with pytest.raises(RuntimeError, match="No such file"):
        ArrayRecordReader(f"{folder}/data").read_all()

    tf.io.gfile.copy(f"{folder}/data", str(tmp_path / "copy"))
    assert ArrayRecordReader(str(tmp_path / "copy")).read_all() == [b"record"]


def test_a_path_works_before_tensorflow_is_imported(tmp_path):
    program = f"""
import pickle, sys, tensorflow_datasets as tfds
path = pickle.loads(pickle.dumps(tfds.core.Path("posix://{tmp_path}") / "a" / "b"))
assert str(path.parent) == "posix://{tmp_path}/a"
assert str(tfds.core.Path("s3a://bucket/a").parent) == "s3a://bucket"
assert str(tfds.core.Path("/posix/a")) == "/posix/a"
assert "tensorflow" not in sys.modules
tfds.core.Path(sys.executable).copy("posix://{tmp_path}/copy")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert (tmp_path / "copy").is_file()
