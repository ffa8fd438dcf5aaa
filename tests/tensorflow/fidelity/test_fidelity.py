"""The mock host and real TensorFlow must give the same results, through the same calls."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig import cargo, environments
from tests.tensorflow.fidelity import scripts

HERE = Path(__file__).parent
SCHEMES = ["full", "bare", "traced", "empty"]
SEEDS = range(4)

# TensorFlow globs on several threads, and goes through its schemes in the order of a hash table.
UNORDERED = ("glob", "each_exists", "flush_caches")

# Faults that TensorFlow survives. Only the last registers `cfs`, so all fit in one process.
REGISTRATIONS = [
    *["no_schemes", "no_allocate_hook", "no_free_hook", "null_name", "unroutable_name"],
    *["name_of_a_built_in", "wrong_abi", "no_init", "no_reader_cleanup", "no_region_length"],
    *["no_writer_table", "init_fails", "bad_scheme_first"],
]


@pytest.fixture(scope="module")
def mock():
    return cargo.binary("c-plugins")


def compile_replay(python):
    """Build replay.cc against a release's headers, which is slow enough to be worth keeping."""
    package = environments.site_packages(python) / "tensorflow"
    source = HERE / "replay.cc"
    key = source.read_bytes() + (python.parents[1] / "requirements.txt").read_bytes()
    library = environments.CACHE / "fidelity" / f"{hashlib.sha256(key).hexdigest()[:16]}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        partial = library.with_suffix(".partial")
        flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-DNDEBUG", f"-I{package / 'include'}"]
        subprocess.run(["c++", *flags, source, "-o", partial], check=True)
        partial.rename(library)
    return library


def play(command, lines, folders):
    """Run a script in empty folders. Return each operation, its result and its calls."""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    script = "".join("\t".join(line) + "\n" for line in lines)
    done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    steps = []
    for block in ("\n" + done.stdout).split("\n> ")[1:]:
        operation, *calls, result = block.splitlines()
        steps.append(
            (operation, result, sorted(calls) if operation.startswith(UNORDERED) else calls)
        )
    assert len(steps) == len(lines)
    return steps


@pytest.fixture(scope="module", params=environments.chosen_releases())
def transcripts(request, mock, tmp_path_factory):
    """For each section of the script, what the mock did and what TensorFlow did."""
    recording, variants = subprocess.check_output([mock, "libraries"], text=True).splitlines()
    scratch = tmp_path_factory.mktemp("fidelity")
    sections = {"registration": [["register", recording]] * 2}
    for name in REGISTRATIONS:
        # The library's file name picks the variant.
        sections["registration"].append(["register", str(shutil.copy(variants, scratch / name))])
    folders = []
    for scheme in SCHEMES:
        folders.append(scratch / f"{scheme}-quirks")
        sections[scheme] = list(scripts.quirks(scheme, folders[-1]))
        for seed in SEEDS:
            folders.append(scratch / f"{scheme}-{seed}")
            sections[scheme] += scripts.operations(scheme, folders[-1], seed, count=400)

    lines = [line for section in sections.values() for line in section]
    python = environments.tensorflow(request.param)
    layout = "2.22" if int(request.param.split(".")[1]) >= 22 else "2.21"
    mocked = play([mock, layout], lines, folders)
    real = play([python, HERE / "replay.py", compile_replay(python)], lines, folders)
    pairs = iter(zip(mocked, real))
    return {name: [next(pairs) for _ in section] for name, section in sections.items()}


@pytest.mark.parametrize("section", ["registration", *SCHEMES])
def test_same_results_and_same_calls(transcripts, section):
    differences = [f"mock: {a}\nreal: {b}" for a, b in transcripts[section] if a != b]
    if differences:
        pytest.fail("\n\n".join([f"{len(differences)} differences", *differences[:5]]))


@pytest.mark.parametrize("scheme", ["full", "bare", "traced"])
def test_the_script_reaches_both_success_and_failure(transcripts, scheme):
    outcomes = {
        (op.split("\t")[0], result.startswith("= OK")) for _, (op, result, _) in transcripts[scheme]
    }
    for verb in {*scripts.ON_ONE_PATH, "write", "append", "read", "rename", "copy"}:
        assert {(verb, True), (verb, False)} <= outcomes


@pytest.mark.parametrize("release", environments.chosen_releases())
def test_a_plugin_that_links_to_tensorflow_is_checked_without_it(release, tmp_path):
    package = environments.site_packages(environments.tensorflow(release)) / "tensorflow"
    sources = HERE.parents[1] / "rust/c-plugins/c"
    library = tmp_path / "linked.so"
    files = [sources / "correct.c", *sources.glob("reference*.c")]
    linking = [f"-L{package}", "-l:libtensorflow_framework.so.2"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", *files, *linking, "-o", library], check=True
    )

    command = [
        cargo.binary("tf-plugin-cli"),
        "check",
        library,
        "--filter=is_accepted",
        "--filter=stat::",
    ]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert report.startswith("ok: "), report
