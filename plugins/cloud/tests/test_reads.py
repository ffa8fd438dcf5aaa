"""A read gives the right bytes of one version of a file, or an error."""

import pytest

from plugins.cloud.tests.support import each_fault, each_request_broken, on_every_scheme
from tests.rig import KIB, MIB, faults
from tests.rig.checks import MISLEADING, assert_same, brief, failure, noise, outcome
from tests.rig.processes import TensorFlowError

pytestmark = pytest.mark.portable

# Large enough to need several requests.
DATA = noise(3 * MIB + 17)

each_reader = pytest.mark.parametrize("reader", ["read", "read_in_pieces"])


@on_every_scheme
def test_files_of_awkward_sizes_are_read_whole(tf, store, root):
    for size in (0, 1, 64 * KIB - 1, 64 * KIB, 64 * KIB + 1, 512 * KIB, MIB + 1, 9 * MIB):
        data = noise(size)
        store.put(f"{size}", data)
        assert tf.size(f"{root}/{size}") == size
        assert_same(tf.read(f"{root}/{size}"), data)
        assert_same(tf.read_in_pieces(f"{root}/{size}"), data)


@on_every_scheme
def test_one_handle_reads_forwards_backwards_and_over_the_end(tf, store, root):
    store.put("file", DATA)
    file = tf.open(f"{root}/file", "rb")
    for offset in (2 * MIB, 5, len(DATA) - 3, MIB - 1, len(DATA), 0):
        file.seek(offset)
        assert_same(file.read(100), DATA[offset : offset + 100])


@on_every_scheme
@each_fault("unavailable", "internal_error", "throttled", "reset", "cut_body", "reset_body")
def test_one_broken_request_is_retried(tf, store, root, proxy, fault):
    store.put("file", DATA)
    for read in (tf.read, tf.read_in_pieces):
        for _ in each_request_broken(proxy, fault):
            assert_same(read(f"{root}/file"), DATA)


@on_every_scheme
@each_reader
@each_fault("unavailable", "forbidden", "reset")
def test_a_lasting_fault_within_a_file_is_an_error(tf, store, root, proxy, reader, fault):
    store.put("file", DATA)
    proxy.inject(fault, "get", after=1)
    error = failure(getattr(tf, reader), f"{root}/file")
    assert error.code not in MISLEADING
    assert f"{root}/file" in error.message

    proxy.heal()
    assert_same(getattr(tf, reader)(f"{root}/file"), DATA)


@on_every_scheme
@each_reader
def test_bodies_that_are_always_cut_are_resumed(tf, store, root, proxy, reader):
    def cut_all_but_the_shortest(exchange):
        with exchange.ask_server() as response:
            exchange.relay(response, share=0.5 if response.length > 16 * KIB else 1)
        exchange.close_connection = True

    store.put("file", DATA)
    proxy.inject(cut_all_but_the_shortest, "get")
    assert_same(getattr(tf, reader)(f"{root}/file"), DATA)


def test_a_dataset_does_not_take_an_outage_for_its_end(tf, root, proxy):
    tf.write_records(f"{root}/records", [noise(KIB, seed) for seed in range(2000)])
    proxy.inject(faults.unavailable, "get", where=lambda request: request.offset > 0)
    assert failure(tf.read_records, f"{root}/records").code == "Unavailable"


@on_every_scheme
@each_fault("nothing", "unavailable", "cut_body")
@pytest.mark.parametrize("growth", [0, 100], ids=["same length", "longer"])
def test_one_read_has_one_version(tf, store, root, proxy, as_records, fault, growth):
    records = [noise(3 * MIB, seed) for seed in (0, 1)]
    older, newer = as_records(records[:1]), as_records(records[1:]) + bytes(growth)

    def overwrite_before_the_next_request(exchange):
        proxy.inject(faults.preceded_by(lambda: store.put("file", newer)), "get", times=1)
        fault(exchange)

    for _ in each_request_broken(proxy, overwrite_before_the_next_request, "get"):
        store.put("file", older)
        result = outcome(tf.read_first_record, f"{root}/file")
        if isinstance(result, TensorFlowError):
            assert result.code == "Aborted", result
        else:
            assert brief(result) in brief(records)


@on_every_scheme
@pytest.mark.parametrize("change", ["shorter", "same length", "longer", "appended"])
def test_a_file_that_changes_under_a_reader_is_not_spliced(tf, store, root, change):
    older = noise(24 * MIB)
    newer = {
        "shorter": older[1:MIB],
        "same length": older[::-1],
        "longer": b"more" + older,
        "appended": older + b"more",
    }[change]
    store.put("file", older)
    file = tf.open(f"{root}/file", "rb")
    start = file.read(100)
    store.put("file", newer)
    rest = outcome(file.read, 2 * len(older))
    if isinstance(rest, TensorFlowError):
        assert (rest.code, change != "appended") == ("Aborted", True), rest
    else:
        assert brief(start + rest) in brief([older, newer])


@on_every_scheme
def test_a_new_reader_sees_what_another_client_has_just_written(tf, store, root):
    assert not tf.exists(f"{root}/file")
    for data in (b"first", b"later", b"and a longer one", b""):
        store.put("file", data)
        assert tf.read(f"{root}/file") == data


@on_every_scheme
@pytest.mark.parametrize("first_size", [0, 10, 2 * MIB])
def test_a_reader_at_the_end_sees_the_file_grow(tf, store, root, as_records, first_size):
    records = [noise(first_size)] if first_size else []
    store.put("events", as_records(records))
    follower = tf.follow(f"{root}/events")
    assert_same(follower.new_records(), records)
    for record in (b"second", noise(100 * KIB), b"fourth"):
        assert follower.new_records() == []
        records.append(record)
        store.put("events", as_records(records))
        assert_same(follower.new_records(), [record])
