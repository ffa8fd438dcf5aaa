import json
import tarfile
from pathlib import Path

import pytest

from tests.rig import REPOSITORY, cargo

PUBLISHED = [f"tf-plugin-{name}" for name in ("cli", "host", "remote", "sdk", "sys")]


def test_only_the_five_crates_can_be_published_and_each_is_described():
    packages = [package for package in cargo.metadata()["packages"] if package["publish"] != []]
    assert sorted(package["name"] for package in packages) == PUBLISHED
    fields = ["description", "license", "readme", "keywords", "categories", "rust_version"]
    assert [(p["name"], field) for p in packages for field in fields if not p[field]] == []


@pytest.mark.full
def test_a_plugin_builds_and_passes_from_the_packages_alone(run, tmp_path):
    package = ["cargo", "package", "--workspace", "--locked", "--allow-dirty", "--no-verify"]
    run(*package, "--target-dir", tmp_path / "target", cwd=REPOSITORY)
    for name in PUBLISHED:
        [archive] = (tmp_path / "target/package").glob(f"{name}-[0-9]*.crate")
        with tarfile.open(archive) as files:
            files.extractall(tmp_path, filter="data")
        unpacked = (tmp_path / archive.stem).rename(tmp_path / name)
        assert (unpacked / "LICENSE").read_text().lstrip().startswith("Apache License")

    # The packages look for each other on crates.io, where they are not.
    patches = [f"{name} = {{ path = {json.dumps(str(tmp_path / name))} }}" for name in PUBLISHED]
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text("\n".join(["[patch.crates-io]", *patches]))
    tool = ["cargo", "run", "--manifest-path", Path("tf-plugin-cli/Cargo.toml"), "--"]
    run(*tool, "new", "packaged", "--path", ".", cwd=tmp_path)
    report = run(*tool, "check", "packaged", cwd=tmp_path).stdout
    assert "passed" in report
    for name in ("tf-plugin-sdk", "tf-plugin-remote"):
        run("cargo", "check", "--all-features", cwd=tmp_path / name)
