"""What one real server does, and the next does not."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from plugins.webdav.tests import servers
from plugins.webdav.tests.servers import Rclone, WsgiDav, contents
from plugins.webdav.tests.web_servers import EVERY_KIND, Apache, Lighttpd, Nginx
from tests.rig import MIB, faults
from tests.rig.processes import TensorFlowError


def on(*kinds):
    return pytest.mark.parametrize("kind", kinds)


@on(Nginx)
def test_a_file_that_listings_hide_survives_a_rename_onto_its_directory(tf, root, folder):
    for path in ("run/.cfg", "new/file"):
        tf.makedirs(f"{root}/{os.path.dirname(path)}")
        tf.write(f"{root}/{path}", b"data")
    with pytest.raises(TensorFlowError, match=r"FailedPreconditionError: .*with a dot"):
        tf.rename(f"{root}/new", f"{root}/run", True)
    assert contents(folder) == {"run/.cfg": b"data", "new/file": b"data"}


@on(Nginx)
def test_a_file_that_listings_hide_is_not_left_behind_by_a_move_between_hosts(
    tf, root, server, folder
):
    tf.makedirs(f"{root}/run")
    tf.write(f"{root}/run/.cfg", b"data")
    with pytest.raises(TensorFlowError, match=r"FailedPreconditionError: .*with a dot"):
        tf.rename(f"{root}/run", f"dav://{server.address}/{folder.name}/new")
    assert contents(folder) == {"run/.cfg": b"data"}


@on(*EVERY_KIND)
def test_a_directory_never_replaces_one_that_took_its_name(tf, start, root, proxy, server, folder):
    rival, direct = start(), f"dav://{server.address}/{folder.name}"
    for name in ("ours", "theirs"):
        tf.makedirs(f"{root}/{name}")
        tf.write(f"{root}/{name}/file", name.encode())
    overtake = faults.preceded_by(lambda: rival.rename(f"{direct}/theirs", f"{direct}/final"))
    proxy.inject(overtake, "move", times=1)
    with pytest.raises(TensorFlowError):
        tf.rename(f"{root}/ours", f"{root}/final")
    assert contents(folder) == {"ours/file": b"ours", "final/file": b"theirs"}


@pytest.mark.parametrize(
    ("kind", "old"), [(Apache, b"old,"), (WsgiDav, b"old,"), *((it, b"") for it in EVERY_KIND)]
)
def test_an_append_that_is_overtaken_at_its_move_erases_nothing(
    tf, start, root, proxy, server, folder, old
):
    rival, direct = start(), f"dav://{server.address}/{folder.name}/log"
    if old:
        tf.write(f"{root}/log", old)
    ours = tf.open(f"{root}/log", "ab")
    ours.write(b"ours")
    proxy.inject(faults.preceded_by(lambda: rival.write(direct, old + b"theirs")), "move", times=1)
    with pytest.raises(TensorFlowError, match="AbortedError"):
        ours.close()
    assert contents(folder) == {"log": old + b"theirs"}


@on(*EVERY_KIND)
@pytest.mark.parametrize("atomic_put", ["false", "true"])
def test_a_file_that_no_one_else_changes_is_appended_to_and_read(start, root, folder, atomic_put):
    tf, data = start(TF_PLUGIN_DAV_ATOMIC_PUT=atomic_put), b""
    for piece in (b"a" * MIB, b"b", b"c"):
        file = tf.open(f"{root}/log", "ab")
        file.write(piece)
        file.close()
        data += piece
        assert tf.read(f"{root}/log") == data


def test_writes_work_where_names_with_a_dot_are_denied(start, stack, tmp_path):
    server = stack.enter_context(Nginx(tmp_path, r"location ~ /\. { deny all; }"))
    tf = start(**servers.login(server.address))
    for data in (b"old", b"new"):
        tf.write(f"dav://{server.address}/file", data)
    assert contents(server.folder) == {"denied/file": b"", "file": b"new"}


@on(*EVERY_KIND)
def test_workers_that_do_the_same_thing_at_once_all_succeed(start, server, folder):
    root = f"dav://{server.address}/{folder.name}"

    def work(tf):
        for step in range(10):
            tf.makedirs(f"{root}/{step}/a/b")
            tf.write(f"{root}/{step}/a/b/file", b"data")

    workers = [start(TF_PLUGIN_DAV_RETRY_ATTEMPTS=None) for _ in range(3)]
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(work, workers))
    assert contents(folder) == {f"{step}/a/b/file": b"data" for step in range(10)}


@on(Apache)
def test_a_directory_with_an_index_page_takes_files(tf, root, folder):
    (folder / "index.html").write_bytes(b"page")
    tf.write(f"{root}/file", b"data")
    tf.makedirs(f"{root}/run")
    assert tf.isdir(root)
    assert contents(folder) == {"index.html": b"page", "file": b"data"}
    with pytest.raises(TensorFlowError, match="405"):
        tf.listdir(root)


@on(Rclone, Nginx, Apache, Lighttpd)
def test_a_latin_1_name_is_reported_and_can_be_used_like_the_others(tf, root, folder):
    (folder / os.fsdecode(b"caf\xe9")).write_bytes(b"latin")
    (folder / "café").write_bytes(b"utf")
    assert sorted(tf.read(path) for path in tf.glob(f"{root}/*")) == [b"latin", b"utf"]
    assert "caf%e9 is not utf-8" in tf.output().lower()


@on(WsgiDav)
@pytest.mark.parametrize("name", ["a;b", "a?b"])
def test_a_name_that_a_server_would_cut_never_replaces_another_file(tf, root, folder, name):
    before = {"a": b"a", "source": b"source"}
    for existing, data in before.items():
        (folder / existing).write_bytes(data)
    for change, data in (
        (lambda uri: tf.write(uri, b"new"), b"new"),
        (lambda uri: tf.copy(f"{root}/source", uri), b"source"),
        (lambda uri: tf.rename(f"{root}/source", uri), b"source"),
    ):
        change(f"{root}/{name}")
        assert tf.read(f"{root}/{name}") == data
        tf.remove(f"{root}/{name}")
    assert contents(folder) == {"a": b"a"}

    tf.makedirs(f"{root}/directory")
    with pytest.raises(TensorFlowError, match=r"(?s)InvalidArgumentError: .*cannot hold"):
        tf.rename(f"{root}/directory", f"{root}/{name}")
    assert (folder / "a").read_bytes() == b"a"


@on(WsgiDav)
def test_such_a_name_can_be_read_and_moved_away(tf, root, folder):
    (folder / "a;b?c").write_bytes(b"data")
    assert tf.read(f"{root}/a;b?c") == b"data"
    tf.rename(f"{root}/a;b?c", f"{root}/plain")
    assert contents(folder) == {"plain": b"data"}
