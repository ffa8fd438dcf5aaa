"""Runs the tests in `inside` with each release of the libraries that the manual names."""

import pytest

from tests.packaging.users.wheels import run_inside
from tests.rig import environments

TENSORFLOW = ["test_gfile.py", "test_checkpoints.py", "test_readers.py", "test_local_disk.py"]

KERAS_2 = "not shard and not unzipped and not export and not orbax"
EARLY_KERAS_3 = "not litert and not orbax"

# Each has a TensorFlow release, a package to put over its Keras, and the cases that it knows.
OTHER_KERAS = {
    "2.12": ("2.12", None, KERAS_2),
    "2.15": ("2.15", None, KERAS_2),
    "3.5": ("2.21", "keras==3.5.0", f"{EARLY_KERAS_3} and not shard and not legacy"),
    "3.10": ("2.21", "keras==3.10.0", EARLY_KERAS_3),
    "tf-keras": ("2.21", "tf-keras==2.21.0", KERAS_2),
}


@pytest.mark.parametrize("release", environments.chosen_releases())
def test_tensorflow_and_the_newest_keras(python, environment, release):
    files = [*TENSORFLOW, "test_keras.py"] if release == "2.22" else TENSORFLOW
    run_inside(python, environment(environments.tensorflow(release)), files)


@pytest.mark.full
@pytest.mark.parametrize("name", OTHER_KERAS)
def test_other_keras(python, environment, name):
    release, package, cases = OTHER_KERAS[name]
    overlays = [environments.python(f"keras-{name}", ["--no-deps", package])] if package else []
    pillow = environments.python("pillow", ["pillow"])
    variables = environment(
        *overlays,
        environments.tensorflow(release),
        pillow,
        TF_USE_LEGACY_KERAS=str(name == "tf-keras"),
    )
    run_inside(python, variables, ["test_keras.py"], cases)


@pytest.mark.full
def test_tfds(python, environment):
    requirements = [f"tensorflow-cpu=={environments.RELEASES['2.22']}"]
    requirements += ["tensorflow-datasets==4.9.10", "importlib_resources", "pytest"]
    run_inside(python, environment(environments.python("tfds", requirements)), ["test_tfds.py"])
