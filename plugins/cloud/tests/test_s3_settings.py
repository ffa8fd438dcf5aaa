"""The variables that configure s3://, other than credentials and TLS."""

import socket
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime

import pytest

from plugins.cloud.tests.support import PART, on
from tests.rig import MIB, faults, loopback
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.stores import Bucket

pytestmark = on("s3")


@pytest.fixture
def file(store, root):
    store.put("file", b"data")
    return f"{root}/file"


def test_variables_are_read_at_first_use(start, proxy, file):
    tf = start(S3_ENDPOINT=loopback.dead_url())
    tf.set_variable("S3_ENDPOINT", proxy.url)
    assert tf.read(file) == b"data"


def test_an_endpoint_may_be_typed_loosely(start, proxy, file):
    port = proxy.server_port
    for endpoint in (f"{proxy.url}/", f" {proxy.url}\n", f"HTTP://localhost:{port}"):
        assert start(S3_ENDPOINT=endpoint).read(file) == b"data", endpoint


def test_the_most_specific_endpoint_wins(start, proxy, file):
    names = ["S3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]
    for index, name in enumerate(names):
        variables = {**dict.fromkeys(names[:index]), name: proxy.url}
        variables.update(dict.fromkeys(names[index + 1 :], loopback.dead_url()))
        assert start(**variables).read(file) == b"data", name


def test_an_empty_variable_is_an_unset_one(start, proxy, file):
    empty = ["S3_ENDPOINT", "S3_CA_FILE", "S3_REQUEST_TIMEOUT_MSEC", "S3_EXECUTOR_POOL_SIZE"]
    tf = start(**dict.fromkeys(empty, ""), AWS_ENDPOINT_URL=proxy.url, AWS_SESSION_TOKEN="")
    assert tf.read(file) == b"data"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("S3_REQUEST_TIMEOUT_MSEC", "soon"),
        ("S3_CONNECT_TIMEOUT_MSEC", "-1"),
        ("S3_MULTI_PART_UPLOAD_CHUNK_SIZE", "large"),
        ("S3_VERIFY_SSL", "perhaps"),
        ("S3_ENDPOINT", f"ftp://{loopback.HOST}:0"),
    ],
)
def test_a_bad_value_is_named(start, file, name, value):
    error = failure(start(**{name: value}).exists, file)
    assert error.code == "InvalidArgument"
    assert name in error.message


def test_a_named_endpoint_is_addressed_by_path(start, store, proxy, file):
    assert start(S3_ENDPOINT=f"http://localhost:{proxy.server_port}").read(file) == b"data"
    assert proxy.requests[0].path == f"/{store.name}/file"


def test_virtual_hosted_addressing_can_be_asked_for(start, store, proxy, file):
    proxy.inject(faults.forbidden)
    # Names under localhost are loopback, but not every resolver knows that: go by proxy.
    host = f"localhost:{proxy.server_port}"
    through_proxy = {"http_proxy": proxy.url, "no_proxy": None, "S3_ENDPOINT": f"http://{host}"}
    failure(start(**through_proxy).exists, file)
    assert proxy.requests.pop().target.startswith(f"http://{host}/{store.name}/")

    failure(start(**through_proxy, **option("s3", addressing="virtual")).exists, file)
    assert proxy.requests.pop().target.startswith(f"http://{store.name}.{host}/")


def test_request_timeout(start, proxy, file):
    proxy.inject(faults.stall)
    tf = start(S3_REQUEST_TIMEOUT_MSEC="200", **option("s3", retry_attempts=1))
    error = failure(tf.read, file)
    assert error.code == "DeadlineExceeded"
    assert "200" in error.message.replace(file, "").replace(proxy.address, "")


def test_connect_timeout(start, file, stack):
    # A listener with a full queue lets further connections wait, as a firewall that drops does.
    listener = stack.enter_context(socket.create_server((loopback.HOST, 0), backlog=0))
    stack.enter_context(socket.create_connection(listener.getsockname()))
    tf = start(
        S3_ENDPOINT=f"http://{loopback.HOST}:{listener.getsockname()[1]}",
        S3_CONNECT_TIMEOUT_MSEC="100",
        S3_REQUEST_TIMEOUT_MSEC="600000",
        # With the default timeout in its place, this many attempts would count as a hang.
        **option("s3", retry_attempts=10),
    )
    assert failure(tf.read, file).code in ("DeadlineExceeded", "Unavailable")


