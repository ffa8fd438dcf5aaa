"""A new user's mistakes are explained, even where TensorFlow's Python drops the error."""

import pytest

from plugins.cloud.tests.support import on, on_every_scheme
from tests.rig import faults, loopback
from tests.rig.checks import failure, outcome
from tests.rig.processes import TensorFlowError

WRONG_KEY = "d3Jvbmcga2V5"


def lines_with(text, tf):
    return [line for line in tf.output().splitlines() if text in line]


@pytest.mark.parametrize("call", ["isdir", "walk", "listdir"])
def test_a_wrong_key_is_logged_once(start, scheme, store, root, call):
    store.put("folder/file", b"data")
    tf = start(AWS_SECRET_ACCESS_KEY=WRONG_KEY, TF_AZURE_STORAGE_KEY=WRONG_KEY)
    for _ in range(3):
        try:
            assert not getattr(tf, call)(f"{root}/folder")
        except TensorFlowError:
            assert call == "listdir"
    assert len(lines_with("403", tf)) == 1, tf.output()
    assert f"{root}/folder" in tf.output()
    assert WRONG_KEY not in tf.output()


@pytest.mark.parametrize("call", ["isdir", "walk", "glob"])
def test_a_missing_bucket_is_logged_once(tf, scheme, root, call):
    uri = f"{root}-missing/folder" + ("/*" if call == "glob" else "")
    for _ in range(3):
        assert not getattr(tf, call)(uri)
    assert len(lines_with({"s3": "bucket", "az": "container"}[scheme], tf)) == 1, tf.output()


def test_a_missing_file_is_no_cause_for_a_warning(tf, root):
    assert not tf.isdir(f"{root}/folder")
    assert tf.walk(f"{root}/folder") == tf.glob(f"{root}/folder/*") == []
    assert tf.output() == ""


@on_every_scheme
def test_lines_that_end_early_leave_a_warning(tf, store, root, proxy):
    store.put("file", (b"x" * 1023 + b"\n") * 2048)
    proxy.inject(faults.unavailable, "get", where=lambda request: request.offset > 0)
    outcome(tf.read_lines, f"{root}/file")
    assert any("503" in line for line in lines_with(f"{root}/file", tf)), tf.output()


@on_every_scheme
def test_a_connection_error_names_the_endpoint(start, store):
    dead = loopback.dead_url()
    uri = f"{store.root(dead)}/file"
    error = failure(start(**store.variables(dead)).exists, uri)
    assert dead.removeprefix("http://") in error.message


@on_every_scheme
def test_tls_to_a_plain_port_hints_at_the_scheme(start, store):
    endpoint = f"https://{loopback.HOST}:{store.port}"
    uri = f"{store.root(endpoint)}/file"
    assert "http://" in failure(start(**store.variables(endpoint)).exists, uri).message


@on("s3")
def test_a_variable_named_after_the_package_gets_the_right_name(start, root):
    tf = start(TF_PLUGIN_CLOUD_PART_SIZE="16MiB")
    assert tf.isdir(root)
    (warning,) = lines_with("TF_PLUGIN_CLOUD_PART_SIZE", tf)
    assert "TF_PLUGIN_S3_PART_SIZE" in warning
