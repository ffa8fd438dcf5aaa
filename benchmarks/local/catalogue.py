"""The jobs. It is free of TensorFlow, so that the driver can read it."""

from __future__ import annotations

from dataclasses import dataclass, field

MIB = 1 << 20
FILES = 10_000
DIRECTORIES = 50
BYTES = 256 * MIB


@dataclass(frozen=True)
class Job:
    title: str
    has_peer: bool = True
    # On the backend with 20 ms a call, where the peer is that backend without layers.
    is_remote: bool = False
    variables: dict[str, str] = field(default_factory=dict)


JOBS = {
    "glob": Job("Glob `*/*.rec`, 10,000 files in 50 directories"),
    "write": Job("`TFRecordWriter`, 256 MiB in 1 KB records"),
    "rmtree": Job("`rmtree`, 10,000 files in 50 directories"),
    "read": Job("`TFRecordDataset`, 256 MiB in 1 KB records"),
    "cold-read": Job("`TFRecordDataset` from disk, 256 MiB in 64 KB records"),
    "load": Job("`Dataset.load`, 50,000 elements of 1 KB"),
    "buffered-load": Job(
        "`Dataset.load` with a read buffer of 64 KiB",
        variables={"TF_PLUGIN_POSIX_READ_BUFFER_SIZE": "64KiB"},
    ),
    "copy": Job("Copy, 256 MiB"),
    "save": Job("Checkpoint save, 256 MiB in 64 variables"),
    "restore": Job("Checkpoint restore, 256 MiB in 64 variables"),
    "slow-read": Job("Sequential 256 KiB reads of 256 MiB", is_remote=True),
    "slow-load": Job("`Dataset.load`, 1,000 elements", is_remote=True),
    "stars": Job("Glob with 12 stars that nearly matches 1,000 names", has_peer=False),
    "deep-glob": Job("Glob through 150 levels", has_peer=False),
    "deep-rmtree": Job("`rmtree`, 2,000 levels", has_peer=False),
}
