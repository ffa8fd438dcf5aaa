"""Forking and exiting."""

import subprocess

import pytest

from plugins.cloud.tests.support import MULTIPART, on_every_scheme
from tests.rig import MIB, faults, processes
from tests.rig.checks import assert_same, noise, outcome

pytestmark = pytest.mark.portable


@pytest.fixture
def fork(stack):
    def fork(parent):
        child = parent.fork()
        stack.callback(child.kill)
        return child

    return fork


@on_every_scheme
def test_parent_and_child_both_read_after_a_fork(tf, store, root, fork):
    data = noise(6 * MIB)
    store.put("file", data)
    reader = tf.open(f"{root}/file", "rb")
    assert_same(reader.read(MIB), data[:MIB])

    child = fork(tf)
    grandchild = fork(child)
    for process in (child, tf, grandchild):
        assert_same(reader.inherited_by(process).read(len(data)), data[MIB:])
        assert_same(process.read_in_pieces(f"{root}/file"), data)
    for parent, process in ((child, grandchild), (tf, child)):
        process.exit()
        assert parent.wait_for_child(process.pid) == 0
    assert_same(tf.read_in_pieces(f"{root}/file"), data)


@pytest.mark.parametrize("ending", ["close", "drop", "exit"])
def test_a_child_neither_finishes_nor_aborts_its_parents_upload(
    tf, store, root, proxy, fork, ending
):
    data = noise(MULTIPART)
    writer = tf.open(f"{root}/parent", "wb")
    writer.write(data)
    proxy.wait_for("part")

    child = fork(tf)
    child.write(f"{root}/child", data)
    if ending != "exit":
        outcome(getattr(writer.inherited_by(child), ending))
    child.exit()
    assert tf.wait_for_child(child.pid) == 0
    assert store.keys() == ["child"]

    writer.write(b"more")
    writer.close()
    assert_same(store.files(), {"child": data, "parent": data + b"more"})


@pytest.mark.parametrize("ending", ["drop", "exit"])
def test_an_unclosed_writer_that_cannot_be_stored_says_so(tf, root, proxy, fork, ending):
    child = fork(tf)
    writer = child.open(f"{root}/file", "wb")
    writer.write(b"data")
    proxy.inject(faults.unavailable)
    if ending == "drop":
        writer.drop()
    child.exit()
    assert tf.wait_for_child(child.pid) == 0
    assert f"{root}/file" in child.output()


# A process of its own, so that its libraries are loaded and unloaded as a user's are.
SCRIPT = """
import sys
import tensorflow as tf
from tests.rig import operations

plugin, root = sys.argv[1:]
operations.load(plugin)
print("loaded", file=sys.stderr)
reader = tf.io.gfile.GFile(f"{root}/file", "rb")
data = reader.read(2 << 20)
if not root.startswith("http"):
    writer = tf.io.gfile.GFile(f"{root}/unclosed", "wb")
    writer.write(data)
"""


@on_every_scheme
def test_exit_with_open_files_is_clean_and_quiet(launcher, scheme, store, root, variables):
    data = noise(12 * MIB)
    store.put("file", data)
    result = subprocess.run(
        [launcher.python, "-c", SCRIPT, launcher.plugin, root],
        env=processes.environment(variables),
        capture_output=True,
        text=True,
        timeout=processes.HANG_SECONDS,
    )
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert result.stderr.endswith("loaded\n")
    if scheme != "http":
        assert_same(store.get("unclosed"), data[: 2 * MIB])
