"""Installing a wheel is enough, and costs nothing where there is no TensorFlow."""

import re
import shutil

import pytest

from tests.packaging.users.wheels import run
from tests.rig import environments, processes, programs

SAVE = """
import os, {keras} as keras
model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
os.chdir(os.environ["HOME"])
model.save(os.environ["USERS_ROOT"] + "/m.h5")
"""

C_PROGRAM = r"""
#include <stdio.h>
#include "tensorflow/c/c_api.h"

int main(int count, char **folders) {
  const char *tag = "serve";
  for (int i = 1; i < count; i++) {
    TF_Status *status = TF_NewStatus();
    TF_LoadSessionFromSavedModel(
        TF_NewSessionOptions(), NULL, folders[i], &tag, 1, TF_NewGraph(), NULL, status);
    puts(TF_GetCode(status) == TF_OK ? "loaded" : TF_Message(status));
  }
}
"""

EXPORT = """
import sys, tensorflow as tf
model = tf.Module()
model.weight = tf.Variable(2.0)
model.scale = tf.function(lambda x: x * model.weight, input_signature=[tf.TensorSpec([])])
for folder in sys.argv[1:]:
    tf.saved_model.save(model, folder, model.scale)
"""


def preloads(python):
    return " ".join(map(str, environments.site_packages(python).glob("*/preload.so")))


def test_a_program_with_no_tensorflow_imports_next_to_nothing(python, environment):
    program = "import sys; print(*sys.modules)"
    plain = run(python, "-S", "-c", f"import site; {program}", env=environment()).stdout.split()
    added = set(run(python, "-c", program, env=environment()).stdout.split()) - set(plain)
    ours = {name for name in added if name.startswith("_tf_plugin_")}
    assert len(ours) == 6
    # The site module reads a `.pth` file with some codec.
    assert {it for it in added - ours if "encodings" not in it} <= {"__future__", "sitecustomize"}


def test_a_module_that_is_half_imported_is_adapted_once_it_is_whole(python, environment, tmp_path):
    (tmp_path / "early.py").write_text(
        "from _tf_plugin_posix_startup._imports import after_import\n"
        "after_import('early', lambda module: print(module.late), 'adapt')\n"
        "late = 'whole'\n"
    )
    assert run(python, "-c", "import early", env=environment()).stdout == "whole\n"


def test_a_spawned_child_that_imports_only_keras(python, environment, bucket):
    program = "import multiprocessing, sys\n"
    program += (
        "child = multiprocessing.get_context('spawn').Process(target=exec, args=sys.argv[1:])\n"
    )
    program += "child.start(); child.join(); sys.exit(child.exitcode)"
    result = run(python, "-c", program, SAVE.format(keras="keras"), env=environment())
    assert list(bucket.files()) == ["m.h5"]
    assert "tf-plugin could not" not in result.stderr


def test_turned_off_it_waits_for_the_import_which_reaches_names_taken_before(python, environment):
    program = """
import os
os.environ["TF_PLUGIN_AUTOLOAD"] = "0"
from tensorflow.io.gfile import exists, get_registered_schemes
assert not {"s3", "posix"} & set(get_registered_schemes())
import tf_plugin_posix
assert not exists(f"posix://{os.__file__}/x")
os.environ["TF_PLUGIN_KERAS"] = "0"
import tf_plugin_cloud
"""
    result = run(
        python, "-c", program + SAVE.format(keras="keras"), env=environment(), succeeds=False
    )
    assert "would take this URI for a local path" in result.stderr


@pytest.mark.full
def test_a_folder_that_an_earlier_mistake_left_takes_no_more(python, environment, tmp_path):
    (tmp_path / "s3:/bucket").mkdir(parents=True)
    (tmp_path / "s3:/bucket/old").touch()
    program = """
import os, shutil
os.chdir(os.environ["HOME"])
import numpy, pytest, tensorflow
with pytest.raises(OSError, match="tf_plugin_cloud.open"):
    numpy.save("s3://bucket/a.npy", [1])
shutil.move("./s3:/bucket/old", "rescued")
with pytest.raises(OSError, match="tf_plugin_cloud.open"):
    shutil.move("rescued", "s3://bucket/file")
"""
    assert "Exception ignored" not in run(python, "-c", program, env=environment()).stderr
    assert list((tmp_path / "s3:/bucket").iterdir()) == []


def test_a_plugin_that_cannot_load_leaves_tensorflow_and_the_others(python, environment, tmp_path):
    broken = tmp_path / "tf_plugin_posix"
    shutil.copytree(environments.site_packages(python) / broken.name, broken)
    (broken / "plugin.so").write_text("not a library" * 100)
    program = "import tensorflow as tf; print(*tf.io.gfile.get_registered_schemes())\n"
    program += "import tf_plugin_posix"
    strict = "-Werror::RuntimeWarning"
    result = run(python, strict, "-c", program, env=environment(), succeeds=False)
    assert {"s3", "posix"} & set(result.stdout.split()) == {"s3"}
    assert re.search("tf-plugin could not load tf_plugin_posix: .*invalid ELF", result.stderr)
    assert re.search("ImportError: TensorFlow .* could not load .*invalid ELF", result.stderr)


