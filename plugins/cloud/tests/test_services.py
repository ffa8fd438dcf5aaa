"""The strict services refuse what their rules say, as boto3 sees them. No plugin takes part."""

import base64
import gzip
import hashlib
import http.client

import pytest
from botocore.exceptions import ClientError

from plugins.cloud.tests.support import PART, at
from tests.rig import loopback
from tests.rig.stores import aws_client


@pytest.fixture
def call(store, proxy):
    """Makes one request through the proxy, and returns its reply or its error's code."""
    client = aws_client("s3", proxy.url)

    def call(operation, **arguments):
        try:
            return getattr(client, operation)(Bucket=store.name, **arguments)
        except ClientError as error:
            return error.response["Error"]["Code"]

    return call


def bare_status(proxy, method, target, **headers):
    connection = http.client.HTTPConnection(loopback.HOST, proxy.server_port)
    connection.putrequest(method, target)
    for name, value in headers.items():
        connection.putheader(name, value)
    connection.endheaders()
    with connection.getresponse() as response:
        return response.status


def copy_part(call, store, **arguments):
    upload = call("create_multipart_upload", Key="copy")["UploadId"]
    source = f"{store.name}/file"
    part = {"Key": "copy", "UploadId": upload, "PartNumber": 1, "CopySource": source}
    return call("upload_part_copy", **part, **arguments)


@at("amazon", "r2", "google")
def test_a_length_is_required(store, proxy):
    assert bare_status(proxy, "PUT", f"/{store.name}/file") == 411


@at("amazon")
def test_amazon(call, store):
    md5 = base64.b64encode(hashlib.md5(b"data").digest()).decode()
    put = {"Key": "file", "Body": b"data"}
    assert call("put_object", **put) == "InvalidRequest"
    assert call("put_object", **put, ContentMD5=md5, ACL="private").startswith("AccessControl")
    assert "ETag" in call("put_object", **put, ContentMD5=md5)
    assert copy_part(call, store, CopySourceRange="bytes=0-3") == "InvalidRequest"
    assert "CopyPartResult" in copy_part(call, store)


@at("r2")
def test_r2(call, store, proxy):
    assert call("put_object", Key="file", Tagging="a=b") == "NotImplemented"
    tag = call("put_object", Key="file", Body=b"data")["ETag"]
    assert call("get_object_tagging", Key="file") == "NotImplemented"
    assert copy_part(call, store, CopySourceIfMatch=tag) == "NotImplemented"
    statuses = [bare_status(proxy, "PUT", "/b/key", **{"Content-Length": 0}) for _ in range(5)]
    assert 429 in statuses


@at("r2")
@pytest.mark.parametrize(
    ("sizes", "is_even"),
    [([PART, PART], True), ([PART, PART + 1], False), ([PART + 1, PART, 1], False)],
)
def test_r2_wants_equal_parts(call, sizes, is_even):
    upload = {"Key": "file", "UploadId": call("create_multipart_upload", Key="file")["UploadId"]}
    parts = []
    for number, size in enumerate(sizes, 1):
        tag = call("upload_part", **upload, PartNumber=number, Body=bytes(size))["ETag"]
        parts.append({"PartNumber": number, "ETag": tag})
    reply = call("complete_multipart_upload", **upload, MultipartUpload={"Parts": parts})
    assert "ETag" in reply if is_even else reply == "InvalidPart"


@at("google")
def test_google(call, store, proxy):
    zipped = {"Body": gzip.compress(b"unzipped"), "ContentEncoding": "gzip"}
    assert "ETag" in call("put_object", Key="file", **zipped)
    assert call("get_object", Key="file", Range="bytes=2-3")["Body"].read() == b"unzipped"
    assert call("delete_objects", Delete={"Objects": [{"Key": "file"}]}) == "NotImplemented"
    assert copy_part(call, store) == "NotImplemented"
    assert call("put_object", Key="other", ChecksumAlgorithm="CRC32") == "InvalidArgument"
    assert bare_status(proxy, "GET", f"/{store.name}/file?x-id=GetObject") == 400
