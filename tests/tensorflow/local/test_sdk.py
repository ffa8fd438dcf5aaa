"""How the SDK's errors, options and logs look from inside TensorFlow."""

import ctypes
import errno
import os
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.rig import native, plugins
from tests.rig.files import read

gfile = tf.io.gfile
pytestmark = pytest.mark.usefixtures("probe")


def test_every_errno_gets_tensorflows_own_code():
    for number in range(1, 134):
        with pytest.raises(tf.errors.OpError) as raised:
            gfile.stat(f"probe://errno/{number}")
        assert raised.value.error_code == native.code_of_errno(number), errno.errorcode[number]


def test_an_errno_of_zero_is_still_a_failure():
    with pytest.raises(tf.errors.UnknownError):
        gfile.stat("probe://errno/0")


@pytest.mark.parametrize("number", [errno.EIO, errno.EOVERFLOW, errno.EFBIG])
def test_a_failed_read_is_not_the_end_of_the_file(number, tmp_path):
    uri = f"probe://failing.read/{number}"
    for job in (
        lambda: read(uri),
        lambda: gfile.copy(uri, tmp_path / "copy", overwrite=True),
        lambda: list(tf.data.TFRecordDataset(uri)),
        lambda: list(tf.data.TextLineDataset(uri)),
    ):
        with pytest.raises(tf.errors.UnknownError, match=f"read {uri}"):
            job()


def test_a_failed_read_is_logged_once_because_readline_discards_the_status(capfd):
    uri = f"probe://failing.read/{errno.ECONNRESET}"
    for _ in range(3):
        assert list(gfile.GFile(uri)) == []
    assert capfd.readouterr().err.count(f"read {uri}: Connection reset by peer") == 1


@pytest.mark.parametrize(
    ("host", "cause"), [("wrong.key", "bad key"), ("no.bucket", "bucket no.bucket does not exist")]
)
def test_a_cause_that_tensorflow_drops_is_a_warning_once(host, cause, capfd):
    for name in ("a", "b/c"):
        uri = f"probe://{host}/{name}"
        assert not gfile.isdir(uri)
        assert list(gfile.walk(uri)) == []
        with pytest.raises(tf.errors.NotFoundError):
            gfile.listdir(uri)
    [line] = capfd.readouterr().err.splitlines()
    assert "WARN" in line
    assert cause in line


def test_a_glob_in_a_missing_bucket_is_empty_and_says_why(capfd):
    assert gfile.glob("probe://no.bucket/*") == []
    assert "bucket no.bucket does not exist" in capfd.readouterr().err


def test_an_ordinary_answer_is_no_warning(root, tmp_path, capfd):
    (tmp_path / "file").touch()
    for name in ("absent", "file", "file/beneath"):
        assert not gfile.isdir(f"{root}/{name}")
    assert not gfile.exists(f"{root}/absent")
    with pytest.raises(tf.errors.FailedPreconditionError):
        gfile.remove(root)
    assert capfd.readouterr().err == ""


def test_a_misnamed_variable_is_a_warning_unless_it_is_another_plugins(probe, posix):
    program = """
        import os
        tf.experimental.register_filesystem_plugin(sys.argv[1])
        os.environ["TF_PLUGIN_PROBE_RATIO"] = "2"
        print(tf.io.gfile.GFile("posix.probe://options/").read())
    """
    variables = {"TF_PLUGIN_POSIXPROBE_WORDS": "a", "TF_PLUGIN_POSIX_PROBE_WORDS": "b"}
    result = plugins.run_with(probe, program, str(posix), variables=variables)
    assert result.stdout == "[] [] 2.0\n"
    [line] = [line for line in result.stderr.splitlines() if "ignoring" in line]
    assert "ignoring TF_PLUGIN_POSIXPROBE_WORDS" in line
    assert line.endswith("set TF_PLUGIN_PROBE_WORDS")


def test_sources_and_payloads_arrive():
    with pytest.raises(tf.errors.UnavailableError) as raised:
        gfile.stat("probe://payload/x")
    assert raised.value.message == r"stat probe://payload/x: try later: line\0busy"
    assert raised.value.experimental_payloads == {b"retry-after": b"3"}


def test_a_name_that_is_not_utf8_does_not_hide_the_error():
    with pytest.raises(tf.errors.NotFoundError, match=r"caf\\xe9"):
        gfile.stat(b"probe://other/caf\xe9")


@pytest.mark.parametrize(
    ("uri", "text"), [("probe://panic/", "asked to"), ("probe.broken:///", "no filesystem today")]
)
def test_a_panic_is_an_internal_error_with_its_place(uri, text):
    with pytest.raises(tf.errors.InternalError, match=rf"probe/src/lib\.rs:\d+:\d+: {text}"):
        gfile.stat(uri)
    assert gfile.exists("probe://options/")


def test_set_option_reaches_the_plugin_with_every_type():
    assert native.set_option("probe", "words", ["a\0b", ""]) == (0, "")
    assert native.set_option("probe", "numbers", [-(2**63), 7]) == (0, "")
    assert native.set_option("probe", "ratio", [0.25]) == (0, "")
    assert read("probe://options/") == rb'["a\0b", ""] [-9223372036854775808, 7] 0.25'


@pytest.mark.parametrize(
    ("name", "values", "text"),
    [("ratoi", [1.0], "has numbers, ratio, words"), ("ratio", ["high"], "must be one number")],
)
def test_set_option_explains_a_mistake(name, values, text):
    code, message = native.set_option("probe", name, values)
    assert code == tf.errors.INVALID_ARGUMENT
    assert text in message


def test_the_environment_sets_options_and_the_log_level(probe):
    program = """
        print(tf.io.gfile.GFile("probe://options/").read())
        tf.io.gfile.stat("probe://log/")
    """
    variables = {"TF_PLUGIN_PROBE_NUMBERS": "1, 2", "TF_PLUGIN_LOG": "info"}
    result = plugins.run_with(probe, program, variables=variables)
    assert result.stdout == "[] [1, 2] 0.0\n"
    assert "INFO probe: a record at info" in result.stderr
    assert "a record at debug" not in result.stderr


def test_a_forked_child_builds_its_own_filesystem_with_the_same_settings():
    native.set_option("probe", "ratio", [1.5])
    inherited = gfile.GFile("probe://process/")
    inherited.seek(0)

    def child():
        assert int(inherited.read()) == os.getpid()
        assert read("probe://options/").endswith(b" 1.5")

    plugins.in_forked_child(child)
    assert int(inherited.read()) == os.getpid()


def test_a_second_registration_fails_and_the_first_lives_on(probe):
    with pytest.raises(tf.errors.AlreadyExistsError):
        tf.experimental.register_filesystem_plugin(str(probe))
    assert gfile.exists("probe://options/")


def test_the_library_leaves_no_tensorflow_symbol_to_the_linker(posix):
    undefined = subprocess.check_output(["nm", "--dynamic", "--undefined-only", posix], text=True)
    assert "dlsym" in undefined
    assert "TF_" not in undefined


def test_without_tensorflow_it_refuses_to_register_and_says_why(posix):
    program = (
        "import ctypes, sys; info = ctypes.create_string_buffer(b'?' * 32, 32);"
        "ctypes.CDLL(sys.argv[1]).TF_InitPlugin(info); sys.stdout.buffer.write(info.raw)"
    )
    result = subprocess.run([sys.executable, "-c", program, posix], capture_output=True, check=True)
    assert result.stdout == bytes(4 * ctypes.sizeof(ctypes.c_void_p))
    assert b"refusing to register posix: TF_SetStatus" in result.stderr
