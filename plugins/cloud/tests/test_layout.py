"""Names, directories and what is stored for them."""

import time

import pytest

from plugins.cloud.tests.support import on
from tests.rig import faults
from tests.rig.checks import failure
from tests.rig.processes import TensorFlowError

pytestmark = pytest.mark.portable

# Names that every server stores as they are.
UNUSUAL = [
    *("a b", "a+b", "a%20b", "a%2Fb", "100%", "a#b", "a?b=c&d", "a=b", "a;b", "a:b", "a@b", "a,b"),
    *("<a>", "a&amp;b", "'a'", '"a"', "(a)", "[a]", "{a}", "a*b", "a|b", "a^b", "~a", "$a", "a!"),
    *("caf\u00e9", "cafe\u0301", "\u65e5\u672c\u8a9e", "\U0001f600", ".hidden", "a..b", "A B"),
]

# Names that a client or a server may be tempted to turn into "a", "a/b" or "b".
TEMPTING = [
    *("a ", " a", "a\t", "a\n", "a\r", "a\r\nb", "a\u00a0", "a.", "a\\b", "a\x01", "a\x7f"),
    *("%61", "c/%2e%2e/b", "a?", "a#", b"a\xff", "a" * 1100),
]


def test_unusual_names_are_stored_listed_moved_and_deleted_as_they_are(tf, store, root):
    for name in UNUSUAL:
        tf.write(f"{root}/in/{name}", name.encode())
    assert store.files() == {f"in/{name}": name.encode() for name in UNUSUAL}
    assert sorted(tf.listdir(f"{root}/in")) == sorted(UNUSUAL)
    assert sorted(tf.glob(f"{root}/in/*")) == sorted(f"{root}/in/{name}" for name in UNUSUAL)
    for name in UNUSUAL:
        assert tf.read(f"{root}/in/{name}") == name.encode()
        tf.rename(f"{root}/in/{name}", f"{root}/out/{name}/file")
        assert tf.listdir(f"{root}/out/{name}") == ["file"]
    assert store.files() == {f"out/{name}/file": name.encode() for name in UNUSUAL}
    tf.rmtree(f"{root}/out")
    assert store.files() == {}


def test_a_name_is_stored_as_it_is_or_refused(tf, store, root):
    bystanders = {"in/a": b"a", "in/b": b"b"}
    store.put_all(bystanders)
    for name in TEMPTING:
        uri = f"{root}/in/".encode() + (name if isinstance(name, bytes) else name.encode())
        try:
            tf.write(uri, b"data")
        except TensorFlowError as error:
            assert error.code == "InvalidArgument", name
            assert failure(tf.remove, uri).code in ("InvalidArgument", "NotFound"), name
        else:
            assert store.files() == {**bystanders, f"in/{name}": b"data"}, name
            assert tf.read(uri) == b"data", name
            assert name.partition("/")[0] in tf.listdir(f"{root}/in"), name
            tf.remove(uri)
        assert store.files() == bystanders, name


def test_deleting_a_tree_takes_keys_that_another_client_named_oddly(tf, store, root):
    names = ["a ", " a", "a&b", "a+b", "a%41"]
    if store.scheme == "s3":
        names += ["a\tb", "a\nb", "a\rb", "a\x01b"]
    store.put_all({**{f"tree/{name}": b"" for name in names}, "tree ": b"", "a": b""})
    tf.rmtree(f"{root}/tree")
    assert store.keys() == ["a", "tree "]


def test_spellings_of_one_path_reach_one_key(tf, store, root):
    store.put("a/b", b"data")
    for path in ("a//b", "/a/b", "a/./b", "a/c/../b"):
        assert tf.read(f"{root}/{path}") == b"data"
    assert tf.listdir(f"{root}/a/") == ["b"]


