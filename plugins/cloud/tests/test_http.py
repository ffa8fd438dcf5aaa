"""http:// gives the right bytes at every offset, whatever the server's habits."""

import pytest

from plugins.cloud.tests.support import on
from tests.rig import KIB, MIB, faults, loopback
from tests.rig.checks import MISLEADING, assert_same, failure, noise
from tests.rig.proxy import Proxy
from tests.rig.web import Habits, Site

pytestmark = [on("http"), pytest.mark.portable]

DATA = noise(3 * MIB + 17)

# A wildcard, escapes, slashes and dots: all that a careless client would rewrite.
SIGNATURE = "X-Signature=s3cr3t%2Fa%2bb+c//../d*&empty=&x=[1]"

HABITS = {
    "well behaved": Habits(),
    "ignores Range": Habits(honours_range=False),
    "shortens ranges": Habits(range_limit=200 * KIB),
    "starts ranges early": Habits(range_alignment=100_000),
    "hides the total": Habits(tells_total=False),
    "forbids HEAD": Habits(head_status=403),
    "has no HEAD": Habits(head_status=405),
    "sends chunks": Habits(framing="chunks"),
    "has weak ETags": Habits(validator="weak"),
    "has no ETags": Habits(validator="none"),
    "compresses": Habits(compresses=True),
    "streams chunks": Habits(honours_range=False, framing="chunks", head_status=501),
    "streams until it closes": Habits(honours_range=False, framing="close", validator="none"),
}


def assert_readable(tf, uri, data):
    assert tf.size(uri) == len(data)
    assert_same(tf.read(uri), data)
    assert_same(tf.read_in_pieces(uri), data)
    for offset in {0, len(data) // 3, max(len(data) - 1, 0), len(data)}:
        assert_same(tf.read_at(uri, offset, 1000), data[offset : offset + 1000])


@pytest.mark.parametrize("habits", HABITS.values(), ids=HABITS)
def test_every_offset_is_right(tf, store, habits):
    store.habits = habits
    for data in (b"", b"short", DATA):
        store.put(f"{len(data)}", data)
        # Not through the proxy, which would mend the framing.
        assert_readable(tf, f"{store.url}/{len(data)}", data)
    assert not tf.exists(f"{store.url}/missing")


def test_a_server_that_ignores_range_is_not_asked_again_for_each_piece(tf, store, root, proxy):
    data = noise(24 * MIB)
    store.habits = Habits(honours_range=False)
    store.put("file", data)
    with proxy.watch() as traffic:
        assert_same(tf.read_in_pieces(f"{root}/file"), data)
    assert traffic.downloaded < 4 * len(data), traffic


def test_a_cut_body_is_resumed_where_range_is_ignored(tf, store, root, proxy):
    store.habits = Habits(honours_range=False)
    store.put("file", DATA)
    proxy.inject(faults.cut_body, "get", times=3)
    assert_same(tf.read(f"{root}/file"), DATA)


def test_a_range_other_than_the_one_asked_for_is_an_error(tf, store, root, proxy):
    def answer_late_range(exchange):
        first = exchange.record.offset + 1
        headers = {"Content-Range": f"bytes {first}-{len(DATA) - 1}/{len(DATA)}"}
        exchange.answer(206, DATA[first:], headers)

    store.put("file", DATA)
    proxy.inject(answer_late_range, "get")
    assert failure(tf.read, f"{root}/file").code not in MISLEADING


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_redirects_are_followed(tf, store, root, stack, tmp_path, status):
    mirror = stack.enter_context(Site(tmp_path / "mirror"))
    mirror.habits = Habits(signature=SIGNATURE, head_status=403)
    mirror.put("file", DATA)
    store.redirects["first"] = status, "/second"
    store.redirects["second"] = status, f"{mirror.url}/file?{SIGNATURE}"
    assert_readable(tf, f"{root}/first", DATA)


def test_a_redirect_loop_is_an_error(tf, store, root, proxy):
    store.redirects["loop"] = 302, "/loop"
    error = failure(tf.read, f"{root}/loop")
    assert error.code not in MISLEADING
    assert "redirect" in error.message
    assert len(proxy.requests) < 50


def test_the_url_is_sent_as_it_is(tf, store, root, proxy):
    store.habits = Habits(signature=SIGNATURE, head_status=403)
    store.put("a//b c/d", DATA)
    target = f"/a//b%20c%2Fd?{SIGNATURE}"
    assert_readable(tf, root + target, DATA)
    assert tf.glob(root + target) == [root + target]
    assert {request.target for request in proxy.requests} == {target}


@pytest.mark.parametrize("fault", [faults.forbidden, faults.reset], ids=["403", "reset"])
def test_errors_and_logs_hold_no_signature_or_password(start, proxy, fault):
    tf = start(TF_PLUGIN_LOG="trace")
    proxy.inject(fault)
    error = failure(tf.size, f"http://user:passw0rd@{proxy.address}/file?{SIGNATURE}")
    assert f"{proxy.address}/file" in error.message
    for secret in ("s3cr3t", "passw0rd"):
        assert secret not in error.message + tf.output()


def test_nothing_can_be_changed(tf, store, root, proxy):
    store.put("file", b"data")
    for call in (tf.remove, tf.mkdir, lambda uri: tf.write(uri, b"new")):
        assert failure(call, f"{root}/file").code == "Unimplemented"
    assert {request.method for request in proxy.requests} <= {"GET", "HEAD"}


def test_records_are_read(tf, store, root, as_records):
    records = [noise(KIB, seed) for seed in range(1000)]
    store.put("records", as_records(records))
    assert_same(tf.read_records(f"{root}/records"), records)


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])
def test_proxy_variables_are_honoured(start, store, stack, name):
    store.put("file", b"data")
    gateway = stack.enter_context(Proxy(store.port))
    variables = {"http_proxy": None, "no_proxy": None, name: gateway.url}
    assert start(**variables).read(f"{loopback.dead_url()}/file") == b"data"

    gateway.requests.clear()
    assert start(**variables, NO_PROXY=loopback.HOST).read(f"{store.url}/file") == b"data"
    assert gateway.requests == []
