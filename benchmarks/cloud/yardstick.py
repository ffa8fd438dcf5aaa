"""obstore moves a job's bytes over several connections in ranges of 8 MiB, with no TensorFlow."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import time
from typing import Any

from obstore.store import S3Store

RANGE = 8 << 20


async def download(store: Any, sizes: dict[str, int], connections: int) -> None:
    ranges = ((key, first) for key, size in sizes.items() for first in range(0, size, RANGE))

    async def connection() -> None:
        for key, first in ranges:
            length = min(RANGE, sizes[key] - first)
            if len(await store.get_range_async(key, start=first, length=length)) != length:
                raise RuntimeError(f"{key} came short")

    await asyncio.gather(*(connection() for _ in range(connections)))


async def upload(store: Any, objects: dict[str, bytes], connections: int) -> None:
    settings = {"chunk_size": RANGE, "max_concurrency": connections}
    await asyncio.gather(*(store.put_async(*item, **settings) for item in objects.items()))


async def main(
    bucket: str, downloads: dict[str, int], uploads: dict[str, int], connections: int
) -> None:
    objects = {key: b"x" * size for key, size in uploads.items()}
    started, cpu = time.monotonic(), time.process_time()
    store = S3Store(bucket, client_options={"allow_http": True})
    await download(store, downloads, connections)
    await upload(store, objects, connections)
    seconds, cpu_seconds = time.monotonic() - started, time.process_time() - cpu
    print(json.dumps({"started": started, "seconds": seconds, "cpu_seconds": cpu_seconds}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], **json.load(sys.stdin)))
    sys.stdout.flush()
    # obstore's threads can abort the process while Python shuts down.
    os._exit(0)
