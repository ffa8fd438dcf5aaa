"""What becomes of the files that a program leaves open."""

import signal
import textwrap

import pytest

from tests.rig import plugins

# Python drops `dropped` one by one as it shuts down, and never drops what `leak` is given.
PRELUDE = """
import ctypes, types

holder = sys.modules["holder"] = types.ModuleType("holder")
holder.dropped = []

def opened(server, name):
    file = tf.io.gfile.GFile(f"probe://{server}{sys.argv[1]}/{name}", "w")
    file.write(name)
    return file

def leak(file):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(file))
"""


def run(probe, folder, program, **variables):
    program = PRELUDE + textwrap.dedent(program)
    result = plugins.run_with(probe, program, str(folder), variables=variables)
    return result, {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("ending", "status"), [("pass", 0), ("raise KeyboardInterrupt", -signal.SIGINT)]
)
def test_open_files_are_stored_side_by_side(probe, tmp_path, ending, status):
    program = f"""
        holder.dropped += [opened("together", name) for name in "abc"]
        leak(opened("together", "d"))
        leak(opened("together", "e"))
        leak(opened("close.only", "f"))
        {ending}
    """
    result, stored = run(probe, tmp_path, program)
    assert stored == {name: name for name in "abcdef"}, result.stderr
    assert "lost" not in result.stderr
    assert result.returncode == status


def test_a_file_dropped_at_shutdown_is_there_for_the_next_call(probe, tmp_path):
    program = """
        import os

        class Checker:
            def __del__(self, exists=tf.io.gfile.exists.__globals__["_pywrap_file_io"].FileExists,
                        write=os.write):
                name = self.file.name.encode()
                del self.file
                exists(name)
                write(1, b"found")

        holder.checker = Checker()
        holder.checker.file = opened("slow", "a")
    """
    result, _ = run(probe, tmp_path, program)
    assert result.stdout == "found", result.stderr


def test_one_deadline_ends_the_wait_and_each_lost_file_is_named_once(probe, tmp_path):
    program = """
        holder.dropped += [opened("silent", "a"), opened("refusing", "b"), opened("fine", "c")]
        leak(opened("silent", "d"))
        leak(opened("refusing", "e"))
    """
    result, stored = run(probe, tmp_path, program, TF_PLUGIN_EXIT_TIMEOUT="5s")
    assert stored == {"c": "c"}
    lost = "".join(line for line in result.stderr.splitlines() if "may be lost" in line)
    assert [lost.count(f"{tmp_path}/{name}") for name in "abcde"] == [1, 1, 0, 1, 1], lost
