//! Where a new plugin gets the SDK, the remote kit and the mock host. None is on crates.io.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml_writer::ToTomlValue;

pub const SDK: &str = "tf-plugin-sdk";
pub const HOST: &str = "tf-plugin-host";
pub const REMOTE: &str = "tf-plugin-remote";

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b':')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Debug, PartialEq)]
pub enum Source {
    Git { url: String, revision: String },
    Checkout(PathBuf),
}

impl Source {
    /// With no revision given it pins this tool's own, if that came from there, or else the newest.
    pub fn git(typed: &str, revision: Option<&str>) -> Result<Self> {
        let url = git_url(typed)?;
        let bare = |url: &str| {
            url.trim_end_matches('/')
                .trim_end_matches(".git")
                .to_owned()
        };
        let revision = match (revision, Self::installed_from_git()) {
            (Some(revision), _) => revision.trim().to_owned(),
            (None, Some(Self::Git { url: own, revision })) if bare(&own) == bare(&url) => revision,
            (None, _) => newest_commit(&url)
                .context("cannot find the newest commit of --git: check it, or pass --rev")?,
        };
        Ok(Self::Git { url, revision })
    }

    /// Takes the top of a checkout, or one of the crates in it.
    pub fn checkout(typed: &Path) -> Result<Self> {
        let folder =
            dunce::canonicalize(typed).with_context(|| format!("--path {}", typed.display()))?;
        let holds_both = |top: &&Path| {
            [SDK, HOST]
                .iter()
                .all(|name| top.join(name).join("Cargo.toml").is_file())
        };
        let top = folder
            .ancestors()
            .take(2)
            .find(holds_both)
            .with_context(|| {
                format!(
                    "{} is not a checkout of tf-plugin: it must hold {SDK} and {HOST}",
                    folder.display()
                )
            })?;
        Ok(Self::Checkout(top.to_owned()))
    }

    pub fn of_this_tool() -> Result<Self> {
        // Cargo deletes the folders that it unpacks sources into, and marks them with this file.
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        let is_cargos = built_in
            .ancestors()
            .take(2)
            .any(|folder| folder.join(".cargo-ok").exists());
        let checkout = || Self::checkout(built_in).ok().filter(|_| !is_cargos);
        Self::installed_from_git().or_else(checkout).context(
            "cannot tell where this tool was installed from, and the SDK is not on crates.io: \
             pass --git with the URL of the tf-plugin repository, or --path with a checkout of it",
        )
    }

    /// `cargo install` keeps a record beside the `bin` folder.
    fn installed_from_git() -> Option<Self> {
        #[derive(Deserialize)]
        struct Record {
            installs: BTreeMap<String, IgnoredAny>,
        }
        let record = env::current_exe()
            .ok()?
            .parent()?
            .with_file_name(".crates2.json");
        let record: Record = serde_json::from_slice(&fs::read(record).ok()?).ok()?;
        record
            .installs
            .keys()
            .find_map(|id| Self::from_package_id(id))
    }

    /// Pins the tool's own commit, whose SDK is the one that its templates were written for.
    fn from_package_id(id: &str) -> Option<Self> {
        let (_, source) = id
            .strip_prefix(concat!(env!("CARGO_PKG_NAME"), " "))?
            .split_once(" (git+")?;
        let (location, revision) = source.strip_suffix(')')?.rsplit_once('#')?;
        let url = location
            .split_once('?')
            .map_or(location, |(url, _branch)| url);
        Some(Self::Git {
            url: url.to_owned(),
            revision: revision.to_owned(),
        })
    }

    /// The keys that tell cargo where one of our packages is.
    pub fn keys(&self, package: &str) -> Result<String> {
        Ok(match self {
            Self::Git { url, revision } => {
                format!(
                    "git = {}, rev = {}",
                    url.to_toml_value(),
                    revision.to_toml_value()
                )
            }
            Self::Checkout(top) => {
                let path = top.join(package);
                let text = path
                    .to_str()
                    .with_context(|| format!("cargo needs {path:?} to be UTF-8"))?;
                format!("path = {}", text.to_toml_value())
            }
        })
    }
}

/// Takes what `git clone` takes. Cargo takes only URLs.
fn git_url(typed: &str) -> Result<String> {
    let typed = typed.trim();
    Ok(if typed.contains("://") {
        typed.strip_prefix("git+").unwrap_or(typed).to_owned()
    } else if let Ok(folder) = dunce::canonicalize(typed) {
        let path = folder.to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let path = percent_encode(path.trim_start_matches('/').as_bytes(), ESCAPED_IN_PATHS);
        format!("file:///{path}")
    } else if let Some((host, path)) = typed.split_once(':') {
        format!("ssh://{host}/{}", path.trim_start_matches('/'))
    } else {
        bail!("--git {typed:?} is neither a folder nor a URL that starts like https://");
    })
}

fn newest_commit(url: &str) -> Result<String> {
    let mut git = Command::new("git");
    git.args(["ls-remote", "--", url, "HEAD"]);
    let output = git.output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    let references = String::from_utf8_lossy(&output.stdout);
    let commit = references.lines().find_map(|it| it.strip_suffix("\tHEAD"));
    Ok(commit.context("the repository is empty")?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_git_clone_takes_becomes_a_url() {
        for (typed, url) in [
            (" https://example.com/a.git\n", "https://example.com/a.git"),
            ("git+https://example.com/a", "https://example.com/a"),
            (
                "git@example.com:team/a.git",
                "ssh://git@example.com/team/a.git",
            ),
            #[cfg(unix)]
            ("/usr/", "file:///usr"),
        ] {
            assert_eq!(git_url(typed).unwrap(), url);
        }
        assert!(git_url("example.com/a").is_err());
    }

    #[test]
    fn an_install_from_a_branch_is_pinned_to_its_commit() {
        let id = "tf-plugin-cli 0.1.0 (git+https://example.com/a?branch=main#0123abc)";
        assert_eq!(
            Source::from_package_id(id),
            Some(Source::Git {
                url: "https://example.com/a".into(),
                revision: "0123abc".into()
            })
        );
        assert_eq!(
            Source::from_package_id("other 1.0.0 (git+https://example.com/a#0)"),
            None
        );
    }
}
