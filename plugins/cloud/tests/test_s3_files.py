"""AWS's two files give what they give in boto3, or an error that names the file."""

import botocore.session
import pytest
from botocore.exceptions import ConfigParseError

from plugins.cloud.tests.support import NO_KEYS, on
from tests.rig import faults, loopback, servers
from tests.rig.checks import failure, option

pytestmark = on("s3")

ID = f"aws_access_key_id = {servers.S3_KEY_ID}"
SECRET = f"aws_secret_access_key = {servers.S3_SECRET}"
CLEAN = f"# ours\n[default]\n{ID}\n{SECRET}\nregion = eu-west-1\n"
STALE = CLEAN.replace(servers.S3_KEY_ID, "stale")

AS_IN_BOTO3 = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "colons": CLEAN.replace(" = ", ": "),
    "tabs and trailing spaces": CLEAN.replace(" = ", "\t=\t").replace("\n", " \n\n"),
    "indented settings": CLEAN.replace("\na", "\n  a").replace("\nr", "\n  r"),
    "all indented": CLEAN.replace("\n", "\n\t"),
    "indented comments": CLEAN.replace("\n", "\n  ; Zoë's\n"),
    "capitals": CLEAN.replace("aws_access_key_id", "AWS_ACCESS_KEY_ID"),
    "other tools' settings": f"{CLEAN}retry_mode = legacy\noutput =\ns3 =\n  max_queue_size = 9\n",
}
# boto3 refuses these, or takes the comment for a part of the key.
BEYOND_BOTO3 = {
    "byte order mark": f"\ufeff{CLEAN}",
    "comments after values": CLEAN.replace("\n", " # note\n"),
}
REFUSED = {
    "Latin-1": (CLEAN.replace("ours", "Zoë's").encode("latin-1"), "UTF-8"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-8"),
    "UTF-16 with no mark": (CLEAN.encode("utf-16-le"), "line 2"),
    "no section": (CLEAN.replace("[default]\n", "").encode(), "line 2"),
    "a bare secret": (CLEAN.replace(SECRET, servers.S3_SECRET).encode(), "line 4"),
}
each_file = pytest.mark.parametrize("variable", ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"])


@pytest.fixture
def file(store, root):
    store.put("file", b"data")
    return f"{root}/file"


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "saved"


@pytest.fixture
def start_with(start, saved):
    def start_with(contents, variable="AWS_SHARED_CREDENTIALS_FILE", **changes):
        saved.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return start(**{**NO_KEYS, "AWS_REGION": None, variable: str(saved), **changes})

    return start_with


def in_boto3(path):
    session = botocore.session.Session()
    session.set_config_variable("config_file", str(path))
    session.set_config_variable("credentials_file", str(path))
    profile = session.full_config["profiles"]["default"]
    return profile["aws_access_key_id"], profile["region"]


def test_a_file_gives_what_it_gives_in_boto3(start_with, saved, proxy, file):
    for name, text in {**AS_IN_BOTO3, **BEYOND_BOTO3}.items():
        assert start_with(text).read(file) == b"data", name
        expected = in_boto3(saved) if name in AS_IN_BOTO3 else (servers.S3_KEY_ID, "eu-west-1")
        assert (proxy.requests[-1].signer, proxy.requests[-1].region) == expected, name


@each_file
def test_a_file_that_boto3_refuses_is_named(start_with, saved, store, proxy, file, variable):
    store.make_public()
    for name, (contents, cause) in REFUSED.items():
        tf = start_with(contents, variable, TF_PLUGIN_LOG="trace")
        error = failure(tf.exists, file)
        assert error.code == "InvalidArgument", name
        assert str(saved) in error.message, name
        assert cause in error.message, name
        assert servers.S3_SECRET not in error.message + tf.output()
        with pytest.raises(ConfigParseError):
            in_boto3(saved)
    assert proxy.requests == []


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(SECRET, ""),
        CLEAN.replace("\nregion", "\n  region"),
        CLEAN.replace(servers.S3_KEY_ID, f"“{servers.S3_KEY_ID}”"),
        "[default]\nrole_arn = arn:aws:iam::111111111111:role/a\nsource_profile = misspelt\n",
    ],
    ids=["half a key", "a line that continues the secret", "curly quotes", "no source"],
)
def test_a_profile_with_broken_keys_is_named_and_not_skipped(start_with, saved, proxy, file, text):
    assert str(saved) in failure(start_with(text).exists, file).message
    assert proxy.requests == []


