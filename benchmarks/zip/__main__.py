"""Times the members of an archive beside the same files loose, on S3 at 20 ms and on local disk."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from plugins.zip.tests.packing import inside, pack, small_files
from tests.rig import MIB, cargo, environments, processes, servers
from tests.rig.checks import noise
from tests.rig.proxy import Proxy
from tests.rig.stores import Bucket

LATENCY = 0.02
METHODS = {"stored": zipfile.ZIP_STORED, "deflated": zipfile.ZIP_DEFLATED}


def contents(count: int, mebibytes: int) -> dict[str, bytes]:
    """Return the loose files, and an archive of them for each method."""
    files = small_files(count)
    # Hexadecimal digits, which deflate to about half.
    files.update({f"{size}MiB": noise(MIB // 2).hex().encode() * size for size in sizes(mebibytes)})
    return {**files, **{f"{name}.zip": pack(files, method) for name, method in METHODS.items()}}


def sizes(mebibytes: int) -> tuple[int, int]:
    """Two sizes show whether memory grows with a member."""
    return mebibytes // 4, mebibytes


def jobs(count: int, mebibytes: int) -> Iterator[tuple[str, str, str, int]]:
    """Yield each job's title, its name in `workloads`, its path and the bytes that it must read."""
    for order in ("in order", "shuffled"):
        yield f"{count} files of 8 KB, {order}", order, "images/*", count * 8000
    for size in sizes(mebibytes):
        yield f"One file of {size} MiB", "stream", f"{size}MiB", size * MIB


def main() -> None:
    """Print a table of medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debug", action="store_true", help="time the debug builds")
    parser.add_argument("--files", type=int, default=500, help="how many small files")
    parser.add_argument("--mebibytes", type=int, default=256, help="the size of the largest file")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    packages = ("tf-plugin-zip", "tf-plugin-cloud")
    libraries = [cargo.library(package, release=not arguments.debug) for package in packages]
    python = environments.tensorflow(environments.chosen_releases()[-1])

    with tempfile.TemporaryDirectory() as scratch, servers.Minio(Path(scratch)) as server:
        assert isinstance(server, servers.Server)
        bucket, local = Bucket(server), Path(scratch) / "local"
        files = contents(arguments.files, arguments.mebibytes)
        bucket.put_all(files)
        (local / "images").mkdir(parents=True)
        for name, data in files.items():
            (local / name).write_bytes(data)

        def measure(job: str, uri: str, expected: int) -> tuple[float, int, float]:
            with Proxy(bucket.port, latency=LATENCY) as proxy:
                command = [str(python), "-m", "benchmarks.zip.workloads", job, uri]
                command += map(str, libraries)
                environment = processes.environment(bucket.variables(proxy.url))
                size, seconds, peak = json.loads(subprocess.check_output(command, env=environment))
            if size != expected:
                raise RuntimeError(f"{uri} gave {size} bytes, and has {expected}")
            return seconds, len(proxy.requests), peak / MIB

        print("| Job | Where | Form | Time | Requests | Peak MiB |\n|---|---|---|---|---|---|")
        for title, job, path, expected in jobs(arguments.files, arguments.mebibytes):
            for where, root in {"S3": bucket.root(""), "Local": f"file://{local}"}.items():
                forms = {"loose": root, **{name: inside(f"{root}/{name}.zip") for name in METHODS}}
                for form, folder in forms.items():
                    runs = [
                        measure(job, f"{folder}/{path}", expected) for _ in range(arguments.runs)
                    ]
                    seconds, requests, peak = map(statistics.median, zip(*runs))
                    figures = f"{seconds:.2f} s | {requests:.0f} | {peak:.0f}"
                    print(f"| {title} | {where} | {form} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
