//! `tf-plugin check`: runs the conformance suite on a library or a crate.

mod json;
mod progress;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tf_plugin_host::conformance::{Ability, Profile, Suite};
use tf_plugin_host::{Crate, Error, Plugin};

use crate::features::Features;
use progress::Progress;

const INTERRUPTED: u8 = 130;

/// Run the conformance suite on a plugin, with no TensorFlow.
///
/// Exits with 0 if the plugin passed, 1 if it is at fault (a crash, a hang or a refused
/// registration included), and 2 if the check could not run.
#[derive(clap::Args)]
pub struct Arguments {
    /// A shared library, or the folder of a crate to build first
    #[arg(value_name = "LIBRARY | FOLDER", default_value = ".")]
    plugin: PathBuf,

    /// Load another plugin too, whose schemes this one stands on (may be repeated)
    #[arg(long, value_name = "LIBRARY | FOLDER")]
    also: Vec<PathBuf>,

    /// Work in a new random folder under this URI [default: a temporary local folder]
    #[arg(long, value_name = "URI")]
    root: Option<String>,

    /// Inject faults between the plugin and this server. Write {proxy} for its address in --root or
    /// in an --env
    #[arg(long, value_name = "HOST:PORT")]
    upstream: Option<String>,

    /// The semantics to expect: posix, object-store or read-only
    #[arg(long, value_name = "NAME", default_value_t, value_parser = named::<Profile>)]
    profile: Profile,

    /// Short for --profile read-only
    #[arg(long, conflicts_with = "profile")]
    read_only: bool,

    /// Claim abilities that the profile lacks: real-directories, strict-parents, exact-errors,
    /// atomic-rename, atomic-append, visible-after-open, visible-after-flush, any-name, long-names,
    /// local-disk
    #[arg(long, value_name = "ABILITIES", value_delimiter = ',', value_parser = named::<Ability>)]
    with: Vec<Ability>,

    /// Give up abilities that the profile has
    #[arg(long, value_name = "ABILITIES", value_delimiter = ',', value_parser = named::<Ability>)]
    without: Vec<Ability>,

    /// Mark a case or group as a known limit, which must fail and is not fatal (may be repeated)
    #[arg(long, value_name = "NAME")]
    expect_fail: Vec<String>,

    /// Set an environment variable for the plugin (may be repeated)
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,

    /// For the read-only profile: the local folder whose contents the root shows. `tf-plugin fixture`
    /// writes the one that checks the most
    #[arg(long, value_name = "FOLDER")]
    fixture: Option<PathBuf>,

    /// A folder that exists and holds files, in which the server refuses this user everything. For
    /// local files, SCHEME://{locked} makes one
    #[arg(long, value_name = "URI")]
    denied: Option<String>,

    /// A folder that takes small files, and refuses one of 1 MiB
    #[arg(long, value_name = "URI")]
    full: Option<String>,

    /// The local folder that the server shows as the root, to plant links in and read back from
    #[arg(long, value_name = "FOLDER")]
    mirror: Option<PathBuf>,

    /// Check only this scheme [default: that of the root, or else all of them]
    #[arg(long, value_name = "NAME")]
    scheme: Option<String>,

    /// Run only the cases whose names contain this text (may be repeated)
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,

    /// Seed the random cases and the order of faults [default: TF_PLUGIN_SEED, or else 0]
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,

    /// Count a call that takes longer as a hang [default: 10, 60 for an object store or with
    /// --upstream, and 150 under a fault]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Stop at the first failure
    #[arg(long)]
    fail_fast: bool,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    features: Features,
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    if arguments.read_only {
        arguments.profile = Profile::ReadOnly;
    }
    let suite = arguments.suite()?;

