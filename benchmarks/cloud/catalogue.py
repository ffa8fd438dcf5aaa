"""The jobs. It is free of TensorFlow, so that the driver can read it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    title: str
    # Workloads that name the same input share one upload of it.
    input: str = "nothing"
    # False for a workload that only handles names.
    moves_bytes: bool = True


WORKLOADS = {
    "records": Workload("`TFRecordDataset`, one file of 256 MiB", "records"),
    "records-autotuned": Workload("`TFRecordDataset`, 256 MiB, autotuning on", "records"),
    "shards": Workload("`TFRecordDataset`, 64 shards of 8 MiB", "shards"),
    "shards-parallel": Workload("`TFRecordDataset`, 64 shards, 16 at a time", "shards"),
    "readers": Workload("1 MiB at a time from 64 open shards", "shards"),
    "images": Workload("`read_file`, 500 files of 16 KiB", "images"),
    "shuffled": Workload("`read_file`, 500 files of 16 KiB, shuffled", "images"),
    "images-parallel": Workload("`read_file`, 500 files of 16 KiB, 16 calls at a time", "images"),
    "images-pool": Workload("`read_file`, 500 files of 16 KiB, 16 calls and threads", "images"),
    "walk": Workload("`gfile.walk`, 1,000 files in 10 directories", "classes", moves_bytes=False),
    "glob": Workload("Glob `*/*.rec`, 2,000 keys in 50 directories", "days", moves_bytes=False),
    "rmtree": Workload("`rmtree`, 300 keys", "runs", moves_bytes=False),
    "dataset": Workload("`Dataset.load`, 200 integers", "dataset"),
    "restore": Workload("Checkpoint restore, 128 MiB in 200 variables", "checkpoint"),
    "save": Workload("Checkpoint save, 128 MiB in 200 variables"),
    "save-async": Workload("Checkpoint save, asynchronous, until the call returns"),
    "read": Workload("`GFile` read, 256 MiB", "records"),
    "write": Workload("`GFile` write, 256 MiB"),
}

VARIANTS = {
    "s3a": "as `s3a://`",
    "immutable": "immutable",
    "epoch2": "disk cache, second epoch",
    "process2": "disk cache, second process",
}

USUAL = """
    records shards shards+immutable shards-parallel shards+process2 shards+immutable+epoch2 readers
    images images-parallel images-pool images+immutable images+immutable+epoch2
    walk restore save save-async write
"""


@dataclass(frozen=True)
class Job:
    """A workload and its variants, written as in `shards+immutable+epoch2`."""

    name: str
    variants: tuple[str, ...]

    @staticmethod
    def parse(text: str) -> Job:
        name, *variants = text.split("+")
        if name not in WORKLOADS:
            raise ValueError(f"no job is called {name}: choose from {', '.join(WORKLOADS)}")
        if unknown := [variant for variant in variants if variant not in VARIANTS]:
            raise ValueError(f"{unknown[0]} is not one of the variants {', '.join(VARIANTS)}")
        return Job(name, tuple(variants))

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    @property
    def title(self) -> str:
        return ", ".join([self.workload.title, *(VARIANTS[name] for name in self.variants)])
