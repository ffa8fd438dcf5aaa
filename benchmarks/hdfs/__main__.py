"""Times the plugin in TensorFlow against hdfs-native alone, and measures its memory."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from plugins.hdfs.tests.cluster import SUPERUSER, Cluster
from tests.rig import MIB, REPOSITORY, cargo, environments, loopback

PACKAGE = "tf-plugin-hdfs"


def main() -> None:
    build = [
        "cargo",
        "build",
        "--quiet",
        "--release",
        f"--package={PACKAGE}",
        "--lib",
        "--examples",
    ]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    library = cargo.library(PACKAGE)
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder), properties={"dfs.blocksize": 128 * MIB}) as cluster,
    ):
        program = Path(__file__).with_name("workloads.py")
        command = [python, program, library, library.parent / "examples/alone"]
        environment = loopback.environment({"HADOOP_USER_NAME": SUPERUSER})
        output = subprocess.check_output([*command, cluster.url], env=environment)
    for name, samples in json.loads(output).items():
        spread = f"{min(samples):.3f} to {max(samples):.3f}"
        print(f"{name:28}{statistics.median(samples):8.3f}  ({spread})")


if __name__ == "__main__":
    main()
