//! `tf-plugin new`: writes a small plugin crate that already passes its tests.

mod names;
mod source;
mod template;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use self::names::Names;
use self::source::Source;
use self::template::{Template, WORKFLOW};

/// Create a plugin crate that already passes the conformance suite
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to create. Its last part names the crate and the Python package
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The URI scheme [default: the name, without `-` and `_`]
    #[arg(long)]
    scheme: Option<String>,
    /// Start from a plugin that only reads and lists
    #[arg(long)]
    read_only: bool,
    /// Start from a plugin for a store across a network, with a small server for its tests
    #[arg(long, conflicts_with = "read_only")]
    remote: bool,
    /// Depend on the SDK in this git repository [default: where this tool was installed from]
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// The commit of that repository [default: this tool's own, or else the newest]
    #[arg(long, value_name = "COMMIT", requires = "git")]
    rev: Option<String>,
    /// Depend on the SDK in this checkout of tf-plugin
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let folder = &arguments.folder;
    let names = Names::choose(folder, arguments.scheme.as_deref())?;
    let source = match (&arguments.git, &arguments.path) {
        (Some(url), _) => Source::git(url, arguments.rev.as_deref())?,
        (None, Some(checkout)) => Source::checkout(checkout)?,
        (None, None) => Source::of_this_tool()?,
    };

    let template = match (arguments.remote, arguments.read_only) {
        (true, _) => Template::Remote,
        (false, true) => Template::ReadOnly,
        (false, false) => Template::Writable,
    };
    let files = template.files(&names, &source)?;

    // A repository that was just cloned may have these already, and the crate needs none of them.
    let is_taken = |name: &str| folder.join(name).symlink_metadata().is_ok();
    let (kept, wanted): (Vec<_>, Vec<_>) = files.iter().partition(|(name, _)| is_taken(name));
    if let Some((name, _)) = kept
        .iter()
        .find(|(name, _)| !["README.md", ".gitignore", WORKFLOW].contains(name))
    {
        bail!(
            "{} already exists, so nothing was written",
            folder.join(name).display()
        );
    }
    for (name, contents) in wanted {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::create_new(&path)?.write_all(contents.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }

    println!(
        "Created {} in {}, for {}://",
        names.package,
        folder.display(),
        names.scheme
    );
    for (name, _) in kept {
        println!("Kept the {name} that was there.");
    }
    if arguments.scheme.is_none() && names.scheme != names.package {
        println!(
            "The scheme is {}, because TensorFlow cannot route one with `-` or `_`. Pass --scheme \
             to choose another.",
            names.scheme
        );
    }
    if let Source::Checkout(_) = source {
        println!("{WORKFLOW} cannot reach a local checkout, so depend on git before you push.");
    }
    println!("In that folder, `cargo test` checks it and `tf-plugin wheel` packages it.");
    Ok(())
}
