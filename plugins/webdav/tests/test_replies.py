"""Replies that RFC 4918 allows, and that the real servers give rarely or never."""

import pytest

from plugins.webdav.tests.servers import contents
from tests.rig import MIB, faults
from tests.rig.processes import TensorFlowError
from tests.rig.proxy import Proxy

FILE = "<resourcetype/><getcontentlength>4</getcontentlength>"
DIRECTORY = "<resourcetype><collection/></resourcetype>"


def status(code):
    return f"<status>HTTP/1.1 {code} Whatever</status>"


def properties(xml, code=200):
    return f"<propstat><prop>{xml}</prop>{status(code)}</propstat>"


def multistatus(responses, cut=None):
    xml = "".join(f"<response><href>{href}</href>{rest}</response>" for href, rest in responses)
    body = f'<multistatus xmlns="DAV:">{xml}</multistatus>'.encode()[:cut]
    return lambda exchange: exchange.answer(207, body, {})


def is_listing(request):
    return request.headers["Depth"] == "1"


@pytest.fixture
def listing(proxy, folder):
    """Makes up the listing of the test's directory."""

    def listing(members, base=f"/{folder.name}", cut=None):
        responses = [(f"{base}/", properties(DIRECTORY))]
        responses += [(f"{base}/{name}", rest) for name, rest in members.items()]
        proxy.inject(multistatus(responses, cut), where=is_listing)

    return listing


def test_a_listing_may_have_whole_urls_and_members_that_vanished(tf, root, proxy, folder, listing):
    members = {"a%20b&amp;c": properties(FILE), "gone": status(404)}
    listing(members, base=f"{proxy.url}/{folder.name}")
    assert tf.listdir(root) == ["a b&c"]


@pytest.mark.parametrize(
    ("member", "error"),
    [
        (status(403), "PermissionDeniedError: .*/bad: .*403"),
        (properties("<resourcetype/>", 500), "UnavailableError: .*/bad: .*500"),
        (properties("<resourcetype/>"), "FailedPreconditionError: .*/bad: .*no length"),
    ],
    ids=["forbidden", "broken", "no length"],
)
def test_a_failed_member_fails_the_listing(tf, root, listing, member, error):
    listing({"good": properties(FILE), "bad": member})
    with pytest.raises(TensorFlowError, match=error):
        tf.glob(f"{root}/*")


def test_xml_that_breaks_off_is_no_short_listing(tf, root, listing):
    listing({"a": properties(FILE), "b": properties(FILE)}, cut=-20)
    with pytest.raises(TensorFlowError, match=r"UnavailableError: .*XML"):
        tf.listdir(root)


def test_a_listing_of_other_paths_is_not_an_empty_one(tf, root, listing):
    listing({"a": properties(FILE)}, base="/rewritten")
    with pytest.raises(TensorFlowError, match="another path"):
        tf.listdir(root)


def test_a_web_page_is_no_answer(tf, root, proxy):
    proxy.inject(lambda exchange: exchange.answer(200, b"<html/>", {}))
    with pytest.raises(TensorFlowError, match="not a WebDAV server"):
        tf.exists(root)


@pytest.mark.parametrize("code", [404, 423, 507])
@pytest.mark.parametrize("method", ["delete", "move"])
def test_a_207_with_a_failure_is_a_failure(tf, root, proxy, folder, method, code):
    (folder / "tree").mkdir()
    (folder / "tree/held").touch()
    proxy.inject(multistatus([(f"/{folder.name}/tree/held", status(code))]), method)
    with pytest.raises(TensorFlowError, match=f"tree/held: .*{code}") as failure:
        if method == "delete":
            tf.rmtree(f"{root}/tree")
        else:
            tf.rename(f"{root}/tree", f"{root}/other")
    assert failure.value.code != "NotFound"


