"""Seeded random operations must act on posix:// as on TensorFlow's built-in local filesystem."""

import random

import pytest
import tensorflow as tf

from tests.rig.files import read, write

gfile = tf.io.gfile

NAMES = ["a", "b", "ab", ".h", "é", "[a]"]
WILDCARDS = ["*", "**", "?", "a*", "*b", "*a*b*", "[ab]", "[!a]", "[^a]*", "[a-b]?", r"\a", r"\[a]"]
ODD_SEGMENTS = ["", ".", "..", "[", "a\\"]


def stat(uri):
    found = gfile.stat(uri)
    return "directory" if found.is_directory else found.length


def read_range(uri, offset, length):
    with gfile.GFile(uri, "rb") as file:
        file.seek(min(offset, file.size()))
        return file.read(length)


OPERATIONS = {
    "write": write,
    "append": lambda uri, contents: write(uri, contents, "ab"),
    "read": read,
    "read_range": read_range,
    "stat": stat,
    "exists": gfile.exists,
    "isdir": gfile.isdir,
    "listdir": lambda uri: sorted(gfile.listdir(uri)),
    "mkdir": gfile.mkdir,
    "makedirs": gfile.makedirs,
    "remove": gfile.remove,
    "rmtree": gfile.rmtree,
    "copy": lambda source, target: gfile.copy(source, target, overwrite=True),
    "rename": lambda source, target: gfile.rename(source, target, overwrite=True),
    "glob": lambda pattern: sorted(gfile.glob(pattern)),
}


def choose(rng):
    """An operation, its paths and its other arguments."""

    def path(segments=NAMES):
        return "/".join(rng.choices(segments, k=rng.choice([1, 1, 2, 2, 3])))

    name = rng.choice([*OPERATIONS, "write", "makedirs", "glob", "glob"])
    if name in ("write", "append"):
        return name, [path()], [rng.randbytes(rng.choice([0, 1, 100, 300_000]))]
    if name == "read_range":
        return name, [path()], [rng.randrange(200), rng.randrange(200)]
    if name == "glob":
        # The first segment keeps `..` from leaving the test's folder.
        rest = rng.choice(["", "/", "/" + path(NAMES + WILDCARDS * 2 + ODD_SEGMENTS)])
        return name, [rng.choice(["a", *WILDCARDS]) + rest], []
    return name, [path(), path()] if name in ("copy", "rename") else [path()], []


def outcome(root, name, paths, arguments):
    try:
        result = OPERATIONS[name](*(f"{root}/{path}" for path in paths), *arguments)
    except tf.errors.OpError as error:
        return type(error)
    return [uri.removeprefix(root) for uri in result] if name == "glob" else result


def intended_difference(tree, name, paths):
    """The plugin's answer where we depart from the built-in filesystem on purpose."""
    first, last = tree / paths[0], tree / paths[-1]
    beneath_a_file = any(parent.is_file() for parent in first.parents)
    # TensorFlow's plugin contract demands this code; the built-in says "not found".
    if beneath_a_file and name in ("exists", "rmtree"):
        return tf.errors.FailedPreconditionError
    # The built-in empties the file.
    if name == "copy" and first == last and first.is_file():
        return None
    # The built-in reports success for a file, or opens the destination before it finds out.
    if name == "copy" and first.is_dir():
        return tf.errors.FailedPreconditionError
    return NotImplemented


def snapshot(tree):
    return {p.relative_to(tree): p.is_dir() or p.read_bytes() for p in tree.rglob("*")}


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_agree(posix, tmp_path, seed):
    rng = random.Random(seed)
    builtin, ours = tmp_path / "builtin" / "root", tmp_path / "ours" / "root"
    builtin.mkdir(parents=True)
    ours.mkdir(parents=True)
    for step in range(400):
        name, paths, arguments = choose(rng)
        # Before any wildcard, the SDK resolves `..` in the text, where the kernel would look it up.
        if name == "glob" and paths[0].startswith("a/") and ".." in paths[0]:
            continue
        expected = intended_difference(builtin, name, paths)
        if expected is NotImplemented:
            expected = outcome(str(builtin), name, paths, arguments)
        assert outcome(f"posix://{ours}", name, paths, arguments) == expected, (step, name, paths)
    assert snapshot(ours) == snapshot(builtin) != {}