def test_variables_that_are_empty_or_end_in_a_line_break(start_with, proxy, file):
    names = (
        "REGION DEFAULT_REGION PROFILE DEFAULT_PROFILE ACCESS_KEY_ID SECRET_ACCESS_KEY "
        "SESSION_TOKEN ENDPOINT_URL ENDPOINT_URL_S3 CA_BUNDLE MAX_ATTEMPTS RETRY_MODE ROLE_ARN "
        "WEB_IDENTITY_TOKEN_FILE CONTAINER_CREDENTIALS_FULL_URI USE_FIPS_ENDPOINT DEFAULTS_MODE"
    )
    assert start_with(CLEAN, **{f"AWS_{name}": "" for name in names.split()}).read(file) == b"data"
    assert proxy.requests[-1].region == "eu-west-1"

    tf = start_with(
        STALE,
        AWS_REGION="ap-south-1\r\n",
        AWS_ACCESS_KEY_ID=f"{servers.S3_KEY_ID}\n",
        AWS_SECRET_ACCESS_KEY=f" {servers.S3_SECRET}\n",
    )
    assert tf.read(file) == b"data"
    assert proxy.requests[-1].region == "ap-south-1"


def test_options_outrank_variables(start, proxy, file):
    keys = {"access_key_id": servers.S3_KEY_ID, "secret_access_key": servers.S3_SECRET}
    options = option("s3", endpoint=proxy.url, region="eu-west-2", **keys)
    outranked = {"AWS_ACCESS_KEY_ID": "stale", "AWS_SESSION_TOKEN": "stale"}
    assert start(**options, **outranked, S3_ENDPOINT=loopback.dead_url()).read(file) == b"data"
    assert proxy.requests[-1].region == "eu-west-2"
    assert "x-amz-security-token" not in proxy.requests[-1].headers


def test_a_profile_that_an_option_names_outranks_variables(start_with, proxy, file):
    partner = CLEAN.replace("default", "partner") + f"endpoint_url = {proxy.url}\n"
    outranked = {"AWS_ACCESS_KEY_ID": "stale", "AWS_REGION": "us-west-1", "AWS_PROFILE": "default"}
    options = option("s3", profile="partner")
    tf = start_with(STALE + partner, **options, **outranked, S3_ENDPOINT=loopback.dead_url())
    assert tf.read(file) == b"data"
    assert proxy.requests[-1].region == "eu-west-1"


@pytest.mark.parametrize(
    "others", [{}, {"secret_access_key": "s3cr3t", "profile": "a"}], ids=["half", "both"]
)
def test_unclear_key_options_are_refused(start, file, others):
    error = failure(start(**option("s3", access_key_id="id", **others)).exists, file)
    assert error.code == "InvalidArgument"
    assert "access_key_id" in error.message
    assert "s3cr3t" not in error.message


@pytest.mark.parametrize("code", ["InvalidAccessKeyId", "AccessDenied"])
def test_a_rewritten_file_is_read_again_after_a_refusal(start_with, saved, proxy, file, code):
    proxy.inject(faults.error(403, code), where=lambda request: request.signer == "stale")
    tf = start_with(STALE)
    assert code in failure(tf.read, file).message
    # A sidecar empties the file before it fills it.
    saved.write_text("")
    assert code in failure(tf.read, file).message
    assert {request.signer for request in proxy.requests} == {"stale"}

    saved.write_text(CLEAN)
    tf.write(file, b"new")
    with proxy.watch() as traffic:
        assert tf.read(file) == b"new"
    assert {request.signer for request in traffic} == {servers.S3_KEY_ID}


def test_a_file_that_comes_late_is_used_at_the_first_refusal(start_with, saved, store, file):
    store.make_public()
    tf = start_with("")
    message = failure(tf.write, file, b"new").message
    assert "no AWS credentials were found" in message
    assert str(saved) in message
    assert tf.read(file) == b"data"
    saved.write_text(CLEAN)
    tf.write(file, b"new")
    assert store.get("file") == b"new"
