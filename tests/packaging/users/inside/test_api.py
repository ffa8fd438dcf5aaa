"""The package's own functions. A proxy in this process stands in front of the server."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import zipfile
from datetime import timedelta
from urllib.parse import urlsplit

import numpy as np
import pytest
import tensorflow as tf
import tf_plugin_cloud as cloud
from tensorflow.io import gfile

from tests.rig import faults
from tests.rig.proxy import Proxy

PORT = urlsplit(os.environ["S3_ENDPOINT"]).port
PARTNER = os.environ["USERS_PARTNER"]
BIG = bytes(range(256)) * 45_000


@pytest.fixture
def proxy(monkeypatch):
    with Proxy(PORT) as proxy:
        monkeypatch.setenv("S3_ENDPOINT", proxy.url)
        yield proxy


@pytest.fixture
def configure():
    undo = []

    def configure(target, **options):
        cloud.configure(target, **options)
        undo.append((target, dict.fromkeys(options)))

    yield configure
    for target, options in undo:
        cloud.configure(target, **options)


@pytest.fixture(params=["s3", "posix", "local"])
def anywhere(request, folder, tmp_path):
    return {"s3": folder, "posix": f"posix://{tmp_path}", "local": str(tmp_path)}[request.param]


def write(uri, data):
    with gfile.GFile(uri, "wb") as file:
        file.write(data)


def upload(uri):
    """`GFile.write` would wait for the proxy while it holds the GIL, which the proxy needs."""
    tf.io.write_file(uri, BIG)


def read(uri):
    with gfile.GFile(uri, "rb") as file:
        return file.read()


def tree(root):
    """Every file's bytes, and None for a directory."""
    found = {}
    for parent, folders, files in gfile.walk(str(root)):
        here = parent[len(str(root)) :]
        found.update({f"{here}/{name}": None for name in folders})
        found.update({f"{here}/{name}": read(f"{parent}/{name}") for name in files})
    return found


def test_an_open_file_keeps_its_settings(configure, folder):
    def requests_to_store(file):
        before = cloud.stats()["s3"]["requests"]
        with file:
            file.write(BIG)
        return cloud.stats()["s3"]["requests"] - before

    configure("s3", part_size="5MiB")
    old = cloud.open(f"{folder}/old", "wb")
    configure("s3a://", part_size=16 << 20)
    assert requests_to_store(cloud.open(f"{folder}/new", "wb")) == 1
    # Three parts, their beginning and their end.
    assert requests_to_store(old) == 5


