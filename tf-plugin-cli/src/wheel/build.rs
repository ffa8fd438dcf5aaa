//! Builds a crate so that its library loads on older systems than this one.
//!
//! A library needs the glibc that it was linked to. Zig carries the symbols and headers of every
//! glibc, and cargo-zigbuild makes it cargo's linker and C compiler.

use std::env;
use std::io::{BufReader, IsTerminal, stderr};
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::Message;
use cargo_metadata::diagnostic::DiagnosticLevel;

use super::library::Library;
use super::platform::{OLDEST_MACOS, Platform};
use super::project::Project;
use super::tools::Tools;
use crate::features::Features;

/// The oldest that Rust supports, and what TensorFlow 2.12 asks for.
const OLDEST_GLIBC: u8 = 17;

#[derive(clap::Args)]
#[command(next_help_heading = "Building")]
pub struct Build {
    #[command(flatten)]
    features: Features,

    /// The cargo profile
    #[arg(long, value_name = "NAME", default_value = "release")]
    profile: String,

    /// Build for another processor or system, as with aarch64-unknown-linux-gnu
    #[arg(long, value_name = "TRIPLE", value_parser = target)]
    target: Option<String>,

    /// The oldest glibc to run on, or `system` to build without zig
    /// [default: 2.17, or `system` with a warning if the crate does not link to that]
    #[arg(long, value_name = "VERSION", value_parser = glibc)]
    glibc: Option<Glibc>,
}

#[derive(Clone, Copy)]
enum Glibc {
    /// This minor version of glibc 2, through zig.
    Version(u8),
    /// Whichever cargo's own linker uses.
    System,
}

/// A failure that another linker or C compiler would not mend.
#[derive(Debug)]
struct SourceError;

impl std::fmt::Display for SourceError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the crate does not compile, and the errors are above")
    }
}

impl Build {
    pub fn run(&self, project: &Project, tools: &Tools) -> Result<Library> {
        self.for_target(self.target.as_deref(), project, tools)
    }

    pub fn for_this_machine(&self, project: &Project, tools: &Tools) -> Result<Library> {
        self.for_target(None, project, tools)
    }

    fn for_target(
        &self,
        target: Option<&str>,
        project: &Project,
        tools: &Tools,
    ) -> Result<Library> {
        let attempt = |glibc| self.compile(self.cargo(glibc, target, tools)?, project);
        let platform = target.and_then(Platform::of_target);
        if !platform.unwrap_or_else(Platform::here).is_linux() {
            ensure!(self.glibc.is_none(), "--glibc is for Linux");
            return attempt(Glibc::System);
        }
        let outcome = attempt(self.glibc.unwrap_or(Glibc::Version(OLDEST_GLIBC)));
        let was_asked_for = self.glibc.is_some() || target.is_some();
        match outcome {
            // A crate may need this system's headers or libraries, and its wheel is still of use.
            Err(error) if !was_asked_for && !error.is::<SourceError>() => {
                eprintln!("Trying the system's linker, as zig did not build the crate: {error:#}");
                let library = attempt(Glibc::System)?;
                eprintln!(
                    "warning: this wheel may need a newer glibc than TensorFlow does, because zig \
                     could not build it for glibc 2.{OLDEST_GLIBC}. Try `--glibc 2.27`, or pass \
                     `--glibc system` to accept that"
                );
                Ok(library)
            }
            outcome => outcome,
        }
    }

    fn cargo(&self, glibc: Glibc, target: Option<&str>, tools: &Tools) -> Result<Command> {
        let mut cargo = match glibc {
            Glibc::Version(_) => tools.cargo_zigbuild()?,
            Glibc::System => Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into())),
        };
        let messages = match stderr().is_terminal() {
            true => "--message-format=json-diagnostic-rendered-ansi",
            false => "--message-format=json",
        };
        cargo
            .args(["rustc", "--lib", messages])
            .arg(format!("--profile={}", self.profile))
            .args(self.features.flags())
            .env("MACOSX_DEPLOYMENT_TARGET", OLDEST_MACOS);
        match glibc {
            Glibc::Version(minor) => {
                let this_machine = format!("{}-unknown-linux-gnu", env::consts::ARCH);
                let triple = target.unwrap_or(&this_machine);
                cargo.arg(format!("--target={triple}.2.{minor}"));
                // Or else a newer glibc's function stays undefined, where auditwheel misses it.
                cargo.args(["--", "-Clink-arg=-Wl,-z,defs"])
            }
            Glibc::System => cargo.args(target.map(|triple| format!("--target={triple}"))),
        };
        // A relative target folder was meant from where the user stands.
        if let Some(Ok(folder)) = env::var_os("CARGO_TARGET_DIR").map(path::absolute) {
            cargo.env("CARGO_TARGET_DIR", folder);
        }
        Ok(cargo)
    }

    fn compile(&self, mut cargo: Command, project: &Project) -> Result<Library> {
        let mut child = cargo
            .current_dir(&project.folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", cargo.get_program().display()))?;
        let output = BufReader::new(child.stdout.take().context("cargo has no output")?);

        let (mut library, mut source_is_at_fault) = (None::<PathBuf>, false);
        for message in Message::parse_stream(output) {
            match message? {
                Message::CompilerMessage(report) => {
                    let diagnostic = report.message;
                    eprint!("{}", diagnostic.rendered.unwrap_or_default());
                    // A linker's error points at no line.
                    source_is_at_fault |=
                        diagnostic.level == DiagnosticLevel::Error && !diagnostic.spans.is_empty();
                }
                Message::CompilerArtifact(artifact)
                    if artifact.package_id == project.package.id && artifact.target.is_cdylib() =>
                {
                    let mut files = artifact.filenames.into_iter();
                    library = files
                        .find(|it| matches!(it.extension(), Some("so" | "dylib" | "dll")))
                        .map(Into::into);
                }
                _ => {}
            }
        }
        let succeeded = child.wait()?.success();
        match library {
            Some(library) if succeeded => Library::open(&library),
            _ if source_is_at_fault => bail!(SourceError),
            _ => bail!("cargo made no library, and its messages are above"),
        }
    }
}

fn target(typed: &str) -> Result<String> {
    let triple = match typed.trim().trim_end_matches("-unknown-linux-gnu") {
        "x86_64" | "amd64" => "x86_64-unknown-linux-gnu",
        "aarch64" | "arm64" => "aarch64-unknown-linux-gnu",
        _ => typed.trim(),
    };
    ensure!(
        Platform::of_target(triple).is_some(),
        "TensorFlow has wheels for x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu, \
         aarch64-apple-darwin and x86_64-pc-windows-msvc. To choose a glibc, pass --glibc"
    );
    Ok(triple.to_owned())
}

fn glibc(typed: &str) -> Result<Glibc> {
    let typed = typed.trim();
    if typed.eq_ignore_ascii_case("system") {
        return Ok(Glibc::System);
    }
    let minor = typed.strip_prefix("2.").and_then(|it| it.parse().ok());
    let minor = minor.context("expected a version such as 2.27, or `system`")?;
    ensure!(
        minor >= OLDEST_GLIBC,
        "Rust needs glibc 2.{OLDEST_GLIBC} or later"
    );
    Ok(Glibc::Version(minor))
}
