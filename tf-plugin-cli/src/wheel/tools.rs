//! Tools from PyPI: zig, and the packaging authority's own, which write a wheel and choose its tag.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::library::Library;
use super::platform::Platform;

/// auditwheel runs patchelf when the plugin needs a shared library to be bundled.
const PACKERS: &[&str] = &[
    "auditwheel>=6.4,<7",
    "patchelf>=0.17; sys_platform == 'linux'",
    "wheel>=0.45,<1",
];

/// Zig's minor releases change flags that cargo-zigbuild has to translate, so they move together.
const ZIG: &[&str] = &["cargo-zigbuild==0.24.*", "ziglang==0.17.*"];

/// Fails for a keyword, or for a name that the standard library or TensorFlow answers to.
const IMPORTABLE: &str = "\
import keyword, sys
name = sys.argv[1]
taken = {'keras', 'tensorboard', 'tensorflow', *getattr(sys, 'stdlib_module_names', ())}
print(not keyword.iskeyword(name) and name not in taken)";

/// Says what is wrong with a requirement, if anything. auditwheel brings `packaging`.
const REQUIREMENT_FAULT: &str = "\
import sys
from packaging.requirements import InvalidRequirement, Requirement
try:
    Requirement(' '.join(sys.argv[1].split()))
except InvalidRequirement as error:
    print(error)";

pub struct Tools {
    cache: PathBuf,
    packers: PathBuf,
}

impl Tools {
    /// Installs them on first use, in the user's cache folder or else in cargo's target folder.
    pub fn install(target_folder: Option<&Path>) -> Result<Self> {
        let chosen = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
        let cache = chosen
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        let candidates = cache.as_deref().into_iter().chain(target_folder);
        let cache = candidates
            .filter_map(|folder| path::absolute(folder.join("tf-plugin/wheel")).ok())
            .find(|it| {
                fs::create_dir_all(it)
                    .and_then(|()| tempfile::tempfile_in(it))
                    .is_ok()
            })
            .context("cannot write to a cache folder: name one in XDG_CACHE_HOME")?;
        let packers = pip_install(&cache, PACKERS)?;
        Ok(Self { cache, packers })
    }

    pub fn check_importable(&self, module: &str) -> Result<()> {
        ensure!(
            run(python().args(["-c", IMPORTABLE, module]))? == "True",
            "`import {module}` cannot reach the plugin, because Python already uses that name: \
             set another `name` under [lib] in Cargo.toml, or pass --name"
        );
        Ok(())
    }

    pub fn check_requirement(&self, requirement: &str) -> Result<()> {
        let fault = run(self.python()?.args(["-c", REQUIREMENT_FAULT, requirement]))?;
        ensure!(
            fault.is_empty(),
            "`requires` in Cargo.toml has {requirement:?}, which pip would refuse: {fault}"
        );
        Ok(())
    }

    /// A stand-in for cargo. Zig is large, so it is installed only for those who build with it.
    pub fn cargo_zigbuild(&self) -> Result<Command> {
        let folder = pip_install(&self.cache, ZIG)?;
        let mut cargo = Command::new(folder.join("bin/cargo-zigbuild"));
        cargo
            .env("CARGO_ZIGBUILD_ZIG_COMMAND", folder.join("ziglang/zig"))
            .env("CARGO_ZIGBUILD_CACHE_DIR", folder.join("cache"))
            .env("ZIG_GLOBAL_CACHE_DIR", folder.join("cache"));
        Ok(cargo)
    }

    /// Zig itself, as a C compiler for another processor.
    pub fn zig(&self) -> Result<Command> {
        let folder = pip_install(&self.cache, ZIG)?;
        let mut zig = Command::new(folder.join("ziglang/zig"));
        zig.env("ZIG_GLOBAL_CACHE_DIR", folder.join("cache"));
        Ok(zig)
    }

    pub fn staging_folder(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(&self.cache)?)
    }

    /// Makes a wheel of `tree` somewhere in `work`, with the widest tag that is true of it.
    pub fn pack(&self, tree: &Path, library: &Library, work: &Path) -> Result<PathBuf> {
        let mut wheel = self.python()?;
        wheel.args(["-m", "wheel", "pack"]).arg(tree);
        run(wheel.arg("--dest-dir").arg(work))?;
        if !library.platform().is_linux() {
            return wheel_in(work);
        }

        let tagged = work.join("tagged");
        let mut auditwheel = self.python()?;
        auditwheel.args(["-m", "auditwheel", "repair"]);
        auditwheel.arg(wheel_in(work)?);
        auditwheel.arg("--wheel-dir").arg(&tagged);
        // A second copy of TensorFlow would have filesystems of its own.
        auditwheel.arg("--exclude=libtensorflow*");
        // The copy in `tree` has lost the libraries that lay beside the original.
        let name = "AUDITWHEEL_LD_LIBRARY_PATH";
        auditwheel.env(name, with_folder(name, &library.path().with_file_name(""))?);
        run(&mut auditwheel)?;
        wheel_in(&tagged)
    }

    /// A Python that has the packers.
    fn python(&self) -> Result<Command> {
        let mut python = self::python();
        python.env("PYTHONPATH", &self.packers);
        python.env("PATH", with_folder("PATH", &self.packers.join("bin"))?);
        Ok(python)
    }
}

fn python() -> Command {
    Command::new(Platform::here().python())
}

/// Installs into a folder of its own, which leaves the user's Python as it is.
fn pip_install(cache: &Path, requirements: &[&str]) -> Result<PathBuf> {
    // pip picks the releases that suit the interpreter, so each interpreter has its own.
    let tag = "import sys; print(sys.implementation.cache_tag)";
    let interpreter = run(python().args(["-c", tag]))?;
    let mut hasher = DefaultHasher::new();
    requirements.hash(&mut hasher);
    let folder = cache.join(format!("{interpreter}-{:016x}", hasher.finish()));
    if !folder.is_dir() {
        eprintln!(
            "Installing {} in {}",
            requirements.join(" "),
            folder.display()
        );
        let partial = tempfile::tempdir_in(cache)?;
        let mut pip = python();
        pip.args(["-m", "pip", "install", "--quiet", "--no-user", "--target"]);
        pip.arg(partial.path()).args(requirements);
        run(pip.env("PIP_REQUIRE_VIRTUALENV", "0"))?;
        // Another run may have finished first, which is as good.
        let moved = fs::rename(partial.path(), &folder);
        moved.or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

/// The search path in `variable`, with one more folder at its end.
fn with_folder(variable: &str, folder: &Path) -> Result<OsString> {
    let search_path = env::var_os(variable);
    let folders = search_path.iter().flat_map(env::split_paths);
    Ok(env::join_paths(folders.chain([folder.to_owned()]))?)
}

/// Returns the command's output. What it prints matters to the user only if it fails.
fn run(command: &mut Command) -> Result<String> {
    let python = Platform::here().python();
    let output = command
        .output()
        .with_context(|| format!("cannot run {python}, which building a wheel needs"))?;
    let name = command
        .get_args()
        .take(2)
        .collect::<Vec<_>>()
        .join(OsStr::new(" "));
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{python} {}` failed:\n{}",
        name.display(),
        errors.trim_end()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn wheel_in(folder: &Path) -> Result<PathBuf> {
    let mut paths = fs::read_dir(folder)?.filter_map(|entry| Some(entry.ok()?.path()));
    let wheel = paths.find(|path| path.extension() == Some("whl".as_ref()));
    wheel.with_context(|| format!("no wheel was written to {}", folder.display()))
}
