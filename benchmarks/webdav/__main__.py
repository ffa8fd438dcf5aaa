"""Times a glob over 300 directories at 20 ms a request, with one request at a time and with 16."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from plugins.webdav.tests import servers
from tests.rig import cargo, environments
from tests.rig.processes import Launcher
from tests.rig.proxy import Proxy

DIRECTORIES = 300
LATENCY = 0.02
RUNS = 3


def time_glob(launcher: Launcher, address: str, concurrency: int) -> float:
    """Return the seconds that a fresh process takes."""
    variables = {**servers.login(address), "TF_PLUGIN_DAV_CONCURRENCY": str(concurrency)}
    tf = launcher.start(variables, Path(os.devnull))
    start = time.perf_counter()
    matches = tf.glob(f"dav://{address}/*/*.rec")
    seconds = time.perf_counter() - start
    tf.kill()
    if len(matches) != DIRECTORIES:
        raise RuntimeError(f"the glob found {len(matches)} files")
    return seconds


def main() -> None:
    """Print the median times on each server."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debug", action="store_true", help="time the debug build")
    library = cargo.library("tf-plugin-webdav", release=not parser.parse_args().debug)
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with Launcher(python, os.fspath(library)) as launcher:
        for kind in (servers.WsgiDav, servers.Rclone):
            with tempfile.TemporaryDirectory() as scratch, kind(Path(scratch)) as server:
                assert isinstance(server, servers.DavServer)
                servers.plant_shards(server.folder, DIRECTORIES)
                with Proxy(server.port, latency=LATENCY) as proxy:
                    runs = [
                        [time_glob(launcher, proxy.address, width) for width in (1, 16)]
                        for _ in range(RUNS)
                    ]
            serial, parallel = (statistics.median(times) for times in zip(*runs))
            print(f"{kind.name}: {serial:.2f} s serial, {parallel:.2f} s parallel")


if __name__ == "__main__":
    main()
