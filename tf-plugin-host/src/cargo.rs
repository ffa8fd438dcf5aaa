//! Builds a plugin's crate and finds its shared library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use cargo_metadata::{CrateType, Message};

use crate::{Code, Error, Result};

/// A plugin's crate, built with cargo so that the library under test is never stale.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crate {
    folder: PathBuf,
    release: bool,
    features: Vec<String>,
    default_features: bool,
    all_features: bool,
    progress: bool,
}

impl Crate {
    /// The crate whose `Cargo.toml` is in `folder`, in the dev profile with its default features.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            release: false,
            features: Vec::new(),
            default_features: true,
            all_features: false,
            progress: false,
        }
    }

    /// For `this_plugin!`. Cargo does not recompile a test when its crate is moved or copied, so
    /// the folder that cargo names now wins over the one that it named then.
    #[doc(hidden)]
    pub fn under_test(package: &str, compiled_in: &str) -> Self {
        let is_same_package = env::var("CARGO_PKG_NAME").is_ok_and(|name| name == package);
        let current = env::var_os("CARGO_MANIFEST_DIR").filter(|_| is_same_package);
        Self::new(current.unwrap_or_else(|| compiled_in.into()))
    }

    /// Whether to build in the release profile.
    #[must_use]
    pub fn release(self, release: bool) -> Self {
        Self { release, ..self }
    }

    /// Turns on a cargo feature.
    #[must_use]
    pub fn feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(name.into());
        self
    }

    /// Whether the crate's default features are on.
    #[must_use]
    pub fn default_features(mut self, are_on: bool) -> Self {
        self.default_features = are_on;
        self
    }

    /// Whether every feature of the crate is on.
    #[must_use]
    pub fn all_features(mut self, are_on: bool) -> Self {
        self.all_features = are_on;
        self
    }

    /// Whether cargo shows its progress on stderr. Compiler errors are always shown.
    #[must_use]
    pub fn progress(self, progress: bool) -> Self {
        Self { progress, ..self }
    }

    /// Builds the crate, once per process, and returns the path of its cdylib.
    pub fn build(&self) -> Result<PathBuf> {
        static BUILT: Mutex<BTreeMap<Crate, Result<PathBuf>>> = Mutex::new(BTreeMap::new());
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        let result = built.entry(self.clone()).or_insert_with(|| {
            self.build_once_per_test_run().map_err(|cause| {
                let message = format!("cannot build {}: {cause}", self.folder.display());
                Error::new(Code::FailedPrecondition, message)
            })
        });
        result.clone()
    }

    /// nextest gives each test a process of its own, so the first leaves a note for the rest.
    fn build_once_per_test_run(&self) -> Result<PathBuf, String> {
        let (Ok(run), Ok(program)) = (env::var("NEXTEST_RUN_ID"), env::current_exe()) else {
            return self.run_cargo();
        };
        let note = program.with_extension("plugin");
        let heading = format!("{run} {self:?}\n");
        let text = fs::read_to_string(&note).unwrap_or_default();
        // The final newline shows that the note is whole.
        if let Some(library) = text
            .strip_prefix(&heading)
            .and_then(|it| it.strip_suffix('\n'))
        {
            return Ok(library.into());
        }
        let library = self.run_cargo()?;
        // Without the note, the next test merely asks cargo again.
        let _ = fs::write(note, format!("{heading}{}\n", library.display()));
        Ok(library)
    }

    fn run_cargo(&self) -> Result<PathBuf, String> {
        let folder = dunce::canonicalize(&self.folder).map_err(|error| error.to_string())?;
        let manifest = folder.join("Cargo.toml");
        if !manifest.is_file() {
            return Err("it has no Cargo.toml".into());
        }
        let output = self
            .command(&folder)
            .output()
            .map_err(|error| format!("cannot run cargo: {error}"))?;
        if !output.status.success() {
            return Err("cargo failed, and its messages are above".into());
        }
        Message::parse_stream(&*output.stdout)
            .filter_map(|message| match message {
                Ok(Message::CompilerArtifact(artifact)) => Some(artifact),
                _ => None,
            })
            .filter(|artifact| artifact.manifest_path == manifest)
            .filter(|artifact| artifact.target.crate_types.contains(&CrateType::CDyLib))
            .flat_map(|artifact| artifact.filenames)
            .find(|file| file.extension() == Some(env::consts::DLL_EXTENSION))
            .map(PathBuf::from)
            .ok_or_else(|| {
                "it makes no shared library. Name the plugin's own folder, and check that its \
                 Cargo.toml has `crate-type = [\"cdylib\"]` under [lib]"
                    .into()
            })
    }

    fn command(&self, folder: &Path) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo
            .args(["build", "--lib", "--message-format=json-render-diagnostics"])
            .args(self.release.then_some("--release"))
            .args((!self.progress).then_some("--quiet"))
            .args(self.features.iter().flat_map(|name| ["--features", name]))
            .args((!self.default_features).then_some("--no-default-features"))
            .args(self.all_features.then_some("--all-features"))
            .current_dir(folder)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit());
        // Cargo sets these for the program that it runs. Build scripts that watch them would
        // rebuild whenever this command and the author's own take turns.
        let inherited = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if inherited.iter().any(|prefix| text.starts_with(prefix)) {
                cargo.env_remove(&name);
            }
        }
        // A relative target folder was meant from where the user stands.
        if let Some(Ok(target)) = env::var_os("CARGO_TARGET_DIR").map(std::path::absolute) {
            cargo.env("CARGO_TARGET_DIR", target);
        }
        cargo
    }
}
