"""nginx dates a file to the second, and gives its tag only with a download."""

import os
import time

import pytest

from plugins.webdav.tests.web_servers import Nginx
from tests.rig import MIB, faults
from tests.rig.processes import TensorFlowError


@pytest.fixture
def kind():
    return Nginx


def save_within(second, path, data):
    """Replace a file on the server's disk, as if all saves fell in one second."""
    new = path.with_name("new")
    new.write_bytes(data)
    os.utime(new, (second, second))
    new.rename(path)


@pytest.mark.parametrize("read", ["read", "read_whole", "read_in_pieces"])
def test_a_change_of_the_same_length_within_a_second_joins_no_two_versions(
    tf, root, proxy, folder, read
):
    # The second stays the present one, however slow the machine is.
    second, (old, new) = int(time.time()) + 60, (byte * 3 * MIB for byte in (b"o", b"n"))
    save_within(second, folder / "file", old)
    change = proxy.inject(
        faults.preceded_by(lambda: save_within(second, folder / "file", new)),
        "get",
        where=lambda request: request.offset > 0,
        times=1,
    )
    try:
        assert set(getattr(tf, read)(f"{root}/file")) in ({old[0]}, {new[0]})
    except TensorFlowError as error:
        assert error.code == "Aborted"
    assert change.hits == 1


@pytest.mark.parametrize("age", [0, 60])
@pytest.mark.parametrize("size", [64 << 10, MIB, 4 * MIB])
def test_an_unchanged_file_is_read_to_its_end(tf, root, folder, size, age):
    data = os.urandom(size)
    save_within(time.time() - age, folder / "file", data)
    for read in (tf.read, tf.read_whole, tf.read_in_pieces):
        assert read(f"{root}/file") == data


def test_an_event_file_is_polled_as_it_grows(tf, start, root):
    summaries = start().summaries(root)
    summaries.add("first")
    [events] = tf.glob(f"{root}/*")
    follower = tf.follow(events)
    assert b"first" in follower.new_records()[-1]
    for tag in ("second", "third"):
        assert follower.new_records() == follower.new_records() == []
        summaries.add(tag)
        [record] = follower.new_records()
        assert tag.encode() in record
