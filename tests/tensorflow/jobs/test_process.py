import os

import pytest
import tensorflow as tf

from tests.rig import plugins
from tests.rig.files import read, write

gfile = tf.io.gfile


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")


@needs_fork
def test_parent_and_child_both_work_after_a_fork(folder):
    contents = bytes(range(256)) * 8192
    write(f"{folder}/parent", contents)
    inherited = gfile.GFile(f"{folder}/parent", "rb")
    assert inherited.read(10) == contents[:10]

    def child():
        assert inherited.read() == contents[10:]
        write(f"{folder}/child", read(f"{folder}/parent")[:5])

    plugins.in_forked_child(child)
    assert read(f"{folder}/child") == contents[:5]
    assert inherited.read() == contents[10:]


@needs_fork
def test_a_child_leaves_its_parents_writer_alone(folder):
    writers = [gfile.GFile(f"{folder}/f", "wb")]
    writers[0].write(b"before ")

    def child():
        with pytest.raises(tf.errors.FailedPreconditionError, match="fork"):
            writers[0].write(b"child ")
        writers.clear()

    plugins.in_forked_child(child)
    writers[0].write(b"after")
    writers[0].close()
    assert read(f"{folder}/f") == b"before after"


def test_exit_is_clean_and_keeps_what_open_writers_hold(folder, plugin):
    write(f"{folder}/read", b"contents")
    program = """
        import ctypes
        reader = tf.io.gfile.GFile(sys.argv[1] + "/read")
        reader.read(1)
        for name in ("leaked", "open"):
            writer = tf.io.gfile.GFile(f"{sys.argv[1]}/{name}", "w")
            writer.write(name)
            if name == "leaked":
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(writer))
        print("the end", file=sys.stderr)
    """
    result = plugins.run_with(plugin, program, folder)
    assert result.returncode == 0, result.stderr
    assert result.stderr.endswith("the end\n")
    assert (read(f"{folder}/open"), read(f"{folder}/leaked")) == (b"open", b"leaked")
