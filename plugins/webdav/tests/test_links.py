"""WebDAV does not say what is a link, and nginx and Apache follow one as they delete or move."""

import pytest

from plugins.webdav.tests.servers import contents
from plugins.webdav.tests.web_servers import Apache, Lighttpd, Nginx
from tests.rig import faults
from tests.rig.processes import TensorFlowError


@pytest.fixture(autouse=True)
def linked(tf, root, folder):
    """`run/inputs/data` leads to `dataset`."""
    for path in ("dataset", "run/inputs", "run/logs"):
        tf.makedirs(f"{root}/{path}")
        tf.write(f"{root}/{path}/file", b"data")
    (folder / "run/inputs/data").symlink_to(folder / "dataset")


@pytest.mark.parametrize("kind", [Nginx, Lighttpd])
@pytest.mark.parametrize("top", ["run", "run/inputs/data"])
def test_rmtree_removes_a_link_and_leaves_its_target(tf, root, proxy, folder, top):
    proxy.inject(faults.unavailable, "delete", where=lambda it: "/data" in it.path, times=1)
    tf.rmtree(f"{root}/{top}")
    assert not (folder / top).exists()
    assert contents(folder / "dataset") == {"file": b"data"}


@pytest.mark.parametrize("kind", [Apache])
@pytest.mark.parametrize("top", ["run", "run/inputs/data"])
@pytest.mark.parametrize("other_file", ["notes", "index.html"])
def test_rmtree_fails_on_a_link_that_the_server_cannot_delete(tf, root, folder, top, other_file):
    (folder / "run/inputs" / other_file).touch()
    with pytest.raises(TensorFlowError):
        tf.rmtree(f"{root}/{top}")
    assert contents(folder / "dataset") == {"file": b"data"}


@pytest.mark.parametrize("kind", [Nginx, Apache, Lighttpd])
def test_a_rename_moves_a_link_and_not_its_target(tf, root, folder):
    tf.rename(f"{root}/run/inputs/data", f"{root}/moved")
    assert (folder / "moved").is_symlink()
    assert contents(folder / "dataset") == {"file": b"data"}
