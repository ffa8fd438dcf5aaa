import subprocess

import tensorflow as tf

from tests.rig import manual


def test_the_manuals_c_program_registers_a_plugin(posix, tmp_path):
    [program] = manual.blocks("docs/using/start.md", "c")
    (tmp_path / "load.c").write_text(program)
    libraries = tf.sysconfig.get_lib()
    command = ["cc", "load.c", "-o", "load", f"-I{tf.sysconfig.get_include()}", f"-L{libraries}"]
    command += ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    subprocess.run([*command, f"-Wl,-rpath,{libraries}"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "load", posix], text=True) == "registered\n"
