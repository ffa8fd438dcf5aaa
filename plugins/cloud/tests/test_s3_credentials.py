"""The AWS credential chain, with every service that it may call mocked on loopback.

The metadata look-up stays off here. Instance roles are in `test_s3_instance`.
"""

import hashlib
import json
import sys
import time

import pytest

from plugins.cloud.tests.rig.issuer import ROLE, Issuer
from plugins.cloud.tests.support import NO_KEYS, on
from tests.rig import faults, servers
from tests.rig.checks import failure, option

pytestmark = on("s3")

KEYS = f"aws_access_key_id = {servers.S3_KEY_ID}\naws_secret_access_key = {servers.S3_SECRET}\n"


@pytest.fixture
def file(store, root):
    store.put("file", b"data")
    return f"{root}/file"


@pytest.fixture
def issuer(store, stack):
    return stack.enter_context(Issuer(store.server.url))


@pytest.fixture
def home(tmp_path):
    (tmp_path / ".aws").mkdir()
    return tmp_path


@pytest.fixture
def start_at_home(start, home, issuer):
    """Starts a process that has no keys in its variables, and finds ~/.aws by itself."""
    variables = {
        **NO_KEYS,
        "HOME": str(home),
        "AWS_CONFIG_FILE": None,
        "AWS_SHARED_CREDENTIALS_FILE": None,
        "AWS_ENDPOINT_URL_STS": issuer.url,
        "AWS_ENDPOINT_URL_SSO": issuer.url,
    }
    return lambda **changes: start(**{**variables, **changes})


# Each source sets itself up. It returns its variables, and what its requests must carry.


def container(home, issuer):
    (home / "token").write_text("pod-token")
    variables = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{issuer.url}/container",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(home / "token"),
    }
    return variables, {"authorization": "pod-token"}


def web_identity(home, issuer):
    (home / "jwt").write_text("identity-token")
    variables = {"AWS_WEB_IDENTITY_TOKEN_FILE": str(home / "jwt"), "AWS_ROLE_ARN": ROLE}
    return variables, {"webidentitytoken": "identity-token", "rolearn": ROLE}


def role_profile(home, issuer):
    (home / ".aws/credentials").write_text(f"[base]\n{KEYS}")
    (home / ".aws/config").write_text(f"[profile a]\nrole_arn = {ROLE}\nsource_profile = base\n")
    return {"AWS_PROFILE": "a"}, {"action": "AssumeRole", "rolearn": ROLE}


def single_sign_on(home, issuer):
    (home / ".aws/config").write_text(
        "[default]\nsso_session = work\nsso_account_id = 111111111111\nsso_role_name = trainer\n"
        f"[sso-session work]\nsso_region = us-east-1\nsso_start_url = {issuer.url}\n"
    )
    cache = home / ".aws/sso/cache" / f"{hashlib.sha1(b'work').hexdigest()}.json"
    cache.parent.mkdir(parents=True)
    cache.write_text(json.dumps({"accessToken": "sso-token", "expiresAt": "2100-01-01T00:00:00Z"}))
    return {}, {"x-amz-sso_bearer_token": "sso-token", "role_name": "trainer"}


def credential_process(home, issuer):
    (home / "the helper.py").write_text(
        f"import urllib.request as web; print(web.urlopen('{issuer.url}/process').read().decode())"
    )
    command = f'"{sys.executable}" -S "{home}/the helper.py"'
    (home / ".aws/config").write_text(f"[default]\ncredential_process = {command}\n")
    return {}, {}


each_source = pytest.mark.parametrize(
    "source", [container, web_identity, role_profile, single_sign_on, credential_process]
)


@each_source
def test_temporary_credentials_are_fetched_once(start_at_home, home, issuer, proxy, file, source):
    variables, carried = source(home, issuer)
    tf = start_at_home(**variables, TF_PLUGIN_LOG="trace")
    for data in (b"one", b"two"):
        tf.write(file, data)
        assert tf.read(file) == data
    [request], [issued] = issuer.requests, issuer.issued
    assert carried.items() <= request.items()
    assert {request.signer for request in proxy.requests} == {issued.key_id}
    for secret in (issued.secret, issued.token, servers.S3_SECRET, "-token\n", '-token"'):
        assert secret not in tf.output()


@each_source
def test_expiring_credentials_are_refreshed(start_at_home, home, issuer, proxy, file, source):
    issuer.lifetime = 2
    tf = start_at_home(**source(home, issuer)[0])
    writer = tf.open(file, "wb")
    writer.write(b"before ")
    writer.flush()

    issuer.lifetime = 3600
    expired = [credentials.key_id for credentials in issuer.issued]
    time.sleep(max(0, issuer.issued[-1].expires - time.time()))
    refusal = proxy.inject(faults.error(400, "ExpiredToken"), where=lambda r: r.signer in expired)
    writer.write(b"after")
    writer.close()
    assert tf.read(file) == b"before after"
    assert not refusal.hits


