"""Makes a proxy as strict as a real service, by that service's documented rules.

Where a page names a limit and not the reply to breaking it, the reply is the service's usual one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plugins.cloud.tests.rig import rules
from tests.rig import MIB
from tests.rig.proxy import Exchange, Fault
from tests.rig.stores import Bucket, Container

GIB = 1024 * MIB


def amazon(bucket: Bucket) -> Fault:
    """Amazon S3, in a bucket with Object Lock and, as by default, without ACLs.

    The sources are the pages of the S3 API reference, which botocore ships in its service model.
    """
    return _enforce(
        # Error: MissingContentLength.
        rules.length_required("put", "part"),
        # PutObject and UploadPart, under Content-MD5. DeleteObjects, under the same.
        rules.md5_required("put", "part", "batch"),
        # DeleteObjects.
        rules.batch_of_at_most(1000),
        # CopyObject, and UploadPartCopy under x-amz-copy-source-range.
        rules.copy_limits(bucket, largest=5 * GIB),
        # CopyObject, under x-amz-acl.
        rules.refuse(400, "AccessControlListNotSupported", header="x-amz-(acl|grant-.*)"),
        # CompleteMultipartUpload.
        rules.white_space_while_completing,
    )


def r2(bucket: Bucket) -> Fault:
    """Cloudflare R2. The sources are under https://developers.cloudflare.com/r2/."""
    unimplemented = (
        "x-amz-(acl|grant-.*|tagging.*|request-payer|object-lock-.*|website-redirect-location"
        "|expected-bucket-owner|server-side-encryption(-aws-kms-key-id|-context|-bucket-key.*)?)"
    )
    return _enforce(
        # api/error-codes, 10033.
        rules.length_required(),
        # api/s3/api, the tables of object-level operations.
        rules.refuse(501, "NotImplemented", header=unimplemented),
        rules.refuse(501, "NotImplemented", "tags"),
        rules.refuse(501, "NotImplemented", "copy part", header="x-amz-copy-source-if-.*"),
        # api/s3/api, "Checksum types": only CRC-64/NVME can cover a whole object.
        rules.refuse(501, "NotImplemented", "put", header="x-amz-checksum-(crc32c?|sha.*)"),
        # platform/limits.
        rules.copy_limits(bucket, largest=5 * GIB - 5 * MIB),
        # objects/multipart-objects, and api/error-codes, 10048.
        rules.equal_parts(bucket),
        # api/error-codes, 10058.
        rules.one_write_a_second("TooManyRequests"),
    )


def google(bucket: Bucket) -> Fault:
    """The S3 interface of Cloud Storage. Paths are under https://cloud.google.com/storage/."""
    return _enforce(
        # docs/xml-api/post-object-multipart; github.com/apache/arrow-rs-object-store/issues/495.
        rules.length_required(),
        # github.com/supabase/storage/issues/898. Google has since documented a bulk delete, in
        # docs/xml-api/post-bucket. The stricter rule stays, as it tests the way round.
        rules.refuse(400, "NotImplemented", "batch"),
        # These three are not in Google's pages, but in rclone's backend/s3/provider/GCS.yaml.
        rules.refuse(400, "NotImplemented", "copy part"),
        rules.refuse(400, "InvalidArgument", query="x-id"),
        rules.never_signed("accept-encoding"),
        # docs/xml-api/reference-headers has Content-MD5, and none of these.
        rules.refuse(
            400, "InvalidArgument", header="x-amz-(checksum-(?!mode).*|trailer|tagging.*)"
        ),
        # docs/multipart-uploads: preconditions are not supported.
        rules.refuse(400, "NotImplemented", "begin", "part", "complete", header="if-.*"),
        # quotas, under "Objects".
        rules.one_write_a_second("SlowDown"),
        # docs/transcoding.
        rules.unzips_on_the_fly(bucket),
    )


def azure(_: Container) -> Fault:
    """Azure Blob Storage, where Azurite is lax."""
    return _enforce(
        # `transactional_content_md5` and `StorageErrorCode` in the azure_storage_blob crate.
        rules.md5_verified("Md5Mismatch"),
    )


STRICT: dict[str, Callable[[Any], Fault]] = {
    "amazon": amazon,
    "r2": r2,
    "google": google,
    "azure": azure,
}


def _enforce(*all_rules: rules.Rule) -> Fault:
    def serve(exchange: Exchange) -> None:
        verdicts = (rule(exchange) for rule in all_rules)
        next(filter(None, verdicts), Exchange.pass_through)(exchange)

    return serve
