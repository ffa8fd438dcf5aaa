//! The loader for `LD_PRELOAD`, by which a program with no Python gets the plugin.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::library::Library;
use super::platform::Platform;
use super::tools::Tools;

/// It is C, so that a few kilobytes and no runtime enter every process that inherits the variable.
const SOURCE: &str = include_str!("../../preload/preload.c");

/// Compiles `preload.so` into `folder`, so that it runs wherever `library` does.
pub fn build(folder: &Path, library: &Library, tools: &Tools) -> Result<()> {
    let Platform::Linux(machine) = library.platform() else {
        return Ok(());
    };
    let work = tools.staging_folder()?;
    fs::write(work.path().join("preload.c"), SOURCE)?;
    let mut compiler;
    if library.runs_here() {
        // Linked to no libc, it asks for no version of one. Before glibc 2.34, dlsym is in libdl.
        compiler = Command::new("cc");
        compiler.args(["-nostdlib", "-Wl,--no-as-needed", "-l:libdl.so.2"]);
    } else {
        compiler = tools.zig()?;
        let target = format!("--target={machine}-linux-gnu.2.17");
        compiler.args(["cc", &target, "-ldl"]);
    }
    let output = compiler
        .args(["-shared", "-fPIC", "-O2", "-s", "preload.c", "-o"])
        .arg(folder.join("preload.so"))
        .current_dir(work.path())
        .output()
        .context("cannot run a C compiler, which building a wheel needs")?;
    ensure!(
        output.status.success(),
        "cannot compile the loader for LD_PRELOAD:\n{}",
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(())
}
