"""Runs the benchmark in an environment that has the storage clients."""

import os
import sys

from harness import environments

python = environments.for_tests("cloud")
os.execv(python, [str(python), "-m", "archives.benchmark", *sys.argv[1:]])