def test_upload_chunk_size(start, root, proxy):
    start(S3_MULTI_PART_UPLOAD_CHUNK_SIZE=str(6 * MIB)).write(f"{root}/file", bytes(13 * MIB))
    assert sorted(part.uploaded // MIB for part in proxy.requests.of("part")) == [1, 6, 6]


def test_an_upload_chunk_below_the_minimum_is_raised(start, store, root):
    tf = start(S3_MULTI_PART_UPLOAD_CHUNK_SIZE=str(MIB))
    tf.write(f"{root}/file", noise(PART + MIB))
    assert_same(store.get("file"), noise(PART + MIB))


def read_traffic(tf, store, root, proxy):
    store.put("file", noise(12 * MIB))
    proxy.latency = 0.05
    with proxy.watch() as traffic:
        assert_same(tf.read(f"{root}/file"), noise(12 * MIB))
    return traffic


def test_download_chunk_size(start, store, root, proxy):
    tf = start(S3_MULTI_PART_DOWNLOAD_CHUNK_SIZE=str(MIB // 2))
    assert max(request.downloaded for request in read_traffic(tf, store, root, proxy)) == MIB // 2


def test_downloads_in_parts_can_be_disabled(start, store, root, proxy):
    tf = start(S3_DISABLE_MULTI_PART_DOWNLOAD="1")
    assert read_traffic(tf, store, root, proxy).concurrency == 1


def test_pool_size_caps_transfers(start, store, root, proxy):
    tf = start(S3_EXECUTOR_POOL_SIZE="2", S3_MULTI_PART_DOWNLOAD_CHUNK_SIZE=str(MIB))
    # The thread that reads may fetch beside the pool's.
    assert read_traffic(tf, store, root, proxy).concurrency in (2, 3)
    proxy.latency = 0.3
    tf.write(f"{root}/file", bytes(5 * PART))
    assert proxy.requests.of("part").concurrency == 2


def test_the_region_comes_from_variables_then_the_profile(start, proxy, file, tmp_path):
    (tmp_path / "config").write_text("[profile work]\nregion = ap-south-1\n")
    profile = {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_PROFILE": "work"}
    for variables, region in (
        ({"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "eu-west-2", **profile}, "eu-west-1"),
        ({"AWS_REGION": None, "AWS_DEFAULT_REGION": "eu-west-2", **profile}, "eu-west-2"),
        ({"AWS_REGION": None, **profile}, "ap-south-1"),
        ({"AWS_REGION": None}, "us-east-1"),
    ):
        assert start(**variables).read(file) == b"data"
        assert f"/{region}/s3/" in proxy.requests[-1].headers["Authorization"]


def move_to_region(proxy, bucket, region, status, code):
    return proxy.inject(
        faults.error(status, code, {"x-amz-bucket-region": region}),
        where=lambda r: bucket.name in r.path and f"/{region}/" not in r.headers["Authorization"],
    )


@pytest.mark.parametrize(
    ("status", "code"), [(301, "PermanentRedirect"), (400, "AuthorizationHeaderMalformed")]
)
def test_each_bucket_gets_its_own_region(tf, store, proxy, file, status, code):
    other = Bucket(store.server)
    rules = [
        move_to_region(proxy, store, "eu-west-1", status, code),
        move_to_region(proxy, other, "ap-south-1", status, code),
    ]
    for _ in range(2):
        tf.write(f"s3://{other.name}/file", tf.read(file))
    assert other.get("file") == b"data"
    assert [rule.hits for rule in rules] == [1, 1]


@pytest.mark.parametrize("headers", [{}, {"x-amz-bucket-region": "eu-west-1"}])
def test_a_wrong_region_that_cannot_be_mended_is_not_a_missing_file(tf, proxy, file, headers):
    proxy.inject(faults.error(301, "PermanentRedirect", headers))
    error = failure(tf.exists, file)
    assert error.code == "FailedPrecondition"
    assert file in error.message
    assert "PermanentRedirect" in error.message
    assert len(proxy.requests) <= 3


def refuse_other_regions(proxy, details):
    body = f"<Error><Code>AuthorizationHeaderMalformed</Code>{details}</Error>".encode()
    return proxy.inject(
        lambda exchange: exchange.answer(400, body, {}),
        where=lambda request: "/eu-west-1/" not in request.headers["Authorization"],
    )


@pytest.mark.parametrize(
    "details",
    [
        "<Region>eu-west-1</Region>",
        "<Message>the region 'us-east-1' is wrong; expecting 'eu-west-1'</Message>",
    ],
    ids=["element", "message"],
)
def test_a_region_named_only_in_the_body_is_followed(start, store, proxy, file, details):
    refuse_other_regions(proxy, details)
    assert start().read(file) == b"data"
    # This begins with a HEAD, whose reply has no body.
    start().remove(file)
    assert store.keys() == []


def test_a_region_that_is_not_a_name_is_not_followed(tf, proxy, file):
    refuse_other_regions(proxy, "<Region>localhost/eu-west-1/</Region>")
    assert failure(tf.exists, file).code == "FailedPrecondition"
    assert all("/us-east-1/" in request.headers["Authorization"] for request in proxy.requests)


@pytest.mark.parametrize(
    "profile",
    [
        "[default]\nendpoint_url = {url}\n",
        "[default]\nendpoint_url = {dead}\nservices = own\n"
        "[services own]\ns3 =\n  endpoint_url = {url}/\n",
    ],
    ids=["for all services", "for S3"],
)
def test_an_endpoint_in_the_profile_is_addressed_by_path(
    start, store, proxy, file, tmp_path, profile
):
    url = f"http://localhost:{proxy.server_port}"
    (tmp_path / "config").write_text(profile.format(url=url, dead=loopback.dead_url()))
    tf = start(S3_ENDPOINT=None, AWS_ENDPOINT_URL=None, AWS_CONFIG_FILE=str(tmp_path / "config"))
    assert tf.read(file) == b"data"
    assert proxy.requests[0].path == f"/{store.name}/file"


@pytest.mark.parametrize("path", ["/storage/v1/s3", "/storage/v1/s3/"])
def test_an_endpoint_may_have_a_path(start, store, root, proxy, file, path):
    def strip_path(exchange):
        exchange.path = exchange.path.removeprefix("/storage/v1/s3")
        exchange.pass_through()

    # The proxy's change would break a signature.
    store.make_public()
    proxy.inject(strip_path)
    endpoint = f"http://localhost:{proxy.server_port}{path}"
    tf = start(S3_ENDPOINT=endpoint, **option("s3", anonymous=1))
    assert (tf.read(file), tf.listdir(root)) == (b"data", ["file"])
    assert all(r.path.startswith(f"/storage/v1/s3/{store.name}/") for r in proxy.requests)


def set_clock(proxy, ahead):
    """Make the server's clock differ by less than MinIO minds, and mind half of that."""

    def serve(exchange):
        now = datetime.now(timezone.utc) + ahead
        signed = datetime.strptime(exchange.headers["x-amz-date"], "%Y%m%dT%H%M%S%z")
        date = {"Date": format_datetime(now, usegmt=True)}
        if abs(signed - now) > abs(ahead) / 2:
            return faults.error(403, "RequestTimeTooSkewed", date)(exchange)
        with exchange.ask_server() as response:
            body = response.read()
        headers = {k: v for k, v in response.getheaders() if k.lower() != "transfer-encoding"}
        return exchange.answer(response.status, body, {**headers, **date})

    proxy.inject(serve)


@pytest.mark.parametrize("minutes", [10, -10])
def test_a_skewed_clock_is_corrected_on_the_first_call(start, store, proxy, file, minutes):
    set_clock(proxy, timedelta(minutes=minutes))
    tf = start(**option("s3", retry_attempts=1))
    assert tf.read(file) == b"data"
    tf.write(file, b"new")
    assert [request.status for request in proxy.requests].count(403) == 1
    # This begins with a HEAD, whose reply has no body.
    start(**option("s3", retry_attempts=1)).remove(file)
    assert store.keys() == []


def test_a_clock_that_cannot_be_corrected_is_named(tf, proxy, file):
    proxy.inject(faults.error(403, "RequestTimeTooSkewed"))
    error = failure(tf.exists, file)
    assert error.code == "Unauthenticated"
    assert "RequestTimeTooSkewed" in error.message
    assert len(proxy.requests) <= 2