@pytest.mark.parametrize("method", ["put", "move"])
@pytest.mark.parametrize(
    ("code", "error"),
    [(405, "FailedPrecondition"), (423, "FailedPrecondition"), (507, "ResourceExhausted")],
)
def test_a_refused_write_leaves_the_old_file(tf, root, proxy, folder, method, code, error):
    (folder / "file").write_bytes(b"old")
    proxy.inject(faults.error(code, "Refused"), method)
    with pytest.raises(TensorFlowError, match=f"{error}Error: .*{code}"):
        tf.write(f"{root}/file", b"new")
    assert contents(folder) == {"file": b"old"}


def test_a_brief_lock_is_waited_out(tf, root, proxy, folder):
    lock = proxy.inject(faults.error(423, "Locked"), "move", times=1)
    tf.write(f"{root}/file", b"new")
    assert (lock.hits, contents(folder)) == (1, {"file": b"new"})


def test_a_server_that_allows_no_new_directory_says_so(tf, root, proxy):
    proxy.inject(faults.error(405, "NotAllowed"), "mkcol")
    with pytest.raises(TensorFlowError, match="405"):
        tf.makedirs(f"{root}/new")


@pytest.mark.parametrize("name", ["a\t", "a\r", "a\n"])
def test_a_control_character_is_refused(tf, root, proxy, name):
    with pytest.raises(TensorFlowError, match=r"(?s)InvalidArgumentError: .*control character"):
        tf.write(f"{root}/{name}", b"new")
    assert proxy.requests == []


@pytest.mark.parametrize("missing", [status(404), properties("<resourcetype/>", 404)])
def test_a_404_inside_a_207_is_a_missing_file(tf, root, proxy, folder, missing):
    proxy.inject(multistatus([(f"/{folder.name}/file", missing)]), "propfind")
    proxy.inject(faults.error(404, "NotFound"))
    assert not tf.exists(f"{root}/file")


def flood(piece, limit):
    """A listing that repeats `piece`, until the client hangs up or `limit` bytes are sent."""

    def answer(exchange):
        exchange.drain()
        exchange.send_head(207, {"Connection": "close"})
        exchange.wfile.write(b'<multistatus xmlns="DAV:">')
        while exchange.record.downloaded < limit:
            exchange.record.downloaded += exchange.wfile.write(piece)

    return answer


@pytest.mark.parametrize("filler", [b"<a/>", b"<a>", b"text"])
def test_100_mib_that_name_no_file_are_refused_early_and_once(tf, root, proxy, filler):
    proxy.inject(flood(filler * 4096, 100 * MIB), where=is_listing)
    with pytest.raises(TensorFlowError, match=r"ResourceExhaustedError: .*64 KiB"):
        tf.listdir(root)
    [request] = filter(is_listing, proxy.requests)
    assert request.downloaded < 50 * MIB


@pytest.mark.full
def test_a_listing_without_end_is_refused_once_and_its_xml_is_not_kept(tf, root, proxy, folder):
    padding = f"<!--{' ' * 60_000}-->"
    member = f"<response><href>/{folder.name}/a</href>{padding}{properties(FILE)}</response>"
    rule = proxy.inject(flood(member.encode(), 2048 * MIB), where=is_listing)
    before = tf.memory("VmHWM")
    with pytest.raises(TensorFlowError, match=r"ResourceExhaustedError: .*1 GiB"):
        tf.listdir(root)
    assert rule.hits == 1
    assert tf.memory("VmHWM") - before < 100 * MIB


def test_a_listing_may_be_longer_than_the_limit_on_one_file(tf, root, listing):
    listing({str(number): properties(FILE) for number in range(3000)})
    assert len(tf.listdir(root)) == 3000


def test_a_move_that_fails_after_deleting_leaves_the_new_file(tf, root, proxy, server, folder):
    def half_a_move(exchange):
        server.send("DELETE", f"/{folder.name}/file")
        faults.error(507, "Full")(exchange)

    (folder / "file").write_bytes(b"old")
    proxy.inject(half_a_move, "move")
    with pytest.raises(TensorFlowError, match="507") as failure:
        tf.write(f"{root}/file", b"new")
    [(name, data)] = contents(folder).items()
    assert data == b"new"
    assert name in failure.value.message


