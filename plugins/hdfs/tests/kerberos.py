"""A Kerberos realm on loopback, with one service and one user."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from plugins.hdfs.tests.cluster import SUPERUSER, wait_until
from tests.rig import loopback, programs

REALM = "EXAMPLE.TEST"
SERVICE = f"{SUPERUSER}/localhost@{REALM}"

_SETTINGS = """\
[libdefaults]
  default_realm = {realm}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
  permitted_enctypes = aes128-cts-hmac-sha1-96
[realms]
  {realm} = {{
    kdc = {address}
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
    supported_enctypes = aes128-cts-hmac-sha1-96:normal
  }}
"""


def properties(folder: Path) -> dict[str, object]:
    """Return what makes a cluster demand tickets from the realm in `folder`, and encrypt."""
    daemons = ("dfs.namenode", "dfs.datanode")
    return {
        "hadoop.security.authentication": "kerberos",
        "hadoop.rpc.protection": "privacy",
        "dfs.data.transfer.protection": "privacy",
        "dfs.block.access.token.enable": "true",
        "ignore.secure.ports.for.testing": "true",
        "dfs.web.authentication.kerberos.principal": SERVICE,
        **{f"{daemon}.kerberos.principal": SERVICE for daemon in daemons},
        **{f"{daemon}.keytab.file": folder / "keytab" for daemon in daemons},
    }


@contextlib.contextmanager
def realm(folder: Path) -> Iterator[dict[str, str]]:
    """Run the realm, and yield the variables of a superuser who has a ticket."""
    prefix = programs.from_conda_forge("krb5", "1.21", "kinit").parents[1]
    address, settings = f"{loopback.HOST}:{loopback.reserve_port()}", folder / "krb5.conf"
    settings.write_text(_SETTINGS.format(realm=REALM, address=address, folder=folder))
    variables = {
        "KRB5_CONFIG": str(settings),
        "KRB5_KDC_PROFILE": str(settings),
        "KRB5CCNAME": f"FILE:{folder}/tickets",
        "KRB5RCACHEDIR": str(folder),
        "JAVA_TOOL_OPTIONS": f"-Djava.security.krb5.conf={settings}",
    }
    environment = loopback.environment(variables)

    def run(program: str, *arguments: str, check: bool = True) -> bool:
        command = [str(prefix / program), *arguments]
        return subprocess.run(command, env=environment, check=check).returncode == 0

    run("sbin/kdb5_util", "create", "-s", "-P", "only-for-this-test")
    for principal in (SERVICE, SUPERUSER):
        run("sbin/kadmin.local", "addprinc", "-randkey", principal)
        run("sbin/kadmin.local", "ktadd", "-k", f"{folder}/keytab", principal)
    with subprocess.Popen([prefix / "sbin/krb5kdc", "-n"], env=environment) as server:
        try:
            log_in = ("-k", "-t", f"{folder}/keytab", SUPERUSER)
            wait_until(lambda: run("bin/kinit", *log_in, check=False), "the KDC", seconds=60)
            yield variables
        finally:
            server.kill()
