"""Runs areas of the tests. With no arguments it runs lint, rust and tensorflow."""

import argparse
import os
import subprocess
import sys
import time

from tests import areas
from tests.rig import bindings, environments, programs


def parse_arguments() -> argparse.Namespace:
    """Read the command line, or exit with the usage."""
    listed = "\n".join(f"  {name:12}{area.__doc__}" for name, area in areas.ALL.items())
    parser = argparse.ArgumentParser(
        prog="tests/run",
        description=__doc__,
        epilog=f"areas:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("areas", nargs="*", metavar="AREA")
    parser.add_argument("-k", default="", metavar="WORD", help="only tests with this in the name")
    parser.add_argument("--all", action="store_true", help="run every area but windows")
    parser.add_argument("--rest", action="store_true", help="run what --all adds")
    parser.add_argument(
        "--full",
        action="store_true",
        help="add every release and the slow tests, of every area unless some are named",
    )
    parser.add_argument("--strict", action="store_true", help="fail if anything is skipped")
    parser.add_argument("--releases", help="TensorFlow releases, such as 2.16,2.22 or nightly")
    parser.add_argument("--write", action="store_true", help="regenerate the bindings first")
    arguments = parser.parse_args()
    for name in set(arguments.areas) - set(areas.ALL):
        parser.error(f"there is no area {name!r}: choose from {', '.join(areas.ALL)}")
    return arguments


def chosen_areas(arguments: argparse.Namespace) -> list[str]:
    if arguments.full and not arguments.areas:
        return list(areas.ALL)
    if arguments.all:
        return [*areas.USUAL, *areas.REST]
    return list(areas.REST if arguments.rest else arguments.areas or areas.USUAL)


def attempt(name: str, keyword: str) -> str:
    """Run one area and say how it went."""
    print(f"\n=== {name}: {areas.ALL[name].__doc__}", flush=True)
    run = areas.Run(keyword)
    try:
        areas.ALL[name](run)
    except programs.Unavailable as reason:
        run.skips.append(str(reason))
    except (subprocess.CalledProcessError, bindings.Drift) as error:
        print(error, flush=True)
        return "FAILED"
    return f"SKIPPED: {'; '.join(sorted(set(run.skips)))}" if run.skips else "passed"


def main() -> int:
    """Run the chosen areas to the end, and fail if any did."""
    arguments = parse_arguments()
    if arguments.full:
        os.environ.update(TESTS_FULL="1", TENSORFLOW_RELEASES=",".join(environments.RELEASES))
    if arguments.releases:
        os.environ["TENSORFLOW_RELEASES"] = arguments.releases
    environments.chosen_releases()
    if arguments.write:
        bindings.write()

    summary, outcomes = [], []
    for name in chosen_areas(arguments):
        start = time.monotonic()
        outcomes.append(attempt(name, arguments.k))
        summary.append(f"{name:12}{time.monotonic() - start:5.0f} s  {outcomes[-1]}")
    print("\n=== summary", *summary, sep="\n")
    has_skips = any(outcome.startswith("SKIPPED") for outcome in outcomes)
    return int("FAILED" in outcomes or (arguments.strict and has_skips))


if __name__ == "__main__":
    sys.exit(main())
