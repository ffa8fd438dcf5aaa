"""Seeded operations for the recording plugin. A line is an operation and its arguments."""

import random
from collections.abc import Iterator
from pathlib import Path

Line = list[str]

# The recording plugin fails some slots for each of the last six.
NAMES = ["a", "b", "ab", ".c"] * 5 + ["denied", "flaky", "cancelled", "odd", "raced", "unknown"]
WILDCARDS = ["*", "*", "*", "a*", "?", "[ab]", "[!a]*", "[^a]", "**", "\\a", "a", "b", ".."]
SIZES = ["0", "1", "10", "5000", "131072", "262144", "300000"]
ON_ONE_PATH = [
    *["exists", "stat", "is_directory", "size", "list", "region"],
    *["read_file", "read_file_to_string"],
    *["create_dir", "delete_file", "delete_dir", "delete_all"],
    *["create_dir_all"] * 4,
]


def operations(scheme: str, folder: Path, seed: int, count: int) -> Iterator[Line]:
    """Yield `count` random operations, all inside `folder`."""
    choose = random.Random(seed)
    recent = ["a"]

    def uri(scheme: str = scheme) -> str:
        fresh = "/".join(choose.choices(NAMES, k=choose.choice([1, 1, 2, 2, 3])))
        path = choose.choice([fresh, fresh, *recent[-2:], f"{recent[-1]}/{choose.choice(NAMES)}"])
        recent.append(path)
        spelling = choose.choice(["{}"] * 10 + ["{}/", "./{}", "/{}", "x/../{}"])
        host = choose.choice(["", "", "", "host"])
        return f"{scheme}://{host}{folder}/{spelling.format(path)}"

    def any_uri() -> str:
        return uri(choose.choice([scheme] * 6 + ["full", "bare"]))

    for _ in range(count):
        kind = choose.randrange(20)
        if kind < 8:
            yield [choose.choice(ON_ONE_PATH), uri()]
        elif kind < 11:
            calls = choose.choices([*SIZES, "flush", "sync", "tell", "close", "close"], k=4)
            yield [choose.choice(["write", "append"]), uri(), *calls[: choose.randint(0, 4)]]
        elif kind < 12:
            yield ["write_file", uri(), "text"]
        elif kind < 13:
            yield ["read", uri(), choose.choice(SIZES), choose.choice(SIZES)]
        elif kind < 16:
            yield [choose.choice(["rename", "copy"]), uri(), any_uri()]
        elif kind < 17:
            yield ["all_exist", *(uri() for _ in range(choose.randrange(4)))]
            yield ["each_exists", *(any_uri() for _ in range(choose.randrange(4)))]
        else:
            # The first level has a wildcard, so that ".." never leads out of the folder.
            levels = [
                choose.choice(WILDCARDS[:9]),
                *choose.choices(WILDCARDS, k=choose.randrange(3)),
            ]
            pattern = choose.choice(["/"] * 9 + ["//"]).join(levels) + choose.choice(["", "", "/"])
            yield ["glob", choose.choice([f"{scheme}://{folder}/{pattern}"] * 4 + [uri()])]


def quirks(scheme: str, folder: Path) -> Iterator[Line]:
    """Yield the corners that chance would seldom reach."""
    root = f"{scheme}://{folder}"
    for size in ["0", "131072", "131073"]:
        for verb in ["copy", "rename"]:
            for target in ["f", "g", "", "absent/g"]:
                yield ["write", f"{root}/f", size, "close"]
                yield [verb, f"{root}/f", f"{root}/{target}"]
                yield ["read_file", f"{root}/f"]
    # Just under the kernel's buffer of 1 MiB, exactly that, and over two of them.
    for sizes in [["1048572"], ["1048572", "4"], ["1048572", "1048572", "10"]]:
        yield ["write", f"{root}/f", *sizes, "close"]
        yield ["read_file", f"{root}/f"]
        yield from ([verb, f"{root}/f"] for verb in ("read_file_to_string", "size", "region"))
    for name in NAMES[-6:]:
        yield ["write", f"{root}/{name}", "10", "close"]
        yield ["read_file", f"{root}/{name}"]
        for verb in ["copy", "rename"]:
            yield ["write", f"{root}/{name}", "10", "close"]
            yield [verb, f"{root}/{name}", f"{root}/g"]
        yield ["delete_all", f"{root}/{name}"]
        for tail in ["", "/d", "/d/e/"]:
            yield ["create_dir_all", f"{root}/tree/{name}{tail}"]
        yield ["write_file", f"{root}/tree/{name}/d/{name}", "text"]
    for pattern in ["*", "*/", "*/d", "*/d/*", "*//d", "/*", "*/../*"]:
        yield ["glob", f"{root}/tree/{pattern}"]
    yield ["delete_all", f"{root}/tree"]
    yield ["create_dir_all", f"{scheme}://host"]
    yield ["exists", f"{scheme}://host"]
    yield ["each_exists", f"{root}/g", f"unregistered://{folder}", f"{root}/absent"]
    yield ["rename", f"{root}/g", f"unregistered://{folder}/g"]
    yield ["stat", f"{scheme.upper()}://{folder}"]
    for values in [["integers", "1", "-2"], ["reals", "0.5"], ["buffers", "a", ""], ["reals"]]:
        yield ["option", scheme, *values]
    yield ["flush_caches"]
