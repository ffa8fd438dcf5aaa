import json
import os
import re
import shutil
import textwrap

import pytest

from tests.rig import REPOSITORY, programs


def manifest(run, crate):
    output = run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=crate).stdout
    return json.loads(output)["packages"][0]


def test_a_new_crate_passes_the_suite_and_the_linters(run, demofs):
    output = run("cargo", "test", "--test", "conformance", cwd=demofs).stdout
    assert output.count(" ... ok") > 104
    run("cargo", "fmt", "--check", cwd=demofs)
    run("cargo", "clippy", "--all-targets", "--", "--deny", "warnings", cwd=demofs)


def test_cargo_test_sees_an_edit_to_the_library(run, demofs, tmp_path):
    crate = shutil.copytree(demofs, tmp_path / "demofs")
    library = crate / "src/lib.rs"
    library.write_text(library.read_text().replace("remove_dir(", "remove_dir_all("))
    assert "FAILED" in run("cargo", "test", "delete_dir", cwd=crate, succeeds=False).stdout


def test_a_read_only_crate_depends_on_where_the_tool_came_from(
    run, installed_tool, git_url, tmp_path
):
    said = run(installed_tool, "new", "My-FS", "--read-only", cwd=tmp_path).stdout
    assert "The scheme is myfs" in said
    crate = tmp_path / "My-FS"
    sources = [dependency["source"] for dependency in manifest(run, crate)["dependencies"]]
    assert [source.partition("?rev=")[0] for source in sources] == [f"git+{git_url}"] * 2
    assert " ... ok" in run("cargo", "test", "--test", "conformance", cwd=crate).stdout
    run("cargo", "fmt", "--check", cwd=crate)


def test_a_git_dependency_is_pinned(run, tool, git_url, tmp_path):
    def sources(name, *flags):
        run(tool, "new", name, "--git", git_url, *flags, cwd=tmp_path)
        return {it["source"] for it in manifest(run, tmp_path / name)["dependencies"]}

    newest = run("git", "ls-remote", git_url, "HEAD").stdout.split()[0]
    assert sources("newest") == {f"git+{git_url}?rev={newest}"}
    assert sources("chosen", "--rev", "0123abc") == {f"git+{git_url}?rev=0123abc"}


def test_the_workflow_is_valid_and_refuses_a_tag_of_another_version(run, demofs):
    workflow = demofs / ".github/workflows/wheels.yml"
    checkers = programs.conda_prefix("actionlint", "shellcheck") / "bin"
    ours = REPOSITORY / ".github/workflows/test.yml"
    run(checkers / "actionlint", workflow, ours, PATH=f"{checkers}:{os.environ['PATH']}")

    _, check, _ = re.findall(r"run: \|\n((?: {10}.*\n)+)", workflow.read_text())
    step = ["bash", "-ec", textwrap.dedent(check)]
    run("cargo", "metadata", "--format-version=1", cwd=demofs)
    run(*step, cwd=demofs, GITHUB_REF_NAME="v0.1.0")
    assert "0.1.0" in run(*step, cwd=demofs, GITHUB_REF_NAME="v0.2.0", succeeds=False).stdout


def test_a_tool_that_cannot_tell_its_source_says_what_to_pass(run, installed_tool, tmp_path):
    moved = shutil.copy(installed_tool, tmp_path)
    assert "pass --git" in run(moved, "new", "demo", cwd=tmp_path, succeeds=False).stderr
    assert not (tmp_path / "demo").exists()


def test_a_tool_from_a_checkout_depends_on_that_checkout(run, tool, tmp_path):
    run(tool, "new", "nested/demo/", "--scheme", "my.demo://", cwd=tmp_path)
    crate = tmp_path / "nested/demo"
    paths = {dependency["path"] for dependency in manifest(run, crate)["dependencies"]}
    assert paths == {str(REPOSITORY / "tf-plugin-sdk"), str(REPOSITORY / "tf-plugin-host")}
    assert '"my.demo" =>' in (crate / "src/lib.rs").read_text()


def test_a_path_stays_text(run, tool, tmp_path):
    checkout = tmp_path / "a \"b\" 'c' \\ {{scheme}}\n[x]"
    checkout.mkdir()
    for path in REPOSITORY.iterdir():
        (checkout / path.name).symlink_to(path)
    run(tool, "new", "demo", "--path", checkout.name, cwd=tmp_path)
    paths = [dependency["path"] for dependency in manifest(run, tmp_path / "demo")["dependencies"]]
    assert str(checkout / "tf-plugin-sdk") in paths


def test_existing_files_are_never_overwritten(run, tool, tmp_path):
    crate = tmp_path / "demo"
    (crate / "src").mkdir(parents=True)
    for name in ("README.md", "src/lib.rs"):
        (crate / name).write_text("mine")
    assert "lib.rs already exists" in run(tool, "new", crate, succeeds=False).stderr
    assert {path.read_text() for path in crate.rglob("*") if path.is_file()} == {"mine"}

    (crate / "src/lib.rs").unlink()
    assert "Kept the README.md" in run(tool, "new", ".", cwd=crate).stdout
    assert (crate / "README.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["3fs"], "start with a letter"),
        (["my fs"], "use only ASCII letters"),
        (["std"], "choose another"),
        (["ram"], "choose another scheme with --scheme"),
        (["demo", "--scheme", "my-fs"], "cannot route"),
        (["demo", "--git", "."], "check it, or pass --rev"),
        (["demo", "--path", "."], "is not a checkout"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(run, tool, tmp_path, arguments, advice):
    assert advice in run(tool, "new", *arguments, cwd=tmp_path, succeeds=False).stderr
    assert list(tmp_path.iterdir()) == []
