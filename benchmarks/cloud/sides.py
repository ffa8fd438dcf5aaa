"""Runs one job once, on one side, and checks that it did what it does on local disk."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.cloud.catalogue import Job
from tests.rig import MIB, environments, processes
from tests.rig.proxy import Proxy
from tests.rig.stores import Bucket
from tests.rig.traffic import Traffic

LOCAL, YARDSTICK = "local disk", "obstore"


class JobError(RuntimeError):
    """A side failed, or gave a wrong result."""


@dataclass
class Sample:
    started: float
    seconds: float
    cpu_seconds: float
    # The peak above what the process held just before the job.
    memory: int | None = None
    result: Any = None
    traffic: Traffic = field(default_factory=Traffic)


class TensorFlow:
    """The other end of `timing`."""

    def __init__(self, python: Path, variables: dict[str, str]) -> None:
        self._variables = variables
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.cloud.timing"],
            env=processes.environment({}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, variables: dict[str, str], action: str, *arguments: Any) -> Any:
        environment = processes.environment({**variables, **self._variables})
        order = {"environment": environment, "action": action, "arguments": arguments}
        assert self.process.stdin and self.process.stdout
        print(json.dumps(order), file=self.process.stdin, flush=True)
        answer = ""
        for line in self.process.stdout:
            if line == "exit 0\n":
                return json.loads(answer)
            if line.startswith("exit "):
                break
            answer = line
        raise JobError("TensorFlow failed")


class Input:
    """A workload's files, on local disk and in a bucket."""

    def __init__(self, folder: Path, bucket: Bucket) -> None:
        self.folder, self.bucket = folder, bucket
        self.is_uploaded = False

    def upload(self) -> None:
        if self.is_uploaded:
            return
        self.bucket.clear()
        files, client = _files(self.folder), self.bucket.client
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda k: client.upload_file(str(files[k]), self.bucket.name, k), files))
        # Writing all that to disk must not fall into a timing.
        os.sync()
        self.is_uploaded = True


class Trial:
    """A job with its input, and its outcome on local disk to compare with."""

    def __init__(self, job: Job, scale: int, input: Input, tf: TensorFlow, proxy: Proxy) -> None:
        self._job, self._scale, self._input, self._tf, self._proxy = job, scale, input, tf, proxy
        self._bucket, self._scratch = input.bucket, input.folder.parent
        self._outcome: dict[str, int] | None = None
        self._sizes: dict[str, int] = {}
        self.local = self.run_on_local_disk()

    @property
    def needed(self) -> int:
        """The bytes that the job reads or writes."""
        return sum(self._sizes.values()) if self._job.workload.moves_bytes else 0

    def run_on_local_disk(self) -> Sample:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            root = Path(folder, "job")
            shutil.copytree(self._input.folder, root, copy_function=os.link)
            sample, files = self._measure(str(root), None, {}), _files(root)
            self._sizes = {key: path.stat().st_size for key, path in files.items()}
            if self._outcome is None and files.keys() != _files(self._input.folder).keys():
                self._outcome = {k: _file_checksum(p) for k, p in files.items() if _is_compared(k)}
        return sample

    def run_plugin(self, plugin: str) -> Sample:
        self._input.upload()
        self._input.is_uploaded = self._outcome is None
        root, variants = f"s3://{self._bucket.name}/job", self._job.variants
        variables = self._bucket.variables(self._proxy.url)
        if "immutable" in variants:
            variables["TF_PLUGIN_S3_IMMUTABLE"] = root
        if "s3a" in variants:
            root = root.replace("s3:", "s3a:")
        with tempfile.TemporaryDirectory(dir=self._scratch) as cache:
            if "epoch2" in variants or "process2" in variants:
                variables["TF_PLUGIN_S3_DISK_CACHE_DIR"] = cache
                variables["TF_PLUGIN_S3_DISK_CACHE_CAPACITY"] = f"{self._scale}GiB"
            if "process2" in variants:
                self._measure(root, plugin, variables)
            sample = self._measure(root, plugin, variables)
        if sample.result != self.local.result:
            raise JobError("the result is wrong")
        if self._outcome is not None and self._stored_checksums() != self._outcome:
            raise JobError("the stored files are wrong")
        return sample

    def run_yardstick(self, connections: int) -> Sample:
        self._input.upload()
        self._input.is_uploaded = is_read = self._outcome is None
        downloads, uploads = (self._sizes, {}) if is_read else ({}, self._sizes)
        order = {"downloads": downloads, "uploads": uploads, "connections": connections}
        variables = {**self._bucket.variables(self._proxy.url), "AWS_ENDPOINT_URL": self._proxy.url}
        python = environments.python("obstore", ["obstore"])
        with self._proxy.watch() as traffic:
            answer = subprocess.check_output(
                [str(python), "-m", "benchmarks.cloud.yardstick", self._bucket.name],
                env=processes.environment(variables),
                input=json.dumps(order).encode(),
            )
        return Sample(**json.loads(answer), traffic=traffic)

    def _measure(self, root: str, plugin: str | None, variables: dict[str, str]) -> Sample:
        epoch = 2 if "epoch2" in self._job.variants else 1
        arguments = self._job.name, root, self._scale, plugin, epoch
        with self._proxy.watch() as traffic:
            sample = Sample(**self._tf.run(variables, "measure", *arguments))
        sample.traffic.extend(request for request in traffic if request.started >= sample.started)
        return sample

    def _stored_checksums(self) -> dict[str, int]:
        keys = filter(_is_compared, self._bucket.keys())
        replies = (
            (k, self._bucket.client.get_object(Bucket=self._bucket.name, Key=k)) for k in keys
        )
        return {key: _checksum(reply["Body"].iter_chunks(MIB)) for key, reply in replies}


def _files(folder: Path) -> dict[str, Path]:
    return {f"job/{p.relative_to(folder)}": p for p in sorted(folder.rglob("*")) if p.is_file()}


def _is_compared(key: str) -> bool:
    # The file named "checkpoint" holds its own folder's name and the time.
    return not key.endswith(("/", "/checkpoint"))


def _file_checksum(path: Path) -> int:
    with path.open("rb") as file:
        return _checksum(iter(lambda: file.read(MIB), b""))


def _checksum(pieces: Iterable[bytes]) -> int:
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return checksum
