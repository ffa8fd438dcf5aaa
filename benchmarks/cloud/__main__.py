"""Times the cloud plugin on s3:// beside obstore, local disk and tensorflow-io.

Every timing is a fresh process, and includes the plugin's first use. The sides take turns.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.cloud import report
from benchmarks.cloud.catalogue import USUAL, VARIANTS, WORKLOADS, Job
from benchmarks.cloud.sides import LOCAL, YARDSTICK, Input, JobError, Sample, TensorFlow, Trial
from benchmarks.tables import print_table
from tests.rig import cargo, environments, processes, servers
from tests.rig.proxy import Proxy
from tests.rig.stores import Bucket

PEER = "tensorflow-io"
SIDES = ("plugin", "obstore", "local", PEER)
# A side that has taken this long gets no further round: its time is all waiting, and steady.
PATIENCE = 12


def parse_arguments() -> argparse.Namespace:
    epilog = f"""A job is one of: {", ".join(WORKLOADS)}. It may have variants after it, as in
        shards+immutable+epoch2: {", ".join(VARIANTS)}. The last two turn the disk cache on.
        The default jobs are {USUAL}"""
    prog = "benchmarks/run cloud"
    parser = argparse.ArgumentParser(prog=prog, description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB")
    add("--job", action="append", default=[], help="the same as naming a job")
    add("--rounds", type=int, default=3, help="timings a side (default: 3)")
    add("--sides", default=",".join(SIDES[:3]), help=f"default: %(default)s. Also {PEER}")
    add("--library", action="append", metavar="[NAME=]PATH", help="time this build. Repeatable")
    add("--set", action="append", default=[], metavar="VARIABLE=VALUE", help="for the plugins")
    add("--scale", type=int, default=1, help="multiply the size of every job")
    add("--latency", type=float, default=20, metavar="MS", help="for a request (default: 20)")
    add("--rate", type=float, default=90, metavar="MB/S", help="of a connection (default: 90)")
    add("--connections", type=int, default=16, help="obstore's (default: 16)")
    add("--release", choices=environments.RELEASES, default="2.22", help=f"2.16 with {PEER}")
    add("--timeline", action="store_true", help="print the requests of each side's last timing")
    add("--chart", type=Path, metavar="SVG", help="draw the times in this file")
    arguments = parser.parse_args()
    try:
        arguments.jobs = list(map(Job.parse, arguments.jobs + arguments.job or USUAL.split()))
    except ValueError as error:
        parser.error(str(error))
    arguments.sides = arguments.sides.replace(",", " ").split()
    if not arguments.sides or set(arguments.sides) - set(SIDES):
        parser.error(f"--sides takes some of {','.join(SIDES)}")
    if min(arguments.rounds, arguments.scale, arguments.connections) < 1 or arguments.latency < 0:
        parser.error("counts must be at least 1, and --latency at least 0")
    if not all("=" in setting for setting in arguments.set):
        parser.error("--set takes VARIABLE=VALUE")
    return arguments


def find_plugins(arguments: argparse.Namespace) -> dict[str, str]:
    """Return what TensorFlow is to load, by the name of its side."""
    plugins = {}
    if "plugin" in arguments.sides:
        libraries = arguments.library or [str(cargo.library("tf-plugin-cloud"))]
        for library in libraries:
            name, _, path = library.rpartition("=")
            if not Path(path).is_file():
                sys.exit(f"there is no library at {path}")
            plugins[name or (path if libraries[1:] else "plugin")] = str(Path(path).resolve())
    return plugins | ({PEER: processes.PEER} if PEER in arguments.sides else {})


def take_turns(sides: dict[str, Callable[[], Sample]], rounds: int) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {side: [] for side in sides}
    failed = set()
    for _, (side, run) in itertools.product(range(rounds), sides.items()):
        if side in failed or sum(sample.seconds for sample in samples[side]) > PATIENCE:
            continue
        try:
            samples[side].append(sample := run())
            print(f"  {side}: {sample.seconds:.3f} s {dict(sample.traffic.kinds)}", file=sys.stderr)
        except JobError as error:
            print(f"  {side}: {error}", file=sys.stderr)
            failed.add(side)
    return samples | {side: [] for side in failed}


def measure(
    trial: Trial, job: Job, plugins: dict[str, str], arguments: argparse.Namespace
) -> report.Result:
    sides: dict[str, Callable[[], Sample]] = {
        name: functools.partial(trial.run_plugin, plugin) for name, plugin in plugins.items()
    }
    if "obstore" in arguments.sides and job.workload.moves_bytes:
        sides[YARDSTICK] = functools.partial(trial.run_yardstick, arguments.connections)
    if "local" in arguments.sides:
        first = [trial.local]
        sides[LOCAL] = lambda: first.pop() if first else trial.run_on_local_disk()
    return report.Result(job, trial.needed, take_turns(sides, arguments.rounds))


def run_jobs(arguments: argparse.Namespace) -> Iterator[report.Result]:
    plugins, timeline, scale = find_plugins(arguments), report.Timeline(), arguments.scale
    has_peer = PEER in plugins
    python = processes.peer_python() if has_peer else environments.tensorflow(arguments.release)
    with contextlib.ExitStack() as stack:
        tf = TensorFlow(python, dict(setting.split("=", 1) for setting in arguments.set))
        stack.enter_context(tf.process)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(servers.Minio(scratch / "server"))
        latency, rate = arguments.latency / 1000, arguments.rate * 1e6
        proxy = stack.enter_context(Proxy(server.port, latency=latency, rate=rate))
        proxy.usual = timeline.pass_through
        release = environments.RELEASES["2.16" if has_peer else arguments.release]
        network = f"{arguments.latency:g} ms a request, {arguments.rate:g} MB/s a connection"
        print(f"TensorFlow {release}, {server.name}, {network}, {scale} times the stated sizes")
        for name, jobs in itertools.groupby(arguments.jobs, lambda job: job.workload.input):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                tf.run({}, "make_input", name, folder, scale)
                input = Input(Path(folder), Bucket(server))
                for job in jobs:
                    print(job.title, file=sys.stderr)
                    result = measure(Trial(job, scale, input, tf, proxy), job, plugins, arguments)
                    for side, samples in result.samples.items():
                        if arguments.timeline and samples and samples[-1].traffic:
                            print(f"\n{job.title}: {side}", *timeline.lines(samples[-1]), sep="\n")
                    yield result
                input.bucket.clear()


def main() -> int:
    arguments = parse_arguments()
    results = list(run_jobs(arguments))
    print_table(report.COLUMNS, (row for result in results for row in result.rows()))
    has_failed = not all(samples for result in results for samples in result.samples.values())
    if arguments.chart and not has_failed:
        arguments.chart.write_text(report.draw(results))
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
