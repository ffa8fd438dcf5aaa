"""http:// at model hubs and their CDNs: redirects, tokens, mirrors and zipped files."""

import dataclasses

import pytest

from plugins.cloud.tests.support import on
from tests.rig import KIB, MIB, faults
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.proxy import Proxy
from tests.rig.web import Habits, Site

pytestmark = on("http")

DATA = noise(3 * MIB + 17)
SMALL_RANGES = option("http", read_ahead_chunk_size="128KiB")
# As Cloud Storage serves an object that it stores zipped.
UNZIPS = Habits(honours_range=False, framing="chunks", validator="weak")


@pytest.fixture
def cdn(store, stack, tmp_path):
    """The site that /file redirects to."""
    site = stack.enter_context(Site(tmp_path / "cdn"))
    site.put("file", DATA)
    site.proxy = stack.enter_context(Proxy(site.port))
    store.redirects["file"] = 302, f"{site.proxy.url}/file?first"
    return site


def test_a_redirect_is_not_followed_again_for_each_range(start, root, proxy, cdn):
    assert_same(start(**SMALL_RANGES).read_in_pieces(f"{root}/file"), DATA)
    assert len(cdn.proxy.requests) > 20
    assert len(proxy.requests) <= 4, proxy.requests


@pytest.mark.parametrize("status", [400, 403, 404, 410, 503])
def test_an_expired_target_is_replaced(start, store, root, cdn, status):
    file = start(**SMALL_RANGES).open(f"{root}/file", "rb")
    first = file.read(100)
    store.redirects["file"] = 302, f"{cdn.proxy.url}/file?second"
    rule = cdn.proxy.inject(faults.error(status, "Expired"), where=lambda r: "first" in r.query)
    assert_same(first + file.read(len(DATA)), DATA)
    assert rule.hits


def test_each_open_follows_the_redirect_afresh(tf, store, root, cdn):
    file = tf.open(f"{root}/file", "rb")
    assert file.read(100) == DATA[:100]
    cdn.put("newer", b"newer")
    store.redirects["file"] = 302, f"{cdn.url}/newer"
    assert tf.read(f"{root}/file") == b"newer"


def test_a_token_goes_only_to_the_named_hosts(start, root, proxy, cdn):
    tf = start(**option("http", token="s3cr3t", token_hosts=proxy.url), TF_PLUGIN_LOG="trace")
    assert_same(tf.read(f"{root}/file"), DATA)
    assert {request.headers["Authorization"] for request in proxy.requests} == {"Bearer s3cr3t"}
    assert {request.headers["Authorization"] for request in cdn.proxy.requests} == {None}
    assert "s3cr3t" not in tf.output()


def test_a_bare_host_gets_no_token_over_plain_http(start, root, proxy):
    proxy.inject(faults.error(401, "Unauthorized"))
    tf = start(**option("http", token="s3cr3t", token_hosts=proxy.address))
    error = failure(tf.read, f"{root}/file")
    assert error.code == "Unauthenticated"
    assert "token_hosts" in error.message
    assert {request.headers["Authorization"] for request in proxy.requests} == {None}


def test_a_token_without_hosts_is_refused(start, root, proxy):
    error = failure(start(**option("http", token="s3cr3t")).read, f"{root}/file")
    assert error.code == "InvalidArgument"
    assert "token_hosts" in error.message
    assert proxy.requests == []


@pytest.mark.parametrize(
    "habits",
    [
        Habits(mirrors=2),
        Habits(mirrors=2, honours_range=False),
        Habits(mirrors=1 << 30),
        UNZIPS,
        dataclasses.replace(UNZIPS, mirrors=1 << 30),
    ],
    ids=[
        "mirrors",
        "mirrors without ranges",
        "a new ETag each time",
        "unzips",
        "unzips with a new ETag each time",
    ],
)
def test_an_unchanged_file_is_read_whatever_its_etags(start, store, habits):
    tf, uri = start(**SMALL_RANGES), f"{store.url}/file"
    store.habits = habits
    store.put("file", DATA)
    for read in (tf.read, tf.read_whole, tf.read_in_pieces):
        assert_same(read(uri), DATA)
    assert tf.read_at(uri, 2 * MIB, KIB) == DATA[2 * MIB :][:KIB]


def test_mirrors_that_disagree_are_never_spliced(start, store, root, proxy, stack, tmp_path):
    other, stale = stack.enter_context(Site(tmp_path / "other")), DATA[::-1]
    for _ in range(2):  # Its second version has an ETag that the first site does not use.
        other.put("file", stale)
    store.put("file", DATA)
    elsewhere = faults.error(302, "Found", {"Location": f"{other.url}/file"})
    proxy.inject(elsewhere, where=lambda _: store.turns.random() < 0.3)
    is_whole = start(**SMALL_RANGES).read_in_pieces(f"{root}/file") in (DATA, stale)
    assert is_whole


def test_an_unzipped_file_is_downloaded_once(tf, store, root, proxy):
    store.habits = UNZIPS
    store.put("file", DATA)
    assert_same(tf.read(f"{root}/file"), DATA)
    assert len(proxy.requests) == 1, proxy.requests
