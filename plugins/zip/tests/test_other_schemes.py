"""Archives on S3, which another library serves."""

import os
import shutil
import subprocess
import zipfile

import pytest

from plugins.zip.tests.packing import inside, pack, small_files
from tests.rig import MIB, cargo, faults, full, loopback, suite
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.processes import TensorFlowError


@pytest.fixture
def variables(bucket, proxy):
    return {**bucket.variables(proxy.url), **option("s3", retry_attempts=2, retry_initial_delay=0)}


@pytest.fixture
def tf(start, cloud_library):
    process = start()
    process.load(os.fspath(cloud_library))
    return process


@pytest.fixture
def root(bucket, proxy):
    return inside(f"{bucket.root(proxy.url)}/a.zip")


def test_a_scheme_is_out_of_reach_until_its_plugin_is_loaded(start, cloud_library, bucket, root):
    bucket.put("a.zip", pack({"f": b"1"}))
    tf = start()
    for uri, scheme in [(f"{root}/f", "s3://"), ("zip://ram/folder/a.zip/f", "ram://")]:
        error = failure(tf.read, uri)
        assert error.code == "Unimplemented"
        assert f"cannot reach {scheme}" in error.message
    tf.load(os.fspath(cloud_library))
    assert tf.read(f"{root}/f") == b"1"


def test_the_other_plugin_may_load_first(launcher, start, cloud_library, bucket, root, monkeypatch):
    bucket.put("a.zip", pack({"f": b"1"}))
    zip_library = launcher.plugin
    monkeypatch.setattr(launcher, "plugin", os.fspath(cloud_library))
    tf = start()
    tf.load(zip_library)
    assert tf.read(f"{root}/f") == b"1"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_500_small_members_in_order_take_under_100_requests(tf, bucket, proxy, root, method):
    files = small_files(500)
    bucket.put("a.zip", pack(files, method))
    read = [tf.read(uri) for uri in sorted(tf.glob(f"{root}/images/*"))]
    assert_same(read, list(files.values()))
    assert len(proxy.requests) < 100, proxy.requests
    assert proxy.requests.downloaded < 1.2 * 500 * 8000


def test_a_range_of_a_stored_member_fetches_little_else(tf, bucket, proxy, root):
    data = noise(16 * MIB)
    bucket.put("a.zip", pack({"f": data}))
    assert tf.read_at(f"{root}/f", 10 * MIB, 10) == data[10 * MIB :][:10]
    assert proxy.requests.downloaded < 4 * MIB, proxy.requests


@pytest.mark.parametrize(
    ("fault", "code"), [(faults.forbidden, "PermissionDenied"), (faults.unavailable, "Unavailable")]
)
def test_a_failure_of_any_request_keeps_its_code(tf, bucket, proxy, root, fault, code):
    data = noise(MIB)
    for good in range(50):
        bucket.put(f"a.zip{good}.zip", pack({"f": data}, zipfile.ZIP_DEFLATED))
        uri = f"{root}{good}.zip/f"
        proxy.inject(fault, after=good)
        try:
            outcome = tf.read(uri)
        except TensorFlowError as error:
            outcome = error.code
        proxy.heal()
        assert_same(tf.read(uri), data)
        if outcome == data:
            break
        assert outcome == code
    assert 2 < good < 49


def test_a_missing_archive_or_member_is_not_found(tf, bucket, root):
    assert not tf.exists(f"{root}/f")
    bucket.put("a.zip", pack({"f": b"1"}))
    assert tf.exists(f"{root}/f")
    assert failure(tf.read, f"{root}/g").code == "NotFound"


def test_an_old_index_is_never_used_on_a_new_archive(start, cloud_library, bucket, root):
    tf = start(**option("zip", recheck_interval="1h"))
    tf.load(os.fspath(cloud_library))
    old, new = ({"a": noise(MIB, seed), "b": noise(8 * MIB, seed)} for seed in (1, 2))
    bucket.put("a.zip", pack(old))
    assert tf.size(f"{root}/a") == MIB
    bucket.put("a.zip", pack(dict(reversed(new.items()))))
    assert failure(tf.read_at, f"{root}/b", 4 * MIB, 10).code == "Aborted"
    assert_same(tf.read(f"{root}/b"), new["b"])


def test_a_changed_archive_is_seen_at_the_next_check(start, cloud_library, bucket, root):
    tf = start(**option("zip", recheck_interval=0))
    tf.load(os.fspath(cloud_library))
    for data in (b"old", b"new"):
        bucket.put("a.zip", pack({"f": data}))
        assert tf.read(f"{root}/f") == data


def test_a_forked_child_reads_on_in_an_open_member(tf, bucket, root):
    data = noise(4 * MIB)
    bucket.put("a.zip", pack({"f": data, "g": b"1"}, zipfile.ZIP_DEFLATED))
    file = tf.open(f"{root}/f", "rb")
    assert_same(file.read(MIB), data[:MIB])
    child = tf.fork()
    try:
        assert_same(file.inherited_by(child).read(3 * MIB), data[MIB:])
        assert child.read_whole(f"{root}/g") == b"1"
    finally:
        child.kill()
    assert_same(file.read(3 * MIB), data[MIB:])


def test_the_suite_passes_with_also(library, cloud_library, bucket, variables, root, tmp_path):
    tree = tmp_path / "tree"
    subprocess.run([cargo.binary("tf-plugin-cli"), "fixture", tree], check=True)
    shutil.make_archive(os.fspath(tmp_path / "a"), "zip", tree)
    bucket.put("a.zip", (tmp_path / "a.zip").read_bytes())
    flags = ["--read-only", f"--also={cloud_library}", f"--root={root}", f"--fixture={tree}"]
    flags += [] if full.IS_ON else ["--filter=essentials"]
    assert "essentials" in suite.assert_conforms(library, flags, loopback.environment(variables))
