"""Runs a script, a module or an installed command with the plugin loaded."""

import importlib.metadata
import importlib.util
import runpy
import sys
from pathlib import Path
from typing import Optional

USAGE = f"usage: python -m {__package__} <script.py | module | command> [argument ...]"


def _is_runnable_module(name: str) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError as error:
        # Finding `a.b` imports `a`, and a failure inside `a` is the user's to see.
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        return False
    is_package = spec is not None and spec.submodule_search_locations is not None
    return _is_runnable_module(f"{name}.__main__") if is_package else spec is not None


def _find_command(name: str) -> Optional[importlib.metadata.EntryPoint]:
    packages = importlib.metadata.distributions()
    entries = (entry for package in packages for entry in package.entry_points)
    return next((e for e in entries if (e.group, e.name) == ("console_scripts", name)), None)


def main() -> None:
    """Run the program that the arguments name, which gets the rest of them."""
    as_module = sys.argv[1:2] == ["-m"]
    arguments = sys.argv[2 if as_module else 1 :]
    if not arguments or arguments[0] in ("-h", "--help"):
        print(USAGE, file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    sys.argv = arguments
    program = arguments[0]
    is_module_name = all(part.isidentifier() for part in program.split("."))

    if not as_module and Path(program).is_file():
        sys.path[0] = str(Path(program).resolve().parent)
        runpy.run_path(program, run_name="__main__")
    elif is_module_name and not program.endswith(".py") and _is_runnable_module(program):
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    elif command := _find_command(program):
        sys.exit(command.load()())
    else:
        print(f"{program!r} is not a script, a module or a command\n{USAGE}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
