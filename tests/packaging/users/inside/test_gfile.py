import shutil

import pytest
import tensorflow as tf

from tests.rig import MIB, faults

gfile = tf.io.gfile
REFUSAL = faults.error(403, "AccessDenied")
FAILURES = [
    (REFUSAL, tf.errors.PermissionDeniedError),
    (faults.error(503, "ServiceUnavailable"), tf.errors.UnavailableError),
    # TensorFlow takes this code for "it is a file".
    (faults.error(403, "InvalidObjectState"), tf.errors.FailedPreconditionError),
]


def write(path, data):
    tf.io.write_file(str(path), data)
    return str(path)


def read(path):
    return tf.io.read_file(str(path)).numpy()


@pytest.fixture
def fails_halfway(folder, proxy):
    uri = write(f"{folder}/lines", b"a word\n" * MIB)
    proxy.inject(REFUSAL, where=lambda request: "/lines" in request.path and request.offset > 0)
    return uri


@pytest.mark.parametrize("ask", [gfile.isdir, gfile.listdir, lambda uri: list(gfile.walk(uri))])
@pytest.mark.parametrize("fault, error", FAILURES)
def test_a_failure_is_no_answer(folder, proxy, ask, fault, error):
    write(f"{folder}/file", "")
    proxy.inject(fault)
    with pytest.raises(error):
        ask(folder)


def test_a_walk_with_one_folder_that_is_refused(folder, proxy):
    for name in ("cat", "dog"):
        write(f"{folder}/{name}/file", "")
    proxy.inject(REFUSAL, where=lambda request: "dog" in request.target)
    with pytest.raises(tf.errors.PermissionDeniedError):
        list(gfile.walk(folder))


@pytest.mark.parametrize("scheme", ["s3", "posix", "local"])
def test_healthy_answers_are_those_of_local_disk(folder, tmp_path, scheme):
    root = {"s3": folder, "posix": f"posix://{tmp_path}", "local": str(tmp_path)}[scheme]
    file = write(f"{root}/file", "one\r\ntwo")
    names = [root, file, f"{root}/missing", f"{file}/x", f"{file}/x/y"]
    assert [gfile.isdir(name) for name in names] == [True, False, False, False, False]
    assert [gfile.exists(name) for name in names] == [True, True, False, False, False]
    assert list(gfile.walk(f"{root}/missing")) == []
    assert list(gfile.GFile(file)) == ["one\n", "two"]
    with pytest.raises(tf.errors.NotFoundError):
        gfile.listdir(f"{root}/missing")


def test_other_schemes_keep_tensorflows_ways():
    assert not gfile.isdir("unknown://host/folder")


@pytest.mark.parametrize("lines", [list, gfile.GFile.readlines])
def test_lines_do_not_end_early(fails_halfway, lines):
    with pytest.raises(tf.errors.PermissionDeniedError):
        lines(gfile.GFile(fails_halfway))


@pytest.mark.parametrize("scheme", ["s3a", "posix", "local"])
def test_a_copy_that_fails_halfway_keeps_the_target(folder, tmp_path, fails_halfway, scheme):
    roots = {"s3a": folder.replace("s3", "s3a", 1), "posix": f"posix://{tmp_path}"}
    root = f"{roots.get(scheme, tmp_path)}/to"
    target = write(f"{root}/target", "old")
    with pytest.raises(tf.errors.PermissionDeniedError):
        gfile.copy(fails_halfway, target, overwrite=True)
    assert (gfile.listdir(root), read(target)) == (["target"], b"old")


def test_a_copy_to_a_store_that_publishes_on_close_needs_no_rename(folder, proxy):
    with proxy.watch() as traffic:
        gfile.copy(__file__, f"{folder}/file")
    assert [it.method for it in traffic if it.method not in ("GET", "HEAD")] == ["PUT"]


def test_a_copy_onto_itself_under_an_alias(folder):
    uri = write(f"{folder}/file", "data")
    gfile.copy(uri, uri.replace("s3", "s3a", 1), overwrite=True)
    assert read(uri) == b"data"


def test_a_copy_of_a_folder_leaves_nothing(folder, tmp_path):
    with pytest.raises(tf.errors.FailedPreconditionError):
        gfile.copy(tmp_path, f"{folder}/many")
    assert not gfile.exists(folder)


def test_a_copy_goes_into_a_folder_and_through_a_link(folder, tmp_path):
    uri = write(f"{folder}/file", "new")
    gfile.copy(uri, tmp_path, overwrite=True)
    (tmp_path / "file").chmod(0o600)
    (tmp_path / "link").symlink_to("file")
    gfile.copy(write(uri, "newer"), tmp_path / "link", overwrite=True)
    assert (read(tmp_path / "file"), (tmp_path / "file").stat().st_mode) == (b"newer", 0o100600)


@pytest.mark.parametrize("move", [gfile.copy, gfile.rename])
def test_a_failed_look_at_the_target_does_not_allow_overwriting(folder, proxy, move):
    source, target = write(f"{folder}/source", "new"), write(f"{folder}/target", "old")
    with pytest.raises(tf.errors.AlreadyExistsError):
        move(source, target)
    proxy.inject(faults.unavailable, where=lambda request: "target" in request.path, times=1)
    with pytest.raises(tf.errors.UnavailableError):
        move(source, target)
    assert read(target) == b"old"


def test_a_program_may_register_the_same_library_and_is_told_of_a_rival(tmp_path):
    from tf_plugin_posix import LIBRARY

    tf.experimental.register_filesystem_plugin(LIBRARY)
    with pytest.raises(tf.errors.AlreadyExistsError, match=r"by tf_plugin_posix.*AUTOLOAD=0"):
        tf.experimental.register_filesystem_plugin(shutil.copy(LIBRARY, tmp_path))