    // The first signal lets the suite remove its folder, and a second ends the process at once.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, INTERRUPTED.into(), Arc::clone(&interrupted))?;
        flag::register(signal, Arc::clone(&interrupted))?;
    }

    let started = Instant::now();
    let mut run = suite.start().map_err(plain)?;
    let progress = Progress::new(&arguments.subject(), run.len());
    for case in run.by_ref() {
        if interrupted.load(Ordering::Relaxed) {
            return Ok(ExitCode::from(INTERRUPTED));
        }
        progress.show(&case);
    }
    drop(progress);
    let report = run.finish();

    let text = if arguments.json {
        format!("{:#}", json::report(&report, arguments.profile))
    } else {
        format!("{report}, in {:.1} s", started.elapsed().as_secs_f64())
    };
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if report.passed() => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}

impl Arguments {
    fn subject(&self) -> String {
        let mut text = format!(
            "{} with the {} profile",
            self.plugin.display(),
            self.profile
        );
        // A root with a user or a query may hold a secret.
        if let Some(root) = self.root.as_ref().filter(|root| !root.contains(['@', '?'])) {
            text += &format!(", under {root}");
        }
        if let Some(fixture) = &self.fixture {
            text += &format!(", against {}", fixture.display());
        }
        text
    }

    fn suite(&self) -> Result<Suite> {
        let variables = self.env.iter().map(|text| variable(text));
        let variables = variables.collect::<Result<Vec<_>>>()?;
        let mut suite = Suite::new(locate(&self.plugin, &self.features)?)
            .profile(self.profile)
            .fail_fast(self.fail_fast)
            .with(self.with.iter().copied())
            .without(self.without.iter().copied());
        for (name, value) in variables {
            suite = suite.env(name, value);
        }
        for other in &self.also {
            suite = suite.also(locate(other, &Features::default())?);
        }
        suite = self.expect_fail.iter().fold(suite, Suite::expect_fail);
        suite = self.root.iter().fold(suite, Suite::root);
        suite = self.upstream.iter().fold(suite, Suite::upstream);
        suite = self.fixture.iter().fold(suite, Suite::fixture);
        suite = self.denied.iter().fold(suite, Suite::denied);
        suite = self.full.iter().fold(suite, Suite::full);
        suite = self.mirror.iter().fold(suite, Suite::mirror);
        suite = self.scheme.iter().fold(suite, Suite::scheme);
        suite = self.filter.iter().fold(suite, Suite::filter);
        suite = self.seed.into_iter().fold(suite, Suite::seed);
        Ok(self.timeout.into_iter().fold(suite, Suite::timeout))
    }
}

/// Builds a crate, named by its folder or its manifest. Anything else is taken for a library.
fn locate(path: &Path, features: &Features) -> Result<Plugin> {
    let folder = match path.parent() {
        Some(parent) if path.ends_with("Cargo.toml") => &Path::new(".").join(parent),
        _ if path.is_dir() => path,
        _ if path.extension() == Some("whl".as_ref()) => {
            bail!(
                "{} is a wheel: pass the crate's folder, or the .so file",
                path.display()
            )
        }
        _ if features.flags().next().is_some() => {
            bail!(
                "{} is not a crate's folder, so its features cannot be chosen",
                path.display()
            )
        }
        _ => return Ok(Plugin::library(path)),
    };
    let package = Crate::new(folder)
        .progress(true)
        .default_features(!features.no_default_features)
        .all_features(features.all_features);
    let package = features.features.iter().fold(package, Crate::feature);
    Ok(Plugin::library(package.build().map_err(plain)?))
}

/// A status code means nothing on the command line.
fn plain(error: Error) -> anyhow::Error {
    anyhow!("{}", error.message())
}

fn named<T: FromStr<Err = Error>>(text: &str) -> Result<T> {
    text.parse().map_err(plain)
}

/// Not a parser for clap, which would print a mistyped secret.
fn variable(text: &str) -> Result<(&str, &str)> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim(), value)),
        _ => bail!("--env takes NAME=VALUE"),
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    let duration = number.and_then(|number| Duration::try_from_secs_f64(number).ok());
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| anyhow!("expected a number of seconds above zero"))
}
