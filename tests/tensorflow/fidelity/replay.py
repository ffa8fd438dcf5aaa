"""Plays the script on standard input against real TensorFlow: `python replay.py <replay.so>`."""

import ctypes
import sys
from pathlib import Path

import tensorflow as tf


def code_name(error: tf.errors.OpError) -> str:
    codes = vars(tf.errors).items()
    return str(next(name for name, code in codes if name.isupper() and code == error.error_code))


def register(library: str) -> str:
    try:
        tf.experimental.register_filesystem_plugin(library)
    except tf.errors.OpError as error:
        return code_name(error)
    return "OK"


def read_file(replay: ctypes.CDLL, uri: str) -> str:
    """Run the real kernel, which C++ has no plain function for."""
    try:
        contents = tf.io.read_file(uri).numpy()
    except tf.errors.OpError as error:
        return code_name(error)
    return f"OK {replay.digest(contents, len(contents)).decode()}"


def main() -> None:
    # The C plugins leave the status functions to the dynamic linker.
    framework = Path(tf.sysconfig.get_lib()) / "libtensorflow_framework.so.2"
    ctypes.CDLL(str(framework), ctypes.RTLD_GLOBAL)
    replay = ctypes.CDLL(sys.argv[1])
    replay.perform.restype = replay.digest.restype = ctypes.c_char_p

    for line in sys.stdin.read().splitlines():
        print(">", line, flush=True)
        verb, *words = line.split("\t")
        if verb == "register":
            result = register(*words)
        elif verb == "read_file":
            result = read_file(replay, *words)
        else:
            arguments = (ctypes.c_char_p * len(words))(*(word.encode() for word in words))
            result = replay.perform(verb.encode(), len(words), arguments).decode()
        print("=", result, flush=True)


if __name__ == "__main__":
    main()
