"""Ceph's S3 gateway, on one monitor and one storage daemon that keeps all in memory."""

from __future__ import annotations

import subprocess
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tests.rig import loopback, programs, servers
from tests.rig.stores import aws_client

_SETTINGS = """\
[global]
fsid = {cluster}
mon host = {monitor}
public addr = {host}
cluster addr = {host}
auth cluster required = none
auth service required = none
auth client required = none
ms mon client mode = crc
run dir = {data}
crash dir = {data}
mon data = {data}/mon
osd data = {data}/osd
rgw data = {data}
log file = {log}
mon cluster log to file = false
mon data avail crit = 0
osd objectstore = memstore
memstore device bytes = 8589934592
osd crush chooseleaf type = 0
osd pool default size = 1
osd pool default pg num = 1
osd pool default pgp num = 1
rgw frontends = beast endpoint={host}:{port}
rgw thread pool size = 32
"""


class Ceph(servers.Server):
    name = "Ceph RGW"

    def _command(self) -> Sequence[str | Path]:
        return ["radosgw", "-f"]

    def _variables(self) -> loopback.Variables:
        return {"CEPH_CONF": str(self._data / "ceph.conf")}

    def __enter__(self) -> Ceph:
        with programs.one_installer():
            for package in ("ceph-mon", "ceph-osd", "radosgw"):
                programs.from_debian(package)
        cluster, monitor = str(uuid.uuid4()), f"[v2:{loopback.HOST}:{loopback.reserve_port()}]"
        places = {"host": loopback.HOST, "port": self.port, "data": self._data, "log": self._log}
        settings = _SETTINGS.format(cluster=cluster, monitor=monitor, **places)
        (self._data / "ceph.conf").write_text(settings)
        (self._data / "osd").mkdir()
        members = self._data / "members"
        with ExitStack() as daemons:
            self._run("monmaptool", "--create", "--fsid", cluster, "--addv", "a", monitor, members)
            self._run("ceph-mon", "--id=a", "--mkfs", "--monmap", members)
            self._keep_running(daemons, "ceph-mon", "--id=a", "-f")
            self._run("ceph", "osd", "create")
            self._run("ceph-osd", "--id=0", "--mkfs")
            self._keep_running(daemons, "ceph-osd", "--id=0", "-f")
            keys = [f"--access-key={servers.S3_KEY_ID}", f"--secret={servers.S3_SECRET}"]
            self._run("radosgw-admin", "user", "create", "--uid=t", "--display-name=t", *keys)
            self.start()
            self._daemons = daemons.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._daemons.close()
        super().__exit__()

    def add_foreign_bucket(self, name: str) -> None:
        """Make a bucket in which the tests' key may do nothing."""
        aws_client("s3", self.url).create_bucket(Bucket=name)
        self._run("radosgw-admin", "user", "create", f"--uid={name}", f"--display-name={name}")
        self._run("radosgw-admin", "bucket", "link", f"--uid={name}", f"--bucket={name}")

    def set_quota(self, bucket: str, size: int) -> None:
        quota = ["--quota-scope=bucket", f"--bucket={bucket}", f"--max-size={size}"]
        for step in ("set", "enable"):
            self._run("radosgw-admin", "quota", step, *quota)

    def _keep_running(self, daemons: ExitStack, *command: str) -> None:
        environment = loopback.environment(self._variables())
        with self._log.open("ab") as log:
            daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        daemons.callback(daemon.wait)
        daemons.callback(daemon.kill)
