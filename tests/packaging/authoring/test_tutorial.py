import zipfile

from tests.rig import environments, manual

PAGE = "docs/writing/tutorial.md"


def test_each_step_of_the_tutorial_works(run, installed_tool, tmp_path):
    read_only, read_only_suite, writable, writable_suite, own_test = manual.blocks(PAGE, "rust")
    run(installed_tool, "new", "notes", cwd=tmp_path)
    crate = tmp_path / "notes"

    def cargo_test(files, **options):
        for name, contents in files.items():
            (crate / name).parent.mkdir(exist_ok=True)
            (crate / name).write_text(contents)
        return run("cargo", "test", cwd=crate, **options).stdout

    fixture = {"tests/notes/todo": "train the model\n", "tests/notes/done": ""}
    first = {"src/lib.rs": read_only, "tests/conformance.rs": read_only_suite, **fixture}
    assert " ... ok" in cargo_test(first)

    [empties] = [line for line in writable.splitlines() if "unwrap() = (Vec::new()" in line]
    broken = {"src/lib.rs": writable.replace(empties, ""), "tests/conformance.rs": writable_suite}
    assert "FAILED" in cargo_test(broken, succeeds=False)
    output = cargo_test({"src/lib.rs": writable, "tests/notes.rs": own_test})
    assert "a_renamed_note_keeps_its_text ... ok" in output

    wheel = run(installed_tool, "wheel", "--out", "dist", cwd=crate).stdout.strip()
    with zipfile.ZipFile(crate / wheel) as files:
        files.extractall(tmp_path / "site")
    [program] = manual.blocks(PAGE, "python")
    python = environments.tensorflow(environments.chosen_releases()[-1])
    assert run(python, "-c", program, cwd=tmp_path / "site").stdout == "7\n"
