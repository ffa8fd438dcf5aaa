"""A fresh bucket or container, as the vendors' own Python clients see it."""

from __future__ import annotations

import functools
import json
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from typing import Any

import boto3
from azure.storage.blob import BlobServiceClient, generate_container_sas
from botocore.config import Config

from tests.rig import loopback, servers


class Store(ABC):
    """Some place that TensorFlow can read, and a way to fill it that avoids the plugin."""

    scheme: str
    # The port of the server behind it.
    port: int

    @abstractmethod
    def root(self, endpoint: str) -> str:
        """Return the URI of the store for a client that reaches its server at `endpoint`."""

    @abstractmethod
    def variables(self, endpoint: str) -> dict[str, str]:
        """Return the settings of such a client."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None: ...

    def put_all(self, objects: Mapping[str, bytes]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.put, objects.keys(), objects.values()))


class ObjectStore(Store):
    """A store that TensorFlow can also write and list."""

    def __init__(self, server: servers.Server) -> None:
        self.server = server
        self.port = server.port
        self.name = f"t{secrets.token_hex(6)}"

    @abstractmethod
    def get(self, key: str) -> bytes: ...

    @abstractmethod
    def keys(self) -> list[str]:
        """Return every stored key, directory markers included, in order."""

    @abstractmethod
    def make_public(self) -> None:
        """Let anyone read and list."""

    def files(self) -> dict[str, bytes]:
        """Return everything that is stored, but for directory markers."""
        keys = self.keys()
        return {key: self.get(key) for key in keys if not key.endswith("/")}


class Bucket(ObjectStore):
    scheme = "s3"

    def __init__(self, server: servers.Server) -> None:
        super().__init__(server)
        self.client = aws_client("s3", server.url)
        self.client.create_bucket(Bucket=self.name)

    def root(self, endpoint: str) -> str:
        return f"s3://{self.name}"

    def variables(self, endpoint: str) -> dict[str, str]:
        return {
            "S3_ENDPOINT": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": servers.S3_KEY_ID,
            "AWS_SECRET_ACCESS_KEY": servers.S3_SECRET,
        }

    def put(self, key: str, data: bytes) -> None:
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key: str) -> bytes:
        return bytes(self.client.get_object(Bucket=self.name, Key=key)["Body"].read())

    def keys(self) -> list[str]:
        paginator = self.client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self.name)
        return sorted(item["Key"] for page in pages for item in page.get("Contents", ()))

    def make_public(self) -> None:
        statement = {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": ["s3:GetObject", "s3:ListBucket"],
            "Resource": [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self.client.put_bucket_policy(Bucket=self.name, Policy=policy)

    def clear(self) -> None:
        # One by one: MinIO and boto3 do not agree on a batch's checksum in every version.
        for key in self.keys():
            self.client.delete_object(Bucket=self.name, Key=key)

    def signed_url(self, operation: str, key: str, endpoint: str) -> str:
        parameters = {"Bucket": self.name, "Key": key}
        return str(aws_client("s3", endpoint).generate_presigned_url(operation, parameters))

    def unfinished_uploads(self, key: str) -> int:
        # Without a key, MinIO counts the uploads of other buckets too.
        reply = self.client.list_multipart_uploads(Bucket=self.name, Prefix=key)
        return len(reply.get("Uploads", ()))


class Container(ObjectStore):
    scheme = "az"

    def __init__(
        self,
        server: servers.Server,
        account: str = servers.AZURE_ACCOUNT,
        key: str = servers.AZURE_KEY,
    ) -> None:
        super().__init__(server)
        self.account = account
        self._key = key
        self.service = BlobServiceClient(
            f"{server.url}/{account}",
            {"account_name": account, "account_key": key},
            use_env_settings=False,
            initial_backoff=0,
            increment_base=1,
            random_jitter_range=0,
        )
        self.client = self.service.create_container(self.name)

    def root(self, endpoint: str) -> str:
        return f"az://{self.account}/{self.name}"

    def variables(self, endpoint: str) -> dict[str, str]:
        return {
            "TF_AZURE_STORAGE_BLOB_ENDPOINT": f"{endpoint}/{self.account}",
            "TF_AZURE_STORAGE_KEY": self._key,
        }

    def put(self, key: str, data: bytes) -> None:
        self.client.upload_blob(key, data, overwrite=True)

    def get(self, key: str) -> bytes:
        return bytes(self.client.download_blob(key).readall())

    def keys(self) -> list[str]:
        return sorted(self.client.list_blob_names())

    def make_public(self) -> None:
        self.client.set_container_access_policy({}, public_access="container")

    def sas(self, permission: str = "racwdl", hours: int = 1) -> str:
        """Return a shared access signature for the container. Each lifetime gives another."""
        expiry = datetime.now(timezone.utc) + timedelta(hours=hours)
        token = generate_container_sas(
            self.account, self.name, self._key, permission=permission, expiry=expiry
        )
        return str(token)


@functools.cache
def aws_client(service: str, endpoint: str) -> Any:
    # boto3 reads this process's environment, whatever it is passed.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(loopback.confinement())
    session = boto3.Session(servers.S3_KEY_ID, servers.S3_SECRET, region_name="us-east-1")
    config = Config(proxies={}, request_checksum_calculation="when_required")
    return session.client(service, endpoint_url=endpoint, config=config)
