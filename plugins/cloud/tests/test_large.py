"""An object that is too large for one request to write or copy. It needs 16 GB of disk."""

import pytest

from tests.rig import MIB, processes
from tests.rig.checks import assert_same, noise

PIECE = 64 * MIB
PIECES = 81


@pytest.mark.full
def test_an_object_over_5_gib_is_written_copied_and_renamed(monkeypatch, start, store, root, proxy):
    monkeypatch.setattr(processes, "HANG_SECONDS", 900)
    filler = noise(PIECE - 1)
    tf = start(S3_MULTI_PART_UPLOAD_CHUNK_SIZE=None, TF_PLUGIN_AZ_PART_SIZE=None)
    writer = tf.open(f"{root}/file", "wb")
    for number in range(PIECES):
        writer.write(bytes([number]) + filler)
    writer.close()

    with proxy.watch() as traffic:
        tf.rename(f"{root}/file", f"{root}/renamed")
        tf.copy(f"{root}/renamed", f"{root}/copy")
    assert traffic.uploaded + traffic.downloaded < MIB
    assert store.scheme == "az" or traffic.kinds["copy"] == 0
    assert store.keys() == ["copy", "renamed"]
    assert tf.size(f"{root}/copy") == PIECES * PIECE
    for number in range(PIECES):
        assert_same(tf.read_at(f"{root}/copy", number * PIECE, PIECE), bytes([number]) + filler)
    tf.rmtree(f"{root}/copy")
    tf.rmtree(f"{root}/renamed")
