"""Runs a command with a fresh bucket and container, for trying the plugin by hand.

The command gets the plugin's settings, and the two roots in S3_ROOT and AZ_ROOT.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rig import loopback, servers
from tests.rig.proxy import Proxy
from tests.rig.stores import Bucket, Container, ObjectStore


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m plugins.cloud.tests.rig", description=__doc__)
    parser.add_argument("--scheme", choices=["s3", "az"], help="start only this server")
    parser.add_argument("--latency", type=float, default=0, help="seconds added to a request")
    parser.add_argument("--trace", action="store_true", help="print every request at the end")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stores: list[ObjectStore] = []
        if arguments.scheme != "az":
            stores.append(Bucket(stack.enter_context(servers.Minio(folder / "s3"))))
        if arguments.scheme != "s3":
            stores.append(Container(stack.enter_context(servers.Azurite(folder / "az"))))
        variables = {}
        proxies = [stack.enter_context(Proxy(s.port, latency=arguments.latency)) for s in stores]
        for store, proxy in zip(stores, proxies):
            variables[f"{store.scheme.upper()}_ROOT"] = store.root(proxy.url)
            variables.update(store.variables(proxy.url))
        status = subprocess.call(arguments.command, env=loopback.environment(variables))
        if arguments.trace:
            print(*(r for proxy in proxies for r in proxy.requests), sep="\n", file=sys.stderr)
        return status


if __name__ == "__main__":
    sys.exit(main())
