//! The profile in AWS's two files, `~/.aws/config` and `~/.aws/credentials`.
//!
//! The SDK parses them. It does not get to read them, since it takes a file that it cannot read or
//! decode for an empty one.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use aws_config::profile::{ProfileFileLoadError, ProfileSet};
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_runtime::env_config::property::PropertiesKey;
use tf_plugin_sdk::{Error, Result};

use crate::environment::Environment;

const KINDS: [EnvConfigFileKind; 2] = [EnvConfigFileKind::Config, EnvConfigFileKind::Credentials];

/// Which profile, in which files.
#[derive(Clone, Debug)]
pub struct Location {
    pub name: String,
    /// In the order of [`KINDS`].
    paths: [PathBuf; 2],
    /// Whether the credentials depend on it.
    is_needed: bool,
}

/// What the files held at one moment. It holds secrets, so it has no `Debug`.
pub struct Profile {
    texts: [String; 2],
    sections: ProfileSet,
}

impl Location {
    pub fn new(name: &str, is_needed: bool, environment: &Environment) -> Self {
        let path = |variable, default| {
            let path = Path::new(environment.text(variable).unwrap_or(default));
            match (path.strip_prefix("~"), environment.text("HOME")) {
                (Ok(rest), Some(home)) => Path::new(home).join(rest),
                _ => path.to_owned(),
            }
        };
        Self {
            name: name.to_owned(),
            paths: [
                path("AWS_CONFIG_FILE", "~/.aws/config"),
                path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
            ],
            is_needed,
        }
    }

    /// Both paths, for a message.
    pub fn files(&self) -> String {
        format!("{} or {}", self.paths[0].display(), self.paths[1].display())
    }

    pub async fn read(&self) -> Result<Profile> {
        let texts = [self.text(&self.paths[0])?, self.text(&self.paths[1])?];
        // One at a time first, since the parser's errors cannot say which text they are about.
        for ((kind, text), path) in KINDS.into_iter().zip(&texts).zip(&self.paths) {
            let alone = EnvConfigFiles::builder().with_contents(kind, text).build();
            (self.parse(&alone).await).map_err(|error| error.context(path.display()))?;
        }
        let sections = self.parse(&files(&texts)).await?;
        Ok(Profile { texts, sections })
    }

    fn text(&self, path: &Path) -> Result<String> {
        match fs::read_to_string(path) {
            Ok(text) => Ok(respelt(&text)),
            Err(cause) if self.may_skip(path, cause.kind()) => Ok(String::new()),
            Err(cause) => Err(Error::invalid_argument(format!(
                "cannot read {}: {cause}",
                path.display()
            ))),
        }
    }

    /// A container often has another user's files mounted, and its own keys in variables.
    fn may_skip(&self, path: &Path, failure: ErrorKind) -> bool {
        !path.is_file() || failure == ErrorKind::PermissionDenied && !self.is_needed
    }

    async fn parse(&self, files: &EnvConfigFiles) -> Result<ProfileSet> {
        let (disk, variables) = Default::default();
        let name = Some(self.name.clone().into());
        let parsed = aws_config::profile::load(&disk, &variables, files, name).await;
        parsed.map_err(|failed| match failed {
            ProfileFileLoadError::ParseError { 0: cause, .. } => {
                let cause = cause.to_string();
                Error::invalid_argument(Vec::from_iter(cause.split_whitespace()).join(" "))
            }
            other => Error::invalid_argument(other),
        })
    }
}

impl Profile {
    pub fn exists(&self) -> bool {
        let name = self.sections.selected_profile();
        self.sections.get_profile(name).is_some()
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.sections.get(name).filter(|value| !value.is_empty())
    }

    /// One of the settings that are indented under `s3 =`.
    pub fn get_for_s3(&self, name: &str) -> Option<&str> {
        let mut pairs = (self.get("s3")?.lines()).filter_map(|line| line.split_once('='));
        Some(pairs.rfind(|pair| pair.0.trim() == name)?.1.trim())
    }

    /// The one for S3 in the profile's `services` section, or else the one for every service.
    pub fn endpoint(&self) -> Option<&str> {
        let own = self.get("services").and_then(|section| {
            let key = PropertiesKey::builder().section_key("services");
            let key = key.section_name(section).property_name("s3");
            let key = key.sub_property_name("endpoint_url").build().ok()?;
            self.sections.other_sections().get(&key)
        });
        let own = own.map(String::as_str).filter(|url| !url.is_empty());
        own.or(self.get("endpoint_url"))
    }

    pub fn files(&self) -> EnvConfigFiles {
        files(&self.texts)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}

fn files([config, credentials]: &[String; 2]) -> EnvConfigFiles {
    let files = EnvConfigFiles::builder().with_contents(KINDS[0], config);
    files.with_contents(KINDS[1], credentials).build()
}

/// Python, and so boto3, takes more spellings than the SDK's parser: `name: value`, an indented
/// section, and any line end. This gives the plain spelling, with the same line numbers.
fn respelt(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut setting_indent = None;
    let lines = text.split(['\n', '\r']).map(|line| {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if line.is_empty() || line.starts_with(['#', ';']) {
            return String::new();
        }
        if setting_indent.is_some_and(|above| indent > above) {
            return format!(" {line}");
        }
        setting_indent = (!line.starts_with('[')).then_some(indent);
        match setting_indent.and(line.split_once([':', '='])) {
            Some((name, value)) => format!("{name}={value}"),
            None => line.to_owned(),
        }
    });
    Vec::from_iter(lines).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_absent_or_needless_and_forbidden_counts_as_empty() {
        for (kind, is_needed, is_empty) in [
            (ErrorKind::NotFound, true, true),
            (ErrorKind::PermissionDenied, false, true),
            (ErrorKind::PermissionDenied, true, false),
            (ErrorKind::InvalidData, false, false),
        ] {
            let location = Location::new("default", is_needed, &Environment::default());
            let existing = std::env::current_exe().unwrap();
            let path = match kind {
                ErrorKind::NotFound => existing.join("absent"),
                _ => existing,
            };
            assert_eq!(location.may_skip(&path, kind), is_empty, "{kind}");
        }
    }
}