def test_a_file_is_stored_as_its_bytes_and_nothing_else(tf, store, root):
    tf.write(f"{root}/a/b/file", b"data")
    assert store.keys() == ["a/b/file"]
    assert store.get("a/b/file") == b"data"
    assert tf.modified(f"{root}/a/b/file") == pytest.approx(time.time(), abs=600)


def test_any_prefix_is_a_directory(tf, store, root):
    store.put_all({"a/b/c/file": b"data", "a/top": b""})
    for folder in ("", "/", "/a", "/a/", "/a/b", "/a/b/c"):
        assert tf.exists(root + folder)
        assert tf.isdir(root + folder)
    assert not tf.isdir(f"{root}/a/top")
    assert sorted(tf.listdir(f"{root}/a")) == ["b", "top"]
    assert tf.listdir(root) == ["a"]


def test_a_marker_is_a_directory_and_is_hidden(tf, store, root):
    store.put_all({"bare/": b"", "full/": b"", "full/file": b"data"})
    assert tf.isdir(f"{root}/bare")
    assert sorted(tf.listdir(root)) == ["bare", "full"]
    assert tf.listdir(f"{root}/bare") == []
    assert tf.listdir(f"{root}/full") == ["file"]
    assert tf.glob(f"{root}/*/*") == [f"{root}/full/file"]


def test_empty_files_and_directories_are_visible_to_another_process(tf, start, root):
    tf.mkdir(f"{root}/one")
    tf.makedirs(f"{root}/two/deep")
    tf.write(f"{root}/empty", b"")
    tf.copy(f"{root}/empty", f"{root}/copy")

    other = start()
    assert sorted(other.listdir(root)) == ["copy", "empty", "one", "two"]
    assert other.listdir(f"{root}/one") == other.listdir(f"{root}/two/deep") == []
    assert other.read(f"{root}/copy") == b""
    assert not other.isdir(f"{root}/copy")
    other.rmtree(f"{root}/one")
    assert not tf.exists(f"{root}/one")


def test_files_move_between_local_disk_and_the_store(tf, store, root, tmp_path):
    for name, data in {"empty": b"", "full": b"data"}.items():
        (tmp_path / name).write_bytes(data)
        tf.copy(str(tmp_path / name), f"{root}/{name}")
        tf.copy(f"{root}/{name}", str(tmp_path / "back"), True)
        assert store.get(name) == (tmp_path / "back").read_bytes() == data


def test_listings_follow_every_page(start, store, root, proxy):
    names = [f"{number:02}" for number in range(11)]
    keys = [*(f"files/{name}" for name in names), *(f"folders/{name}/a" for name in names)]
    store.put_all(dict.fromkeys(keys, b""))
    store.make_public()
    tf = start(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, TF_AZURE_STORAGE_KEY=None)
    proxy.inject(faults.small_pages(3), "list")
    with proxy.watch() as traffic:
        assert sorted(tf.listdir(f"{root}/files")) == names
    assert traffic.kinds["list"] >= 4
    assert sorted(tf.listdir(f"{root}/folders")) == names
    assert sorted(tf.glob(f"{root}/*/*/a")) == [f"{root}/folders/{name}/a" for name in names]


@on("az")
def test_making_a_directory_creates_the_container(tf, store, root):
    assert not tf.exists(f"{root}-new")
    tf.makedirs(f"{root}-new/a/b")
    assert store.service.get_container_client(f"{store.name}-new").exists()
    assert tf.isdir(f"{root}-new/a/b")
    tf.mkdir(f"{root}-bare")
    assert tf.listdir(f"{root}-bare") == []


@on("az")
def test_the_host_may_be_the_accounts_full_name(tf, store, root):
    long_root = f"az://{store.account}.blob.core.windows.net/{store.name}"
    tf.write(f"{long_root}/file", b"data")
    assert tf.glob(f"{long_root}/*") == [f"{long_root}/file"]
    # Two spellings of one blob: copying and then deleting the source would lose it.
    tf.rename(f"{root}/file", f"{long_root}/file", True)
    assert store.files() == {"file": b"data"}
