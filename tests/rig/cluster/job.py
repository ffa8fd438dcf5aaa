"""Two MultiWorkerMirroredStrategy workers share their input and checkpoints through a store."""

from __future__ import annotations

import contextlib
import json
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from tests.rig import loopback, processes

PROGRAMS = Path(__file__).parent
SHARDS, STEPS, BATCH = 4, 6, 4
NUMBERS = range(1, 2 * STEPS * BATCH + 1)


def wait_for(worker: subprocess.Popen[str], word: str) -> int:
    """Return the number that the worker prints after `word`."""
    watchdog = threading.Timer(processes.HANG_SECONDS, worker.kill)
    watchdog.start()
    output = []
    try:
        for line in worker.stdout or ():
            if line.startswith(word):
                return int(line.split()[-1])
            output.append(line)
    finally:
        watchdog.cancel()
    raise AssertionError(f"a worker ended before {word!r}:\n{''.join(output)}")


def train_kill_and_resume(
    tf: processes.Process,
    launcher: processes.Launcher,
    root: str,
    variables: loopback.Variables,
    folder: Path,
) -> None:
    """Check that a job which is killed after step 3 resumes there. It ends with step 6."""
    tf.makedirs(f"{root}/shards")
    for shard in range(SHARDS):
        tf.write_records(f"{root}/shards/{shard}.rec", [b"%d" % n for n in NUMBERS[shard::SHARDS]])
    shim = folder / "bind_loopback.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, PROGRAMS / "bind_loopback.c"], check=True)

    def start_cluster(pauses: tuple[int, int]) -> Iterator[subprocess.Popen[str]]:
        cluster = {"worker": [f"{loopback.HOST}:{loopback.reserve_port()}" for _ in pauses]}
        for index, pause in enumerate(pauses):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            arguments = map(str, (launcher.plugin, root, index, STEPS, pause))
            worker = subprocess.Popen(
                [launcher.python, PROGRAMS / "train.py", *arguments],
                env=loopback.environment(
                    {**variables, "TF_CONFIG": config, "LD_PRELOAD": f"{shim}"}
                ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
            yield worker

    with contextlib.ExitStack() as stack:
        chief, second = start_cluster(pauses=(0, 3))
        assert [wait_for(worker, "resumed") for worker in (chief, second)] == [0, 0]
        for worker in (chief, second):
            wait_for(worker, "saved 3")
        second.kill()
        # The chief cannot go on alone, so a scheduler restarts the whole job.
        chief.kill()

        workers = list(start_cluster(pauses=(0, 0)))
        assert [wait_for(worker, "resumed") for worker in workers] == [3, 3]
        assert [wait_for(worker, "total") for worker in workers] == [sum(NUMBERS)] * 2
