//! The crate that a wheel is made of.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package};
use serde::Deserialize;

pub struct Project {
    pub folder: PathBuf,
    pub package: Package,
    /// The name of the cdylib, which is a Python identifier too.
    pub library_name: String,
    pub settings: Settings,
    target_folder: PathBuf,
}

/// The manifest's `[package.metadata.tf-plugin]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub python_source: Option<PathBuf>,
    pub requires: Vec<String>,
}

impl Project {
    /// Takes the folder or its manifest.
    pub fn open(typed: &Path) -> Result<Self> {
        let mut folder = dunce::canonicalize(typed).with_context(|| typed.display().to_string())?;
        if folder.ends_with("Cargo.toml") {
            folder.pop();
        }
        ensure!(
            folder.join("Cargo.toml").is_file(),
            "{} has no Cargo.toml: name the plugin's crate folder, or pass --library",
            folder.display()
        );
        Self::read(&folder)?.with_context(|| {
            format!(
                "{} is a workspace: name the plugin's own folder",
                folder.display()
            )
        })
    }

    pub fn in_current_folder() -> Result<Option<Self>> {
        if !Path::new("Cargo.toml").is_file() {
            return Ok(None);
        }
        Self::read(&dunce::canonicalize(".")?)
    }

    pub fn target_folder(&self) -> &Path {
        &self.target_folder
    }

    /// Gives nothing for a workspace with no package of its own.
    fn read(folder: &Path) -> Result<Option<Self>> {
        let workspace = MetadataCommand::new()
            .current_dir(folder)
            .no_deps()
            .exec()?;
        let manifest = folder.join("Cargo.toml");
        let mut packages = workspace.packages.into_iter();
        let Some(package) = packages.find(|package| package.manifest_path == manifest) else {
            return Ok(None);
        };
        let library = package.targets.iter().find(|target| target.is_cdylib());
        let library = library.with_context(|| {
            format!(
                "{} needs `crate-type = [\"cdylib\"]` under [lib] in its Cargo.toml",
                package.name
            )
        })?;
        let table = (["tf-plugin", "tf_plugin"].iter()).find_map(|it| package.metadata.get(it));
        let settings = table.map(Settings::deserialize).transpose();
        let settings = settings.context("[package.metadata.tf-plugin] in Cargo.toml")?;
        Ok(Some(Self {
            settings: settings.unwrap_or_default(),
            folder: folder.to_owned(),
            library_name: library.name.clone(),
            package,
            target_folder: workspace.target_directory.into(),
        }))
    }
}
