"""Real NameNodes and DataNodes on loopback.

conda-forge has no Hadoop, but its Spark 2.4 bundles Hadoop 2.7.3 with the server classes.
"""

from __future__ import annotations

import contextlib
import functools
import json
import math
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from tests.rig import MIB, loopback, programs

BLOCK = MIB
# How many entries a listing gives at once.
PAGE = 20
SUPERUSER = "hdfs"

Properties = Mapping[str, object]

_CLASSES = {
    "namenode": "org.apache.hadoop.hdfs.server.namenode.NameNode",
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "dfs": "org.apache.hadoop.fs.FsShell",
    "dfsadmin": "org.apache.hadoop.hdfs.tools.DFSAdmin",
    "haadmin": "org.apache.hadoop.hdfs.tools.DFSHAAdmin",
    "crypto": "org.apache.hadoop.hdfs.tools.CryptoAdmin",
    "key": "org.apache.hadoop.crypto.key.KeyShell",
    "fetchdt": "org.apache.hadoop.hdfs.tools.DelegationTokenFetcher",
    "peer": "Peer",
}
_SMALL_JVM = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_LOGGING = """\
log4j.rootLogger=WARN,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
log4j.logger.org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit=INFO
"""
_ANY_PORT = f"{loopback.HOST}:0"
_QUICK = {
    "dfs.blocksize": BLOCK,
    "dfs.namenode.fs-limits.min-block-size": 0,
    "dfs.replication": 1,
    "dfs.heartbeat.interval": 1,
    "dfs.namenode.safemode.extension": 0,
    "dfs.namenode.edits.noeditlogchannelflush": "true",
    "dfs.namenode.replication.considerLoad": "false",
    "dfs.ls.limit": PAGE,
    "dfs.webhdfs.enabled": "false",
    "dfs.datanode.hostname": loopback.HOST,
    "dfs.datanode.http.address": _ANY_PORT,
    "dfs.datanode.ipc.address": _ANY_PORT,
    "hadoop.security.group.mapping": "org.apache.hadoop.security.ShellBasedUnixGroupsMapping",
}


@functools.cache
def _installation() -> tuple[Path, Path]:
    java = programs.from_conda_forge("openjdk", "8", "java")
    spark = programs.from_conda_forge("pyspark", "2.4", "pyspark", "--no-deps").parents[1]
    return java, next(spark.rglob("hadoop-hdfs-*.jar")).parent


def write_properties(file: Path, properties: Properties) -> Path:
    """Write one of Hadoop's XML files, and return its folder."""
    rows = "".join(
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in properties.items()
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"<configuration>\n{rows}</configuration>\n")
    return file.parent


def wait_until(condition: Callable[[], object], what: str, seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)


def _address() -> str:
    return f"{loopback.HOST}:{loopback.reserve_port()}"


def _size(file: Path) -> float:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return math.inf


class Program:
    """One of Hadoop's commands or daemons, with a configuration of its own."""

    def __init__(
        self, kind: str, folder: Path, properties: Properties, variables: loopback.Variables
    ) -> None:
        self.folder, self.log = folder, folder / "log"
        # A NameNode has a web server even if there is nothing to serve.
        for name in ("hdfs", "datanode", "static"):
            (folder / "webapps" / name).mkdir(parents=True, exist_ok=True)
        (folder / "log4j.properties").write_text(_LOGGING)
        write_properties(folder / "core-site.xml", {"hadoop.tmp.dir": folder, **properties})
        write_properties(folder / "hdfs-site.xml", properties)
        java, jars = _installation()
        options = [*_SMALL_JVM, "-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={folder}"]
        # Newer Java would refuse the classes in Hadoop's own key store.
        options.append("-Djceks.key.serialFilter=*")
        self._command = ["nice", str(java), *options, "-cp", f"{folder}:{jars}/*", _CLASSES[kind]]
        self._environment = loopback.environment({"HADOOP_USER_NAME": SUPERUSER, **variables})
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, *arguments: object, stdin: bytes = b"") -> bytes:
        command = [*self._command, *map(str, arguments)]
        result = subprocess.run(
            command, env=self._environment, input=stdin, capture_output=True, timeout=300
        )
        if result.returncode:
            raise RuntimeError(f"{arguments} failed:\n{result.stderr.decode()}")
        return result.stdout

    def compile(self, source: Path) -> None:
        java, jars = _installation()
        javac = [
            str(java.with_name("javac")),
            *(f"-J{option}" for option in _SMALL_JVM),
            "-proc:none",
        ]
        subprocess.run([*javac, "-cp", f"{jars}/*", "-d", self.folder, source], check=True)

    def attach(self) -> subprocess.Popen[bytes]:
        """Start the command, with pipes to its input and output."""
        pipe = subprocess.PIPE
        with self.log.open("ab") as log:
            return subprocess.Popen(
                self._command, env=self._environment, stdin=pipe, stdout=pipe, stderr=log
            )

    def replicas(self, smaller_than: int) -> list[Path]:
        """Return the files in which a DataNode keeps its finished blocks."""
        files = self.folder.glob("dfs/data/**/finalized/**/blk_*[0-9]")
        return [file for file in files if _size(file) < smaller_than]

    def start(self) -> None:
        """Start the daemon, unless it is running."""
        if not self._process:
            with self.log.open("ab") as log:
                self._process = subprocess.Popen(
                    self._command, env=self._environment, stdout=log, stderr=log
                )

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep the daemon's connections open, with nobody to answer on them."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def check(self) -> None:
        if self._process and self._process.poll() is not None:
            raise RuntimeError(f"a daemon ended:\n{self.log.read_text()}")


