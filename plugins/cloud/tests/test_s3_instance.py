"""An instance's role, from a stand-in for the metadata service on loopback."""

import json

import pytest

from plugins.cloud.tests.rig.issuer import Issuer
from plugins.cloud.tests.support import on
from tests.rig.checks import failure
from tests.rig.loopback import HttpHandler, HttpServer

pytestmark = on("s3")

ROLES = "/latest/meta-data/iam/security-credentials/"
LIFETIME = "x-aws-ec2-metadata-token-ttl-seconds"


class Service(HttpServer):
    def __init__(self, issuer):
        super().__init__(Handler)
        self.issuer = issuer
        # A status in place of a token makes it IMDSv1. So does "silence", as in a container.
        self.token_reply = "token"
        # The status and body that answer every request, where this is no metadata service.
        self.stranger = None
        self.busy_for = 0
        self.role_reply = 200
        self.paths = []


class Handler(HttpHandler):
    def serve(self):
        service = self.server
        service.paths.append(self.path)
        token = "session" if service.token_reply == "token" else None
        if service.stranger:
            self.send(*service.stranger)
        elif len(service.paths) <= service.busy_for:
            self.send(429)
        elif self.command == "PUT" and token:
            self.send(200, token.encode(), {LIFETIME: self.headers[LIFETIME]})
        elif self.command == "PUT" and service.token_reply == "silence":
            service.stopping.wait()
        elif self.command == "PUT":
            self.send(service.token_reply)
        elif self.headers["x-aws-ec2-metadata-token"] != token:
            self.send(401)
        elif self.path == ROLES:
            self.send(200, b"trainer\n")
        elif self.path == f"{ROLES}trainer":
            fields = service.issuer.issue().fields
            fields.update(Code="Success", Token=fields.pop("SessionToken"))
            self.send(service.role_reply, json.dumps(fields).encode())
        elif self.path == "/latest/meta-data/placement/region":
            self.send(200, b"us-gov-west-1")
        else:
            self.send(404)


@pytest.fixture
def service(store, stack):
    return stack.enter_context(Service(stack.enter_context(Issuer(store.server.url))))


@pytest.fixture
def start_on_instance(start, service):
    variables = {
        "AWS_ACCESS_KEY_ID": None,
        "AWS_SECRET_ACCESS_KEY": None,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": service.url,
        "AWS_EC2_METADATA_DISABLED": None,
    }
    return lambda **changes: start(**{**variables, **changes})


@pytest.fixture
def file(store, root):
    store.put("file", b"data")
    return f"{root}/file"


@pytest.mark.parametrize("token_reply", ["token", 403, 404, 405, "silence"])
def test_the_role_is_used_with_a_token_or_without(start_on_instance, service, file, token_reply):
    service.token_reply = token_reply
    tf = start_on_instance(TF_PLUGIN_LOG="trace")
    for data in (b"one", b"two"):
        tf.write(file, data)
        assert tf.read(file) == data
    [issued] = service.issuer.issued
    assert issued.secret not in tf.output()


def test_a_busy_service_is_asked_again(start_on_instance, service, file):
    service.busy_for = 2
    assert start_on_instance().read(file) == b"data"


def test_imds_v1_can_be_forbidden(start_on_instance, service, file):
    service.token_reply = 404
    tf = start_on_instance(AWS_EC2_METADATA_V1_DISABLED="true")
    assert "no AWS credentials" in failure(tf.read, file).message
    assert set(service.paths) == {"/latest/api/token"}


@pytest.mark.parametrize(
    "reply", [(200, b"<html>\n<p>Please sign in</p>"), (400,), (403,), (404,), (503,)], ids=str
)
def test_some_other_server_at_the_address_means_no_role(
    start_on_instance, service, store, file, reply
):
    service.stranger = reply
    tf = start_on_instance()
    error = failure(tf.read, file)
    assert error.code == "PermissionDenied"
    assert "no AWS credentials" in error.message
    store.make_public()
    assert tf.read(file) == b"data"
    assert service.paths


def test_a_role_whose_credentials_fail_is_an_error(start_on_instance, service, store, file):
    store.make_public()
    service.role_reply = 403
    assert failure(start_on_instance().read, file).code == "Unauthenticated"


def test_the_instances_region_comes_last(start_on_instance, proxy, file):
    for variable, region in (("eu-west-1", "eu-west-1"), (None, "us-gov-west-1")):
        assert start_on_instance(AWS_REGION=variable).read(file) == b"data"
        assert f"/{region}/s3/" in proxy.requests[-1].headers["Authorization"]


def test_the_service_is_left_alone_when_there_are_keys(start, service, file):
    variables = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": service.url, "AWS_REGION": None}
    assert start(**variables, AWS_EC2_METADATA_DISABLED=None).read(file) == b"data"
    assert service.paths == []
