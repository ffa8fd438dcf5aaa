"""What the local plugins promise beyond the jobs that every plugin runs."""

import contextlib
import os
import resource
import signal
import tempfile
from pathlib import Path

import pytest
import tensorflow as tf

from tests.rig import native
from tests.rig.files import read, write

gfile = tf.io.gfile

NOBODY = 65534


@contextlib.contextmanager
def limited(kind, limit):
    before = resource.getrlimit(kind)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)
        signal.signal(signal.SIGXFSZ, handler)


@contextlib.contextmanager
def spare_descriptors(count):
    spare = [os.open(os.devnull, os.O_RDONLY) for _ in range(count + 1)]
    for descriptor in spare:
        os.close(descriptor)
    with limited(resource.RLIMIT_NOFILE, spare[-1]):
        yield


@contextlib.contextmanager
def without_privileges():
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.fixture
def public(posix):
    """A folder that any user can reach, unlike `tmp_path`."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def descriptors_of(path):
    links = Path("/proc/self/fd").iterdir()
    return [int(link.name) for link in links if link.exists() and link.samefile(path)]


def test_a_host_gets_the_right_spelling(posix):
    with pytest.raises(tf.errors.InvalidArgumentError, match="posix:///tmp/x"):
        gfile.exists("posix://tmp/x")


def test_times_have_nanoseconds(root, tmp_path):
    (tmp_path / "f").touch()
    for time in (1_700_000_000_123_456_789, -1_500_000_000):
        os.utime(tmp_path / "f", ns=(0, time))
        assert gfile.stat(f"{root}/f").mtime_nsec == time


def test_a_file_over_4_gib(root, tmp_path):
    size = (5 << 30) + 1
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(size)
    with gfile.GFile(f"{root}/sparse", "ab") as file:
        file.write(b"tail")
        assert file.tell() == size + 4
    assert gfile.stat(f"{root}/sparse").length == size + 4
    with gfile.GFile(f"{root}/sparse", "rb") as file:
        file.seek(size - 1)
        assert file.read() == b"\0tail"


def test_names_that_are_not_utf8(root, tmp_path):
    write(root.encode() + b"/caf\xe9", b"latin")
    assert os.listdir(bytes(tmp_path)) == [b"caf\xe9"]
    [found] = tf.io.matching_files(f"{root}/caf*").numpy()
    assert (found, read(found)) == (root.encode() + b"/caf\xe9", b"latin")


def test_descriptors_close_on_exec(root, tmp_path):
    with gfile.GFile(f"{root}/f", "wb") as writer, gfile.GFile(f"{root}/f", "rb") as reader:
        writer.write(b"x")
        reader.read()
        inheritable = [os.get_inheritable(fd) for fd in descriptors_of(tmp_path / "f")]
        assert inheritable == [False, False]


def test_a_full_disk_fails_every_close(posix):
    file = gfile.GFile("posix:///dev/full", "wb")
    file.write(b"buffered")
    for _ in range(2):
        with pytest.raises(tf.errors.ResourceExhaustedError, match="/dev/full: No space"):
            file.close()


def test_a_failed_close_is_reported(root, tmp_path):
    file = gfile.GFile(f"{root}/f", "wb")
    file.write(b"x")
    file.flush()
    [descriptor] = descriptors_of(tmp_path / "f")
    os.close(descriptor)
    with pytest.raises(tf.errors.FailedPreconditionError, match="Bad file descriptor"):
        file.close()


@pytest.mark.parametrize("old", [None, b"old"])
def test_a_failed_copy_leaves_the_destination_as_it_was(root, tmp_path, old):
    (tmp_path / "large").write_bytes(bytes(64 << 20))
    folder = tmp_path / "folder"
    folder.mkdir()
    if old:
        (folder / "to").write_bytes(old)
    with limited(resource.RLIMIT_FSIZE, 32 << 20), pytest.raises(tf.errors.OpError, match="large"):
        gfile.copy(f"{root}/large", f"{root}/folder/to", overwrite=True)
    assert [path.read_bytes() for path in folder.iterdir()] == ([old] if old else [])


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_a_failed_write_keeps_no_space_beyond_the_end(root, tmp_path, mode):
    file = gfile.GFile(f"{root}/f", mode)
    with limited(resource.RLIMIT_FSIZE, 1 << 20), pytest.raises(tf.errors.OpError, match="large"):
        file.write(bytes(64 << 20))
    found = (tmp_path / "f").stat()
    assert found.st_size == 1 << 20
    assert found.st_blocks * 512 < 2 << 20


# In a sticky directory, only a file's owner may replace it.
@pytest.mark.parametrize("mode", [0o555, 0o1777], ids=["read-only", "sticky"])
@pytest.mark.parametrize("new", [b"", b"new", b"longer than the old one"])
def test_copy_overwrites_a_file_that_it_cannot_replace(public, mode, new):
    (public / "from").write_bytes(new)
    (public / "to").write_bytes(b"the old one")
    for name in ("from", "to"):
        (public / name).chmod(0o666)
    public.chmod(mode)
    with without_privileges():
        gfile.copy(f"posix://{public}/from", f"posix://{public}/to", overwrite=True)
    assert {path.name: path.read_bytes() for path in public.iterdir()} == {"from": new, "to": new}


def test_copy_reaches_a_file_without_a_name(root, tmp_path):
    (tmp_path / "from").write_bytes(b"new")
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        gfile.copy(f"{root}/from", f"posix:///proc/self/fd/{file.fileno()}", overwrite=True)
        assert file.read() == b"new"
    assert os.listdir(tmp_path) == ["from"]


def test_copy_reaches_a_path_that_leaves_no_room_for_a_longer_name(root, tmp_path):
    folder = tmp_path
    while (room := 4092 - len(bytes(folder))) > 1:
        folder /= "d" * min(room - 1, 200)
    folder.mkdir(parents=True)
    for contents in (b"created", b"replaced"):
        (tmp_path / "from").write_bytes(contents)
        gfile.copy(f"{root}/from", f"posix://{folder}/f", overwrite=True)
        assert (folder / "f").read_bytes() == contents


def test_copy_keeps_a_file_that_has_two_names(root, tmp_path):
    (tmp_path / "f").write_bytes(b"precious")
    (tmp_path / "soft").symlink_to("f")
    os.link(tmp_path / "f", tmp_path / "hard")
    for name in ("soft", "hard"):
        gfile.copy(f"{root}/f", f"{root}/{name}", overwrite=True)
        assert (tmp_path / name).samefile(tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == b"precious"


def test_copy_writes_through_a_link_and_keeps_the_mode(root, tmp_path):
    (tmp_path / "new").write_bytes(b"new")
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    gfile.copy(f"{root}/new", f"{root}/link", overwrite=True)
    assert (tmp_path / "private").read_bytes() == b"new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_rmtree_never_follows_a_link(root, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "keep").touch()
    (tmp_path / "tree").mkdir()
    for link in ("tree/inner", "top"):
        (tmp_path / link).symlink_to(tmp_path / "outside")
    (tmp_path / "tree" / "dangling").symlink_to("nowhere")
    for name in ("tree", "top/"):
        gfile.rmtree(f"{root}/{name}")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["keep", "outside"]


def test_rmtree_goes_deeper_than_paths_and_descriptors_reach(root, tmp_path):
    directory = os.open(tmp_path, os.O_RDONLY)
    for _ in range(3000):
        os.mkdir("level", dir_fd=directory)
        parent, directory = directory, os.open("level", os.O_RDONLY, dir_fd=directory)
        os.close(parent)
    os.close(directory)
    with spare_descriptors(3):
        gfile.rmtree(f"{root}/level")
    assert list(tmp_path.iterdir()) == []


def test_rmtree_of_a_wide_and_deep_tree_needs_three_descriptors(root, tmp_path):
    for branch in range(40):
        (tmp_path / "tree" / f"{branch}" / ("d/" * 20)).mkdir(parents=True)
    with spare_descriptors(3):
        gfile.rmtree(f"{root}/tree")
    assert list(tmp_path.iterdir()) == []


def test_rmtree_deletes_all_that_it_may_and_names_what_it_may_not(public):
    with without_privileges():
        for branch in range(40):
            (public / f"tree/{branch}/a/b").mkdir(parents=True)
            (public / f"tree/{branch}/a/b/f").touch()
        (public / "tree/7/a/b").chmod(0o400)
        with pytest.raises(tf.errors.PermissionDeniedError, match="tree/7/a/b/f"):
            gfile.rmtree(f"posix://{public}/tree")
    assert os.listdir(public / "tree") == ["7"]


def test_glob_reports_what_it_cannot_list(public):
    (public / "closed").mkdir(0o000)
    with without_privileges(), pytest.raises(tf.errors.PermissionDeniedError, match="closed"):
        gfile.glob(f"posix://{public}/*/*")


def test_a_loop_of_links_leads_to_nothing_as_on_the_built_in_filesystem(root, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d" / "f").touch()
    for link, target in (("loop", "loop"), ("ping", "pong"), ("pong", "ping")):
        (tmp_path / link).symlink_to(target)

    def answers(top):
        patterns = ["*", "*/*", "*/f", "loop", "loop/*", "ping/x/*", "p*/*/*"]
        globs = [sorted(m.removeprefix(top) for m in gfile.glob(f"{top}/{p}")) for p in patterns]
        names = [f"{top}/{name}" for name in ("loop", "ping", "ping/beneath", "d")]
        walked = sorted(name for _, _, files in gfile.walk(top) for name in files)
        return globs, [*map(gfile.exists, names)], [*map(gfile.isdir, names)], walked

    assert answers(root) == answers(str(tmp_path))
    gfile.rmtree(root)
    assert not tmp_path.exists()


def test_the_write_buffer_is_an_option(root, tmp_path):
    for size, visible in (("0", b"x"), ("256KiB", b"")):
        assert native.set_option("posix", "write_buffer_size", [size]) == (0, "")
        with gfile.GFile(f"{root}/f", "wb") as file:
            file.write(b"x")
            assert (tmp_path / "f").read_bytes() == visible


def test_readonly_reads_a_checkpoint_and_changes_nothing(readonly, tmp_path):
    tf.train.Checkpoint(v=tf.Variable(7)).write(str(tmp_path / "model"))
    before = sorted(tmp_path.iterdir())
    root = f"readonly://{tmp_path}"
    variable = tf.Variable(0)
    tf.train.Checkpoint(v=variable).read(f"{root}/model")
    assert int(variable) == 7
    for change in (
        lambda: write(f"{root}/new", b"x"),
        lambda: gfile.makedirs(f"{root}/new"),
        lambda: gfile.rename(f"{root}/model.index", f"{root}/new"),
        lambda: gfile.rmtree(root),
    ):
        with pytest.raises(tf.errors.UnimplementedError):
            change()
    assert sorted(tmp_path.iterdir()) == before
