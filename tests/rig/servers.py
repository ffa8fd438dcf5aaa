"""Storage servers: installed on first use, started on loopback, stopped on the way out."""

from __future__ import annotations

import base64
import contextlib
import http.client
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from tests.rig import CACHE, loopback, programs

# Garage takes keys only in this form.
S3_KEY_ID = "GK" + "7e57" * 6
S3_SECRET = "5ec2e7ab" * 8
# The one key in MinIO's key management service.
KMS_KEY = "key-of-the-tests"

AZURE_ACCOUNT = "tests"
AZURE_KEY = base64.b64encode(b"key of the tests").decode()
# The account that every Azure emulator has, with the key that Microsoft publishes for it.
EMULATOR_ACCOUNT = "devstoreaccount1"
EMULATOR_KEY = (
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

MINIO_VERSION = "2025.01.20.14.49.07"
SEAWEEDFS_VERSION = "4.18"
GARAGE_VERSION = "2.2.0"
# The newest release that runs on Node 20.
AZURITE_VERSION = "3.35.0"

_START_SECONDS = 120


class Server:
    """A server process that runs for the length of a `with` block, and can be restarted."""

    name: str
    # The harshest signal after which the server still has all that it acknowledged.
    survivable_signal: signal.Signals | None = None
    _health_path = "/"

    def __init__(self, folder: Path) -> None:
        self.port = loopback.reserve_port()
        self.url = f"http://{loopback.HOST}:{self.port}"
        self._data = folder / "data"
        self._data.mkdir(parents=True)
        self._log = folder / "log"

    def _command(self) -> Sequence[str | Path]:
        raise NotImplementedError

    def _variables(self) -> loopback.Variables:
        return {}

    def start(self) -> None:
        variables = {"HOME": str(self._log.parent), **self._variables()}
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command(), env=loopback.environment(variables), stdout=log, stderr=log
            )
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{self.name} did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self._process.send_signal(how)
        self._process.wait(_START_SECONDS)

    def _run(self, *command: str | Path) -> str:
        """Run one of the server's tools, and return what it printed."""
        environment = loopback.environment(self._variables())
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=_START_SECONDS
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
        return done.stdout

    def _is_ready(self) -> bool:
        connection = http.client.HTTPConnection(loopback.HOST, self.port, timeout=5)
        try:
            connection.request("GET", self._health_path)
            return connection.getresponse().status < 500
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def __enter__(self) -> Server:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._data)


class Minio(Server):
    name = "MinIO"
    survivable_signal = signal.SIGKILL
    _health_path = "/minio/health/cluster"

    def _command(self) -> Sequence[str | Path]:
        minio = programs.from_conda_forge("minio-server", MINIO_VERSION, "minio")
        return [minio, "server", "--address", f"{loopback.HOST}:{self.port}", self._data]

    def _variables(self) -> loopback.Variables:
        return {
            "MINIO_ROOT_USER": S3_KEY_ID,
            "MINIO_ROOT_PASSWORD": S3_SECRET,
            "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(bytes(32)).decode()}",
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_SCANNER_SPEED": "slowest",
        }


