"""The tutorial's chapter on wrappers."""

from tests.rig import full, manual

PAGE = "docs/writing/tutorial-wrapper.md"


def test_the_wrapper_passes_on_local_files_and_on_another_plugin(run, tool, tmp_path):
    library, on_notes = manual.blocks(PAGE, "rust")
    for name, source in {
        "flip": library,
        "notes": manual.blocks("docs/writing/tutorial.md", "rust")[2],
    }.items():
        run(tool, "new", name, cwd=tmp_path)
        (tmp_path / name / "src/lib.rs").write_text(source)
    crate = tmp_path / "flip"
    cases = "::" if full.IS_ON else "region"
    assert run("cargo", "test", cases, cwd=crate).stdout.count(" ... ok") > 5
    (crate / "tests/conformance.rs").write_text(on_notes)
    assert run("cargo", "test", cases, cwd=crate).stdout.count(" ... ok") > 5

    check = [tool, "check", "--root=flip://notes/-", "--filter=essentials"]
    run(*check, "--also=../notes", cwd=crate)
    alone = run(*check, cwd=crate, succeeds=False)
    assert "cannot reach notes://" in alone.stdout + alone.stderr
    missing = run(*check, "--also=Cargo.lock", cwd=crate, succeeds=False)
    assert missing.returncode == 2
    assert "Cargo.lock" in missing.stderr