def test_a_refused_option_changes_nothing(proxy, folder):
    for target, options, cause in [
        ("s3", {"part_size": "5MiB", "colour": 1}, "colour .* is unknown"),
        ("s3", {"part_size": "5MiB", "concurrency": "s3cr3t"}, "concurrency .* whole number"),
        ("gs", {"part_size": "5MiB"}, "serves only"),
        (folder, {"part_size": "5MiB"}, "not for a path"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause) as refusal:
            cloud.configure(target, **options)
        assert "s3cr3t" not in refusal.value.message
    write(f"{folder}/f", BIG[: 6 << 20])
    assert proxy.requests.kinds["part"] == 0


def test_one_bucket_is_set_apart_and_files_pass_between(proxy, configure, folder):
    with Proxy(PORT) as partners:
        configure(PARTNER, endpoint=partners.url)
        upload(f"{folder}/a")
        gfile.copy(f"{folder}/a", f"{PARTNER}/b")
        gfile.rename(f"{PARTNER}/b", f"{folder}/c")
        assert (read(f"{folder}/c"), gfile.exists(f"{PARTNER}/b")) == (BIG, False)
        with multiprocessing.get_context("fork").Pool(1) as child:
            assert not child.apply(gfile.exists, [f"{PARTNER}/child"])
    name = PARTNER.removeprefix("s3://")
    assert {name in request.path for request in partners.requests} == {True}
    assert {name in request.path for request in proxy.requests} == {False}
    assert not (proxy.requests.of("copy", "copy part") or partners.requests.of("copy", "copy part"))


def test_variables_are_obeyed_after_the_first_use(proxy, folder, monkeypatch):
    write(f"{folder}/first", b"1")
    with Proxy(PORT) as moved:
        monkeypatch.setenv("S3_ENDPOINT", moved.url)
        write(f"{folder}/second", b"2")
        assert len(proxy.requests.of("put")) == len(moved.requests.of("put")) == 1
        monkeypatch.setenv("TF_PLUGIN_S3_CONCURRENCY", "many")
        with pytest.raises(tf.errors.InvalidArgumentError, match="TF_PLUGIN_S3_CONCURRENCY"):
            write(f"{folder}/third", b"3")
        monkeypatch.delenv("TF_PLUGIN_S3_CONCURRENCY")
        write(f"{folder}/third", b"3")


def test_logs_can_be_turned_on_after_the_first_use(proxy, folder, monkeypatch, capfd):
    write(f"{folder}/f", b"1")
    with monkeypatch.context() as variables:
        variables.setenv("TF_PLUGIN_OPLOG", "calls")
        variables.setenv("TF_PLUGIN_LOG", "info")
        proxy.inject(faults.unavailable, times=1)
        gfile.stat(f"{folder}/f")
    log = capfd.readouterr().err
    assert f"stat {folder}/f: OK" in log
    assert "trying again" in log
    proxy.inject(faults.unavailable, times=1)
    gfile.stat(f"{folder}/f")
    assert "tf-plugin" not in capfd.readouterr().err


def test_stats_agree_with_the_server(proxy, configure, folder):
    configure("s3", retry_attempts=1, retry_initial_delay="2ms", retry_timeout=timedelta(minutes=1))
    proxy.latency = 0.02
    proxy.inject(faults.unavailable, "put", times=3)
    before = cloud.stats()
    write(f"{folder}/f", b"12345")
    assert tf.io.read_file(f"{folder}/f") == b"12345"
    after = cloud.stats()
    added = {name: count - before["s3"][name] for name, count in after["s3"].items()}
    assert added["requests"] == len(proxy.requests)
    assert (added["retries"], added["bytes_written"], added["bytes_read"]) == (3, 5, 5)
    assert added["wait_seconds"] >= 4 * proxy.latency
    assert (added["cache_hits"], after["az"]) == (0, before["az"])
    configure("s3", stat_cache_max_age="1h")
    assert gfile.stat(f"{folder}/f").length == gfile.stat(f"{folder}/f").length
    assert cloud.stats()["s3"]["cache_hits"] == after["s3"]["cache_hits"] + 1


def test_libraries_take_the_file_objects(anywhere):
    with cloud.open(f"{anywhere}/a.npz", "wb") as file:
        np.savez(file, x=np.arange(300_000), y=np.ones(3))
    with cloud.open(f"{anywhere}/a.npz", "rb") as file:
        assert zipfile.ZipFile(file).namelist() == ["x.npy", "y.npy"]
        assert file.seek(0) == 0
        arrays = np.load(file)
        assert (arrays["y"].sum(), arrays["x"][-1]) == (3, 299_999)
        assert (file.seek(5, os.SEEK_END), file.read(1)) == (gfile.stat(file.name).length + 5, b"")
        assert (file.seek(0), file.read(2)) == (0, b"PK")
    with io.TextIOWrapper(cloud.open(f"{anywhere}/t", "wb"), "utf-8") as text:
        text.write("één\n")
    with cloud.open(f"{anywhere}/t", "a") as text:
        assert text.tell() == 6
        text.write("twee")
    with cloud.open(f"{anywhere}/t") as text:
        assert list(text) == ["één\n", "twee"]
    with pytest.raises(tf.errors.NotFoundError):
        cloud.open(f"{anywhere}/missing")


@pytest.mark.parametrize("mode", ["wb", "w", "ab", "a"])
def test_an_exception_keeps_the_old_file(anywhere, mode):
    write(f"{anywhere}/old", b"old")
    for name in ("old", "new"):
        with pytest.raises(ZeroDivisionError), cloud.open(f"{anywhere}/{name}", mode) as file:
            file.write(BIG if mode == "wb" else b"new" if "b" in mode else "new")
            file.flush()
            raise ZeroDivisionError
    assert file.closed
    assert tree(anywhere) == {"/old": b"old"}


def test_an_exception_under_a_wrapper_keeps_the_old_file(anywhere):
    write(f"{anywhere}/f", b"old")
    with pytest.raises(ZeroDivisionError), cloud.open(f"{anywhere}/f", "wb") as file:
        with io.TextIOWrapper(file, "utf-8") as text:
            text.write("new")
            raise ZeroDivisionError
    assert tree(anywhere) == {"/f": b"old"}
    with cloud.open(f"{anywhere}/f", "wb") as file:
        try:
            raise ZeroDivisionError
        except ZeroDivisionError:
            file.write(b"handled")
            file.close()
    assert tree(anywhere) == {"/f": b"handled"}


def test_a_rename_that_deletes_its_target_and_fails_leaves_the_new_file(tmp_path, monkeypatch):
    def half_a_rename(_, target, overwrite):
        os.remove(target)
        raise tf.errors.ResourceExhaustedError(None, None, "full")

    (tmp_path / "f").write_bytes(b"old")
    monkeypatch.setattr(gfile, "rename", half_a_rename)
    with pytest.raises(tf.errors.ResourceExhaustedError) as failure:
        with cloud.open(tmp_path / "f", "wb") as file:
            file.write(b"new")
    assert read(failure.value.message.split()[-1]) == b"new"


def test_a_file_that_is_dropped_is_stored(anywhere):
    cloud.open(f"{anywhere}/binary", "wb").write(b"1")
    cloud.open(f"{anywhere}/text", "w").write("2")
    assert tree(anywhere) == {"/binary": b"1", "/text": b"2"}


def test_a_forked_child_leaves_its_parents_file_alone(anywhere):
    with cloud.open(f"{anywhere}/f", "wb") as file:
        child = multiprocessing.get_context("fork").Process(target=file.abandon, args=[OSError()])
        child.start()
        child.join()
        file.write(b"1")
    assert tree(anywhere) == {"/f": b"1"}


def test_a_failed_write_is_never_taken_for_stored(proxy, configure, folder):
    configure("s3", idle_timeout="2s", retry_attempts=1)
    proxy.inject(faults.stall, "begin")
    file = cloud.open(f"{folder}/f", "wb")
    for step in (lambda: file.write(BIG), file.close):
        with pytest.raises(tf.errors.DeadlineExceededError):
            step()
    assert not gfile.exists(f"{folder}/f")


def test_copytree_takes_little_over_one_request_a_file(proxy, folder, tmp_path, capsys):
    for name in ("src/a/deep", "src/empty"):
        (tmp_path / name).mkdir(parents=True)
    for index in range(100):
        (tmp_path / f"src/a/{'deep/' * (index % 2)}{index} é").write_bytes(b"x" * index)
    proxy.latency = 0.01
    for source, target, most in [
        (tmp_path / "src", f"{folder}/up", 125),
        (f"{folder}/up/", f"{folder}/across", 225),
        (f"{folder}/across", tmp_path / "down", 125),
    ]:
        with proxy.watch() as traffic:
            assert cloud.copytree(source, target, progress=True) == 100
        assert len(traffic) <= most, traffic.kinds
        assert traffic.concurrency > 1
        assert "] 100/100 files" in capsys.readouterr().err
    assert tree(tmp_path / "down") == tree(tmp_path / "src")


def test_copytree_stops_at_a_failure_and_keeps_old_files(proxy, folder, tmp_path):
    upload(f"{folder}/src/f")
    (tmp_path / "f").write_bytes(b"old")
    proxy.inject(faults.forbidden, "get", where=lambda request: request.offset > 2 << 20)
    with pytest.raises(tf.errors.PermissionDeniedError):
        cloud.copytree(f"{folder}/src", tmp_path)
    assert tree(tmp_path) == {"/f": b"old"}

    write(f"{folder}/dst/f/inside", b"")
    with pytest.raises(tf.errors.FailedPreconditionError, match="only one of them is a directory"):
        cloud.copytree(tmp_path, f"{folder}/dst")
    with pytest.raises(tf.errors.NotFoundError):
        cloud.copytree(f"{folder}/missing", tmp_path / "never")
    assert not (tmp_path / "never").exists()


def press_ctrl_c_at(proxy, kind, fault):
    def press(exchange):
        os.kill(os.getpid(), signal.SIGINT)
        fault(exchange)

    proxy.inject(press, *kind, times=1)


WAITS = {
    "exists": gfile.exists,
    "isdir": gfile.isdir,
    "read_file": tf.io.read_file,
    "tf.data": lambda uri: list(tf.data.TextLineDataset(uri).prefetch(1)),
    "write": lambda uri: write(uri, b"new"),
    "copytree": lambda uri: cloud.copytree(uri, "/nonexistent"),
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait(proxy, folder, wait):
    write(f"{folder}/f", b"old")
    # Jupyter does this before each cell.
    signal.signal(signal.SIGINT, sys.modules["_signal"].default_int_handler)
    press_ctrl_c_at(proxy, ["put"] if wait == "write" else [], faults.stall)
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        WAITS[wait](f"{folder}/f")
    # The request would time out after 20 s.
    assert time.monotonic() - start < 15
    assert read(f"{folder}/f") == b"old"


def test_ctrl_c_aborts_an_upload_in_parts(proxy, folder):
    press_ctrl_c_at(proxy, ["complete"], faults.stall)
    with pytest.raises(KeyboardInterrupt):
        upload(f"{folder}/f")
    proxy.wait_for("abort")
    assert not gfile.exists(f"{folder}/f")


def test_a_ctrl_c_that_python_handles_cancels_nothing(proxy, folder):
    slowly = faults.preceded_by(lambda: time.sleep(1.2))
    press_ctrl_c_at(proxy, ["put"], slowly)
    saver = threading.Thread(target=write, args=(f"{folder}/background", b"1"))
    with pytest.raises(KeyboardInterrupt):
        saver.start()
        time.sleep(60)
    saver.join()

    press_ctrl_c_at(proxy, ["put"], slowly)
    pressed = []
    default = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        write(f"{folder}/graceful", b"2")
    finally:
        signal.signal(signal.SIGINT, default)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert (pressed, tree(folder)) == ([True], {"/background": b"1", "/graceful": b"2"})


def test_ls_cp_and_doctor(proxy, configure, folder, tmp_path, monkeypatch, capsys):
    from tf_plugin_cloud.__main__ import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["program", *map(str, arguments)])
        main()
        return capsys.readouterr().out

    (tmp_path / "sub").mkdir()
    (tmp_path / "f").write_bytes(b"12345")
    run("cp", tmp_path, folder)
    run("cp", f"{folder}/f", f"{folder}/sub")
    assert run("ls", folder).split() == ["5", "f", "sub/"]
    assert run("ls", f"{folder}/sub/f").split() == ["5", "f"]

    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    key_id = os.environ["AWS_ACCESS_KEY_ID"]
    configure("s3", access_key_id=key_id, secret_access_key=secret, retry_attempts=None)
    configure("s3", retry_timeout=None)
    monkeypatch.setenv("TF_PLUGIN_S3_PART_SIZE", "16M")
    report = run("doctor", f"{folder}/f")
    assert f"endpoint: {proxy.url}" in report
    assert "credentials: " in report
    assert "part_size = 16MiB  [TF_PLUGIN_S3_PART_SIZE]" in report
    assert "secret_access_key = (not shown)  [set for the scheme]" in report
    assert "answer: a file of 5 bytes" in report
    assert secret not in report


def test_doctor_gives_the_first_refusal_and_the_log_counts_it(proxy, folder):
    proxy.inject(faults.unavailable)
    command = [sys.executable, "-m", "tf_plugin_cloud", "doctor", folder]
    variables = {**os.environ, "TF_PLUGIN_OPLOG": "summary"}
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 1
    assert "retry_attempts = 10  [default]" in result.stdout
    assert "UnavailableError: stat s3://" in result.stderr
    assert f"{len(proxy.requests)} requests, 0 retries" in result.stderr
