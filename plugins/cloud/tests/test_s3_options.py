"""The options that a bucket's owner or policy can demand."""

import pytest

from plugins.cloud.tests.support import MULTIPART, PART, on
from tests.rig import faults, servers
from tests.rig.checks import assert_same, failure, noise, option
from tests.rig.stores import Bucket

pytestmark = on("s3")

# The requests that make an object, and so must say what it is to be like.
MAKING = ("put", "begin", "copy")
ENCRYPTION = "x-amz-server-side-encryption"
KMS = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": servers.KMS_KEY}


def use_every_request(tf, store, root, proxy):
    tf.makedirs(f"{root}/old")
    files = {"small": b"data", "large": noise(MULTIPART)}
    for name, data in files.items():
        tf.write(f"{root}/old/{name}", data)
        tf.write(f"{root}/old/{name}", b"more", "ab")
    tf.rename(f"{root}/old", f"{root}/new")
    assert_same(store.files(), {f"new/{name}": data + b"more" for name, data in files.items()})
    assert {*MAKING, "part", "copy part", "complete", "list", "head"} <= {*proxy.requests.kinds}


def head(store, key):
    return store.client.head_object(Bucket=store.name, Key=key)


def test_a_requester_pays_on_every_request(start, store, root, proxy):
    rule = proxy.inject(faults.forbidden, where=lambda r: "x-amz-request-payer" not in r.headers)
    assert failure(start().exists, f"{root}/file").code == "PermissionDenied"
    proxy.requests.clear()
    rule.hits = 0

    tf = start(**option("s3", requester_pays=1, copy_part_size=PART))
    use_every_request(tf, store, root, proxy)
    tf.remove(f"{root}/new/small")
    tf.rmtree(f"{root}/new")
    assert not rule.hits
    for request in proxy.requests:
        assert request.headers["x-amz-request-payer"] == "requester"
        assert "x-amz-request-payer" in request.headers["Authorization"]


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({"sse": "AES256"}, {ENCRYPTION: "AES256"}),
        (
            {"sse_kms_key_id": servers.KMS_KEY},
            {ENCRYPTION: "aws:kms", f"{ENCRYPTION}-aws-kms-key-id": servers.KMS_KEY},
        ),
        (
            {"acl": "bucket-owner-full-control", "storage_class": "reduced_redundancy"},
            {"x-amz-acl": "bucket-owner-full-control", "x-amz-storage-class": "REDUCED_REDUNDANCY"},
        ),
    ],
    ids=["SSE-S3", "SSE-KMS", "ACL and class"],
)
def test_every_new_object_gets_the_options(start, store, root, proxy, options, headers):
    use_every_request(start(**option("s3", copy_part_size=PART, **options)), store, root, proxy)
    for request in proxy.requests:
        # Amazon refuses these headers on a read or a part.
        expected = headers if request.kind in MAKING else dict.fromkeys(headers)
        assert {name: request.headers[name] for name in headers} == expected, request
    for key in ("new/", "new/small", "new/large"):
        assert head(store, key).get("ServerSideEncryption") == headers.get(ENCRYPTION)


def test_an_option_outranks_what_an_object_had(start, store, root):
    store.client.put_object(Bucket=store.name, Key="file", Body=b"data", ContentType="a/b", **KMS)
    start(**option("s3", sse="AES256")).write(f"{root}/file", b"more", "ab")
    after = head(store, "file")
    assert (after["ServerSideEncryption"], after["ContentType"]) == ("AES256", "a/b")


@pytest.mark.parametrize("size", [100, MULTIPART])
def test_a_kms_key_stays_in_its_bucket_and_tags_do_not(start, store, root, size):
    other = Bucket(store.server)
    store.client.put_object(Bucket=store.name, Key="file", Body=noise(size), Tagging="a=b", **KMS)
    start(**option("s3", copy_part_size=PART)).copy(f"{root}/file", f"s3://{other.name}/file")
    assert "SSEKMSKeyId" not in head(other, "file")
    tags = other.client.get_object_tagging(Bucket=other.name, Key="file")["TagSet"]
    assert tags == [{"Key": "a", "Value": "b"}]


def test_the_files_of_a_renamed_directory_keep_their_key_and_class(start, store, root):
    sizes = {"small": 100, "large": MULTIPART}
    for name, size in sizes.items():
        given = {"StorageClass": "REDUCED_REDUNDANCY", "ContentType": "a/b", **KMS}
        store.client.put_object(Bucket=store.name, Key=f"old/{name}", Body=noise(size), **given)
    start(**option("s3", copy_part_size=PART)).rename(f"{root}/old", f"{root}/new")
    for name in sizes:
        after = head(store, f"new/{name}")
        assert (after["StorageClass"], after["ContentType"]) == ("REDUCED_REDUNDANCY", "a/b")
        assert after["SSEKMSKeyId"].endswith(servers.KMS_KEY)


def test_tags_that_cannot_be_read_leave_a_warning(tf, store, root, proxy):
    store.client.put_object(Bucket=store.name, Key="file", Body=b"data", Tagging="a=b")
    proxy.inject(faults.forbidden, "tags")
    tf.write(f"{root}/file", b"more", "ab")
    assert store.get("file") == b"datamore"
    assert f"cannot keep the tags of {root}/file" in tf.output()


def test_a_bad_option_is_named(start, root, proxy):
    for name, value in (("sse", "yes"), ("acl", "private\nx: y"), ("requester_pays", "perhaps")):
        error = failure(start(**option("s3", **{name: value})).exists, f"{root}/file")
        assert error.code == "InvalidArgument"
        assert name in error.message.lower()
    assert proxy.requests == []
