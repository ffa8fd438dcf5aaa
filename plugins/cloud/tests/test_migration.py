"""Data written by tensorflow-io opens with the plugin, and the reverse."""

import warnings

import pytest

from plugins.cloud.tests.support import MULTIPART
from tests.rig.checks import assert_same, noise
from tests.rig.processes import DeathError

RECORDS = [noise(size) for size in (0, 10, 100_000)]
VALUES = [[1.0, 2.0], [3.0]]
FILES = {"empty": b"", "a b+c%20d\u00e9": b"odd name", "large": noise(MULTIPART)}


@pytest.mark.full
@pytest.mark.parametrize("direction", ["from tensorflow-io", "to tensorflow-io"])
def test_data_opens_with_the_other(tf, start, peer_launcher, scheme, root, direction):
    # tensorflow-io itself crashes in about one Azure checkpoint save in a hundred.
    for attempts_left in (2, 1, 0):
        peer = start(peer_launcher)
        try:
            exchange(tf, peer, scheme, f"{root}/{attempts_left}", direction)
            return
        except DeathError as death:
            if death.process is not peer or not attempts_left:
                raise
            warnings.warn(f"starting tensorflow-io again: {death}", stacklevel=1)


def exchange(tf, peer, scheme, root, direction):
    writer, reader = (peer, tf) if direction.startswith("from") else (tf, peer)
    writer.makedirs(f"{root}/files")
    for name, data in FILES.items():
        writer.write(f"{root}/files/{name}", data)
    writer.write_records(f"{root}/records", RECORDS)
    writer.save_checkpoint(f"{root}/model", VALUES)

    # On Azure, tensorflow-io lists a directory's marker as an empty name.
    shown = {""} if (scheme, reader) == ("az", peer) else set()
    assert set(reader.listdir(f"{root}/files")) == {*FILES, *shown}
    for name, data in FILES.items():
        assert_same(reader.read(f"{root}/files/{name}"), data)
    assert_same(reader.read_records(f"{root}/records"), RECORDS)
    assert reader.restore_checkpoint(f"{root}/model") == VALUES

    tf.write(f"{root}/files/large", b"more", "ab")
    assert_same(peer.read(f"{root}/files/large"), FILES["large"] + b"more")