def test_an_upload_that_the_server_cuts_leaves_the_old_file(tf, root, proxy, folder):
    def store_a_quarter(exchange):
        exchange.replace_body(exchange.take_body()[:MIB])
        exchange.headers.replace_header("Content-Length", str(MIB))
        exchange.pass_through()

    (folder / "file").write_bytes(b"old")
    proxy.inject(store_a_quarter, "put")
    with pytest.raises(TensorFlowError, match=f"{4 * MIB} bytes, and holds {MIB}"):
        tf.write(f"{root}/file", bytes(4 * MIB))
    assert contents(folder) == {"file": b"old"}


def test_a_stray_502_does_not_repeat_a_move_that_took_place(tf, root, proxy, folder):
    def lose_reply(exchange):
        with exchange.ask_server() as response:
            response.read()
        exchange.send(502, b"", {})

    (folder / "from").write_bytes(b"data")
    proxy.inject(lose_reply, "move", times=1)
    tf.rename(f"{root}/from", f"{root}/to")
    assert contents(folder) == {"to": b"data"}


def test_a_server_that_takes_no_destination_is_written_in_place(tf, root, proxy, folder):
    proxy.inject(faults.error(502, "BadGateway"), "move")
    tf.write(f"{root}/file", b"new")
    assert contents(folder) == {"file": b"new"}


def test_with_atomic_put_nothing_is_moved_or_copied_onto_a_file(start, root, proxy, folder):
    tf = start(TF_PLUGIN_DAV_ATOMIC_PUT="true")
    tf.write(f"{root}/a", b"data")
    tf.copy(f"{root}/a", f"{root}/b")
    assert contents(folder) == {"a": b"data", "b": b"data"}
    assert {request.method for request in proxy.requests} == {"PROPFIND", "GET", "PUT"}


def test_iis_is_asked_for_a_files_own_bytes(tf, root, proxy, folder):
    (folder / "page.aspx").write_bytes(b"source")
    proxy.inject(faults.error(404, "NotFound"), where=lambda r: r.headers["Translate"] != "f")
    assert tf.read(f"{root}/page.aspx") == b"source"


@pytest.fixture
def pool(proxy, server, stack):
    """Where each GET is redirected to, as by dCache. It asks for no login, and has its own tags."""

    def redirect(exchange):
        exchange.answer(302, b"", {"Location": f"{pool.url}{exchange.path}?transfer=1"})

    def serve(exchange):
        data = (server.folder / exchange.record.path.lstrip("/")).read_bytes()
        exchange.answer(200, data, {"ETag": f'"{len(pool.requests)}"'})

    pool = stack.enter_context(Proxy(server.port))
    pool.usual = serve
    proxy.inject(redirect, where=lambda request: request.method == "GET")
    return pool


def test_a_download_follows_a_redirect_and_the_password_does_not(tf, root, folder, pool):
    data = bytes(range(256)) * 1000
    (folder / "file").write_bytes(data)
    assert tf.read(f"{root}/file") == data
    assert {request.headers["Authorization"] for request in pool.requests} == {None}


def test_a_file_that_is_replaced_during_a_redirect_is_asked_for_again(tf, start, root, pool):
    rival = start()
    tf.write(f"{root}/file", b"old")
    pool.inject(faults.preceded_by(lambda: rival.write(f"{root}/file", b"longer")), times=1)
    assert tf.read(f"{root}/file") == b"longer"


def test_a_redirect_to_a_login_page_is_not_the_file(tf, root, folder, pool):
    (folder / "file").write_bytes(b"data")
    pool.inject(lambda exchange: exchange.answer(200, b"<html/>", {}))
    with pytest.raises(TensorFlowError, match="other than the file"):
        tf.read(f"{root}/file")
