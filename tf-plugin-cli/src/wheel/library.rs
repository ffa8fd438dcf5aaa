//! The shared library that goes into a wheel.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tf_plugin_host::Plugin;

use super::platform::Platform;

pub struct Library {
    path: PathBuf,
    platform: Platform,
}

impl Library {
    pub fn open(typed: &Path) -> Result<Self> {
        let mut header = Vec::new();
        File::open(typed)
            .and_then(|file| file.take(20).read_to_end(&mut header))
            .with_context(|| format!("cannot read {}", typed.display()))?;
        let platform = Platform::of_header(&header).with_context(|| {
            format!(
                "{} is not a shared library for a system that has TensorFlow",
                typed.display()
            )
        })?;
        let path = dunce::canonicalize(typed)?;
        Ok(Self { path, platform })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn platform(&self) -> Platform {
        self.platform
    }

    pub fn runs_here(&self) -> bool {
        self.platform == Platform::here()
    }

    pub fn schemes(&self) -> Result<Vec<String>> {
        let schemes = Plugin::library(&self.path).schemes();
        schemes.context("the library is not a working plugin")
    }
}

/// Takes a scheme with or without its `://`.
pub fn scheme(typed: &str) -> Result<String> {
    let name = typed.trim().trim_end_matches([':', '/']);
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '.'),
        "expected one scheme, of a letter and then letters, digits or dots"
    );
    Ok(name.to_owned())
}