@pytest.mark.full
@pytest.mark.parametrize("keras, legacy", [("keras", "1"), ("tf_keras", "0")])
def test_a_keras_that_is_imported_after_the_plugin(python, environment, bucket, keras, legacy):
    overlay = environments.python("keras-tf-keras", ["--no-deps", "tf-keras==2.21.0"])
    variables = environment(overlay, environments.tensorflow("2.21"), TF_USE_LEGACY_KERAS=legacy)
    run(python, "-c", "import tf_plugin_cloud" + SAVE.format(keras=keras), env=variables)
    assert list(bucket.files()) == ["m.h5"]


@pytest.mark.full
@pytest.mark.parametrize(
    "order", ["tensorflow_io, tf_plugin_cloud", "tf_plugin_cloud, tensorflow_io"]
)
def test_tensorflow_io_keeps_its_ops_and_the_free_schemes(python, environment, order):
    peer = processes.peer_python()
    program = f"""
import os, {order}, tensorflow as tf
assert "hdfs" in tf.io.gfile.get_registered_schemes()
spec = {{"a": tf.TensorSpec([], tf.int32)}}
assert tensorflow_io.experimental.serialization.decode_json('{{"a": 3}}', spec)["a"] == 3
tf.io.write_file(os.environ["USERS_ROOT"] + "/file", "data")
"""
    variables = environment(peer, TF_PLUGIN_OPLOG="calls")
    result = run(python, "-Werror::RuntimeWarning", "-c", program, env=variables)
    assert f"{variables['USERS_ROOT']}/file" in result.stderr


@pytest.mark.full
def test_a_data_service_worker_in_a_process_of_its_own(python, environment, bucket):
    bucket.put("lines", b"a\nb\n")
    worker = """
import sys, tensorflow as tf
service = tf.data.experimental.service
server = service.WorkerServer(service.WorkerConfig(sys.argv[1]))
sys.stdin.read()
"""
    program = """
import os, subprocess, sys, tensorflow as tf
service = tf.data.experimental.service
dispatcher = service.DispatchServer()
command = [sys.executable, "-c", sys.argv[1], dispatcher.target.partition("://")[2]]
with subprocess.Popen(command, stdin=subprocess.PIPE):
    lines = tf.data.TextLineDataset(os.environ["USERS_ROOT"] + "/lines")
    lines = lines.apply(service.distribute("parallel_epochs", dispatcher.target))
    print(*lines.as_numpy_iterator())
"""
    assert run(python, "-c", program, worker, env=environment()).stdout == "b'a' b'b'\n"


@pytest.mark.full
def test_saved_model_cli(python, environment):
    variables = environment()
    model = f"{variables['USERS_ROOT']}/model"
    run(python, "-c", EXPORT, model, env=variables)
    tool = environments.tensorflow("2.22").with_name("saved_model_cli")
    assert "'serve'" in run(python, tool, "show", "--dir", model, env=variables).stdout


def test_the_preloader_is_silent_where_there_is_no_tensorflow(python, environment):
    variables = environment(LD_PRELOAD=preloads(python))
    result = run("bash", "-c", 'echo "$0"; exit 3', "word", env=variables, succeeds=False)
    assert (result.returncode, result.stdout, result.stderr) == (3, "word\n", "")


@pytest.mark.parametrize("source", ["wheel", pytest.param("conda-forge", marks=pytest.mark.full)])
def test_the_preloader_serves_an_unchanged_c_program(python, environment, tmp_path, source):
    if source == "wheel":
        libraries = environments.site_packages(environments.tensorflow("2.22")) / "tensorflow"
        headers = libraries / "include"
        names = ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    else:
        prefix = programs.conda_prefix("libtensorflow=2.19.1=cpu*")
        libraries, headers, names = prefix / "lib", prefix / "include", ["-ltensorflow"]
    (tmp_path / "serve.c").write_text(C_PROGRAM)
    flags = [f"-I{headers}", f"-L{libraries}", *names, f"-Wl,-rpath,{libraries}"]
    run("cc", tmp_path / "serve.c", "-o", tmp_path / "serve", *flags)
    models = [f"{environment()['USERS_ROOT']}/model", f"posix://{tmp_path}/model"]
    run(python, "-c", EXPORT, *models, env=environment())

    assert "loaded" not in run(tmp_path / "serve", *models, env=environment()).stdout
    result = run(tmp_path / "serve", *models, env=environment(LD_PRELOAD=preloads(python)))
    assert result.stdout == "loaded\nloaded\n"

    alone = shutil.copy(preloads(python).split()[0], tmp_path)
    result = run(tmp_path / "serve", env=environment(LD_PRELOAD=alone))
    assert f"tf-plugin could not load {tmp_path}/plugin.so: " in result.stderr