class SeaweedFs(Server):
    """A master, a volume server, a filer and the S3 gateway, in one process."""

    name = "SeaweedFS"
    _health_path = "/healthz"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        names = [f"{part}.port" for part in ("master", "volume", "filer")]
        names += [f"{name}.grpc" for name in (*names, "s3.port")]
        self._ports = {"s3.port": self.port, **{name: loopback.reserve_port() for name in names}}

    def _command(self) -> Sequence[str | Path]:
        weed = programs.from_conda_forge("seaweedfs", SEAWEEDFS_VERSION, "weed")
        return [
            *(weed, "server", f"-dir={self._data}", "-master.telemetry=false"),
            *(f"-ip={loopback.HOST}", f"-ip.bind={loopback.HOST}"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
            *("-s3", "-s3.port.iceberg=0"),
            # Each bucket takes volumes of its own, and a lone master need not wait for a vote.
            *("-volume.max=1000", "-master.volumeSizeLimitMB=1024", "-master.peers=none"),
        ]

    def _variables(self) -> loopback.Variables:
        return {"AWS_ACCESS_KEY_ID": S3_KEY_ID, "AWS_SECRET_ACCESS_KEY": S3_SECRET}

    def keep_empty_folders(self, bucket: str) -> None:
        """Turn off the cleaner, which also deletes a file that has taken such a folder's name."""
        filer = http.client.HTTPConnection(loopback.HOST, self._ports["filer.port"], timeout=60)
        with contextlib.closing(filer):
            headers = {"Seaweed-X-Amz-Allow-Empty-Folders": "true"}
            filer.request("PUT", f"/buckets/{bucket}?tagging", headers=headers)
            assert filer.getresponse().status < 300

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        # Beside a port it listens on a socket in /tmp, and no flag moves them all.
        for port in self._ports.values():
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink()


class Garage(Server):
    name = "Garage"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._garage = programs.from_conda_forge("garage", GARAGE_VERSION, "garage")
        peers = f"{loopback.HOST}:{loopback.reserve_port()}"
        (self._data / "garage.toml").write_text(
            f'metadata_dir = "{self._data}/meta"\ndata_dir = "{self._data}/blocks"\n'
            f'replication_factor = 1\nrpc_secret = "{"0" * 64}"\n'
            f'rpc_bind_addr = "{peers}"\nrpc_public_addr = "{peers}"\n'
            f'[s3_api]\ns3_region = "us-east-1"\napi_bind_addr = "{loopback.HOST}:{self.port}"\n'
        )

    def _command(self) -> Sequence[str | Path]:
        return [self._garage, "server"]

    def _variables(self) -> loopback.Variables:
        return {"GARAGE_CONFIG_FILE": str(self._data / "garage.toml"), "RUST_LOG": "warn"}

    def start(self) -> None:
        super().start()
        try:
            node = self._run(self._garage, "node", "id", "--quiet").partition("@")[0]
            self._run(self._garage, "layout", "assign", "--zone=here", "--capacity=10G", node)
            self._run(self._garage, "layout", "apply", "--version=1")
            self._run(self._garage, "key", "import", "--yes", S3_KEY_ID, S3_SECRET)
            self._run(self._garage, "key", "allow", "--create-bucket", S3_KEY_ID)
        except BaseException:
            self.stop()
            raise

    def add_foreign_bucket(self, name: str) -> None:
        self._run(self._garage, "bucket", "create", name)

    def set_quota(self, bucket: str, size: int) -> None:
        # The name of a bucket that was made through S3 is known only to its key.
        rows = self._run(self._garage, "bucket", "list").splitlines()
        [bucket_id] = (row.split()[0] for row in rows if bucket in row)
        self._run(self._garage, "bucket", "set-quotas", f"--max-size={size}", bucket_id)


class Azurite(Server):
    name = "Azurite"
    # Azurite saves its index every few seconds and when it is asked to stop.
    survivable_signal: signal.Signals | None = signal.SIGTERM

    def _command(self) -> Sequence[str | Path]:
        return [
            *(_azurite(), "--blobHost", loopback.HOST, "--blobPort", str(self.port)),
            *(self._storage(), "--silent", "--disableTelemetry"),
            *("--skipApiVersionCheck", "--disableProductStyleUrl"),
        ]

    def _storage(self) -> str:
        return f"--location={self._data}"

    def _variables(self) -> loopback.Variables:
        accounts = f"{AZURE_ACCOUNT}:{AZURE_KEY};{EMULATOR_ACCOUNT}:{EMULATOR_KEY}"
        return {"AZURITE_ACCOUNTS": accounts}


class InMemoryAzurite(Azurite):
    """Takes less processor time, which is what limits the tests of az://."""

    survivable_signal = None

    def _storage(self) -> str:
        return "--inMemoryPersistence"


def _azurite() -> Path:
    folder = CACHE / f"azurite-{AZURITE_VERSION}"
    program = folder / "node_modules" / ".bin" / "azurite-blob"
    npm = programs.from_debian("npm")
    with programs.one_installer():
        if not program.exists():
            install = [str(npm), "install", f"--prefix={folder}"]
            options = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
            subprocess.run([*install, *options, f"azurite@{AZURITE_VERSION}"], check=True)
    return program
