"""What the tests and benchmarks share: builds, servers, a faulty network and TensorFlow."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf-plugin"

KIB = 1 << 10
MIB = 1 << 20