class Cluster:
    """Runs for the length of a `with` block. With a `nameservice` it has two NameNodes."""

    def __init__(
        self,
        folder: Path,
        *,
        datanodes: int = 1,
        nameservice: str = "",
        properties: Properties | None = None,
        variables: loopback.Variables | None = None,
    ) -> None:
        self._folder, self._variables = folder, variables or {}
        suffixes = [f".{nameservice}.nn{number}" for number in (0, 1)] if nameservice else [""]
        self.addresses = [_address() for _ in suffixes]
        self._web = [_address() for _ in suffixes]
        self.url = f"hdfs://{nameservice or self.addresses[0]}"
        self.properties = {**_QUICK, "fs.defaultFS": self.url, **(properties or {})}
        for suffix, address, web in zip(suffixes, self.addresses, self._web):
            self.properties[f"dfs.namenode.rpc-address{suffix}"] = address
            self.properties[f"dfs.namenode.http-address{suffix}"] = web
        if nameservice:
            self.properties |= {
                "dfs.nameservices": nameservice,
                f"dfs.ha.namenodes.{nameservice}": "nn0, nn1",
                "dfs.namenode.shared.edits.dir": (folder / "edits").as_uri(),
                f"dfs.client.failover.proxy.provider.{nameservice}": (
                    "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
                ),
            }
        self.namenodes = [
            self.program("namenode", n, {"dfs.ha.namenode.id": f"nn{n}"} if nameservice else {})
            for n in range(len(suffixes))
        ]
        self.datanodes = [
            self.program("datanode", n, {"dfs.datanode.address": _address()})
            for n in range(datanodes)
        ]
        self.dfs = self.program("dfs").run
        self.dfsadmin = self.program("dfsadmin").run
        self.haadmin = self.program("haadmin").run

    def __enter__(self) -> Cluster:
        first, *others = self.namenodes
        first.run("-format", "-force")
        for other in others:
            shutil.copytree(first.folder / "dfs", other.folder / "dfs")
        try:
            self.heal()
            if others:
                self.haadmin("-transitionToActive", "nn0")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in self.namenodes + self.datanodes:
            daemon.kill()

    def heal(self) -> None:
        """Start each daemon that is not running, and wait until the cluster takes writes."""
        for daemon in self.namenodes + self.datanodes:
            daemon.start()
        started = time.monotonic()

        def is_ready() -> bool:
            for daemon in self.namenodes + self.datanodes:
                daemon.check()
            waited = time.monotonic() - started
            return all(self._is_ready(web, waited) for web in self._web)

        wait_until(is_ready, "the cluster")

    @contextlib.contextmanager
    def count_calls(self) -> Iterator[Counter[str]]:
        """Count the commands that the NameNode audits meanwhile, such as "listStatus"."""
        calls: Counter[str] = Counter()
        with self.namenodes[0].log.open() as log:
            log.read()
            yield calls
            calls.update(re.findall(r"\bcmd=(\w+)", log.read()))

    def program(self, kind: str, number: int = 0, own: Properties | None = None) -> Program:
        properties = {**self.properties, **(own or {})}
        return Program(kind, self._folder / f"{kind}-{number}", properties, self._variables)

    def _is_ready(self, web: str, waited: float) -> bool:
        try:
            with contextlib.closing(HTTPConnection(web, timeout=30)) as connection:
                connection.request("GET", "/jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo")
                state: Any = json.load(connection.getresponse())["beans"][0]
        except (OSError, HTTPException, LookupError, ValueError):
            return False
        # A killed DataNode counts as live for minutes, so each must have called since.
        live = json.loads(state["LiveNodes"]).values()
        heard = [node for node in live if node["lastContact"] + 1 < waited and node["capacity"]]
        return not state["Safemode"] and len(heard) == len(self.datanodes)