def test_credentials_that_expire_early_are_replaced(start_at_home, home, issuer, proxy, file):
    tf = start_at_home(**container(home, issuer)[0])
    assert tf.exists(file)
    first = issuer.issued[0].key_id
    proxy.inject(faults.error(400, "ExpiredToken"), where=lambda request: request.signer == first)
    assert tf.read(file) == b"data"

    proxy.inject(faults.error(400, "ExpiredToken"))
    assert failure(tf.read, file).code == "Unauthenticated"
    assert len(issuer.issued) <= 4


def test_a_denied_key_does_not_ask_the_source_again(start_at_home, home, issuer, proxy, file):
    tf = start_at_home(**container(home, issuer)[0])
    proxy.inject(faults.forbidden)
    assert failure(tf.read, file).code == "PermissionDenied"
    assert len(issuer.issued) == 1


@each_source
def test_a_source_that_fails_is_an_error(start_at_home, home, issuer, store, proxy, file, source):
    store.make_public()
    issuer.refuses = True
    variables = source(home, issuer)[0]
    tf = start_at_home(**variables)
    assert failure(tf.exists, file).code == "Unauthenticated"
    assert proxy.requests == []

    issuer.refuses = False
    assert tf.read(file) == b"data"


def test_a_failing_profile_does_not_fall_to_the_machines_role(start_at_home, home, issuer, file):
    (home / ".aws/config").write_text("[default]\ncredential_process = false\n")
    tf = start_at_home(**container(home, issuer)[0])
    assert failure(tf.exists, file).code == "Unauthenticated"
    assert issuer.requests == []


def test_a_profile_that_does_not_exist_is_named(start_at_home, home, store, file):
    store.make_public()
    (home / ".aws/credentials").write_text(f"[default]\n{KEYS}")
    assert "misspelt" in failure(start_at_home(AWS_PROFILE="misspelt").exists, file).message


def test_keys_with_a_session_token(start, store, issuer, file):
    issued = issuer.issue()
    keys = {"AWS_ACCESS_KEY_ID": issued.key_id, "AWS_SECRET_ACCESS_KEY": issued.secret}
    assert start(**keys, AWS_SESSION_TOKEN=issued.token).read(file) == b"data"
    assert failure(start(**keys).read, file).code in ("Unauthenticated", "PermissionDenied")


def test_keys_in_profiles(start_at_home, home, proxy, file):
    other = "aws_access_key_id = other\naws_secret_access_key = other\n"
    (home / ".aws/credentials").write_text(f"[default]\n{KEYS}")
    # As an editor on Windows saves it.
    (home / "elsewhere").write_bytes(
        f"[default]\n{other}[a]\n{KEYS}".replace("\n", "\r\n").encode()
    )
    elsewhere = {"AWS_SHARED_CREDENTIALS_FILE": str(home / "elsewhere")}
    in_variables = {
        "AWS_ACCESS_KEY_ID": servers.S3_KEY_ID,
        "AWS_SECRET_ACCESS_KEY": servers.S3_SECRET,
    }
    for variables in ({}, {**elsewhere, "AWS_PROFILE": "a"}, {**elsewhere, **in_variables}):
        assert start_at_home(**variables).read(file) == b"data"
        assert proxy.requests[-1].signer == servers.S3_KEY_ID


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_wrong_key_is_unauthenticated_and_no_secret_is_shown(start, store, file, name):
    tf = start(**{name: "mistyped-key"}, TF_PLUGIN_LOG="trace")
    error = failure(tf.exists, file)
    assert error.code == "Unauthenticated"
    assert file in error.message
    secret = "mistyped-key" if name == "AWS_SECRET_ACCESS_KEY" else servers.S3_SECRET
    assert secret not in error.message + tf.output()


@pytest.mark.parametrize(
    "settings", [NO_KEYS, option("s3", anonymous=1)], ids=["no credentials", "asked for"]
)
def test_anonymous_access(start, store, issuer, root, proxy, file, settings):
    tf = start(**settings, AWS_EC2_METADATA_SERVICE_ENDPOINT=issuer.url)
    assert failure(tf.read, file).code == "PermissionDenied"
    store.make_public()
    assert tf.read(file) == b"data"
    assert tf.listdir(root) == ["file"]
    assert not any("Authorization" in request.headers for request in proxy.requests)
    assert issuer.requests == [], "AWS_EC2_METADATA_DISABLED was ignored"


def test_credentials_that_are_good_for_one_prefix_are_enough(tf, store, root, proxy):
    def is_outside(request):
        key = request.query.get("prefix", request.path.removeprefix(f"/{store.name}/"))
        return request.kind != "batch" and not key.startswith("teams/ours/")

    proxy.inject(faults.forbidden, where=is_outside)
    tf.save_checkpoint(f"{root}/teams/ours/a/model", [[1.0]])
    assert tf.restore_checkpoint(f"{root}/teams/ours/a/model") == [[1.0]]
    assert tf.listdir(f"{root}/teams/ours") == ["a"]
    assert failure(tf.exists, f"{root}/teams/theirs").code == "PermissionDenied"
    tf.rmtree(f"{root}/teams/ours")
    assert store.keys() == []
