"""`tf-plugin new --remote`, and the chapter of the tutorial that starts from it."""

import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.rig import environments, full, manual, suite

PAGE = "docs/writing/tutorial-remote.md"

KEEPS_ITS_MODE = """
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

#[test]
fn an_append_keeps_the_mode() -> Result<(), Box<dyn std::error::Error>> {
    let host = tf_plugin_host::Host::load(tf_plugin_host::this_plugin!())?;
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/private");
    fs::write(path, "1")?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    let mut file = host.open_append(format!("shelf://{path}"))?;
    file.append(b"2")?;
    file.close()?;
    assert_eq!(fs::read(path)?, b"12");
    assert_eq!(fs::metadata(path)?.permissions().mode() & 0o777, 0o600);
    Ok(())
}
"""


@pytest.fixture
def crate(run, tool, tmp_path):
    run(tool, "new", "shelf", "--remote", cwd=tmp_path)
    return tmp_path / "shelf"


def edit(file, old, new):
    assert file.read_text().count(old) == 1
    file.write_text(file.read_text().replace(old, new))


def test_a_new_crate_is_short_and_passes_with_faults_on(run, crate):
    assert sum(len(file.read_text().splitlines()) for file in crate.glob("src/**/*.rs")) <= 150
    output = run("cargo", "test", "--", "--skip=network::", cwd=crate).stdout.splitlines()
    for fault in suite.FAULTS:
        output += run("cargo", "test", fault, cwd=crate).stdout.splitlines()
    passed = [line.split()[1] for line in output if line.endswith(" ... ok")]
    assert len(passed) > 200
    assert {"network", "fork"} <= {part for name in passed for part in name.split("::")}
    run("cargo", "fmt", "--check", cwd=crate)
    run("cargo", "clippy", "--all-targets", "--", "--deny", "warnings", cwd=crate)


def test_a_hidden_error_fails_the_network_cases(run, crate):
    edit(crate / "src/lib.rs", "body).await?;", "body).await.ok();")
    output = run("cargo", "test", "network::write::http_503", cwd=crate, succeeds=False).stdout
    assert " ... FAILED" in output


def test_the_blocking_client_passes(run, crate):
    library, conformance, _sessions, _pool, _real_server = manual.blocks(PAGE, "rust")
    run("cargo", "add", "tokio", "--features", "rt,net,io-util", cwd=crate)
    (crate / "src/lib.rs").write_text(library)
    (crate / "tests/conformance.rs").write_text(conformance)
    (crate / "tests/mode.rs").write_text(KEEPS_ITS_MODE)
    output = run("cargo", "test", cwd=crate).stdout
    assert output.count(" ... ok") > 200
    assert "an_append_keeps_the_mode ... ok" in output


def test_the_wheel_works_in_tensorflow(run, tool, crate, tmp_path):
    # These reuse what `cargo test` has built.
    profile = [] if full.IS_ON else ["--profile=dev", "--glibc=system"]
    wheel = run(tool, "wheel", "--out", "dist", *profile, cwd=crate).stdout.strip()
    with zipfile.ZipFile(crate / wheel) as files:
        files.extractall(tmp_path / "site")
    run("cargo", "build", "--example", "serve", cwd=crate)
    target = Path(run("printenv", "CARGO_TARGET_DIR").stdout.strip())

    [program] = manual.blocks(PAGE, "python")
    python = environments.tensorflow(environments.chosen_releases()[-1])
    with subprocess.Popen([target / "debug/examples/serve"], stdout=subprocess.PIPE) as server:
        try:
            root = server.stdout.readline().strip()
            assert run(python, "-c", program, root, cwd=tmp_path / "site").stdout == "7\n"
        finally:
            server.kill()


def test_remote_and_read_only_exclude_each_other(run, tool, tmp_path):
    result = run(tool, "new", "demo", "--remote", "--read-only", cwd=tmp_path, succeeds=False)
    assert "cannot be used with" in result.stderr
    assert list(tmp_path.iterdir()) == []
