//! Describes a plugin in the terms of Python packaging.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;

use super::platform::Platform;
use super::project::Project;
use super::version;

pub struct Distribution<'a> {
    /// The name to install.
    name: String,
    /// The name to import.
    module: String,
    version: String,
    package: Option<&'a Package>,
    requirements: &'a [String],
}

impl<'a> Distribution<'a> {
    /// What the user typed wins over the crate, and the crate over the library's file name.
    pub fn new(
        project: Option<&'a Project>,
        library: Option<&Path>,
        name: Option<&str>,
        version: Option<&str>,
    ) -> Result<Self> {
        let named = |name: &str| (name.to_owned(), name.replace('-', "_"));
        let (name, module) =
            match (name, project) {
                (Some(name), _) => named(name),
                (None, Some(it)) => (it.package.name.to_string(), it.library_name.clone()),
                (None, None) => named(&library.and_then(name_of_file).context(
                    "the library's file name does not suit a Python package: pass --name",
                )?),
            };
        let package = project.map(|project| &project.package);
        let version = match (version, package) {
            (Some(version), _) => version.to_owned(),
            (None, Some(package)) => version::from_cargo(&package.version)?,
            (None, None) => "0.1.0".to_owned(),
        };
        Ok(Self {
            name,
            module,
            version,
            package,
            requirements: project.map_or(&[], |project| &project.settings.requires),
        })
    }

    pub fn module(&self) -> &str {
        &self.module
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn requirements(&self) -> &[String] {
        self.requirements
    }

    /// Writes the `.dist-info` folder, all but the file list, which packing adds.
    pub fn write(&self, tree: &Path, platform: Platform) -> Result<()> {
        let words = self.name.split(['-', '_']).filter(|word| !word.is_empty());
        let name = words.collect::<Vec<_>>().join("_").to_lowercase();
        let folder = tree.join(format!("{name}-{}.dist-info", self.version));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("METADATA"), self.metadata()?)?;
        fs::write(folder.join("WHEEL"), wheel_file(platform))?;
        match self.package {
            Some(package) => copy_licences(package, &folder.join("licenses")),
            None => Ok(()),
        }
    }

    /// TensorFlow is not listed as a requirement, because it is published under several names.
    fn metadata(&self) -> Result<String> {
        let fields = [
            ("Metadata-Version", "2.1"),
            ("Name", &self.name),
            ("Version", &self.version),
            ("Requires-Python", ">=3.8"),
            ("Description-Content-Type", "text/markdown"),
        ];
        let fields = fields.map(|(name, value)| (name, Some(value.to_owned())));
        let requirements = (self.requirements.iter()).map(|it| ("Requires-Dist", Some(it.clone())));
        let fields = fields
            .into_iter()
            .chain(self.package.into_iter().flat_map(manifest_fields))
            .chain(requirements);
        let headers = fields.filter_map(|(name, value)| {
            // A line break in a value would start another header.
            let value = value?.split_whitespace().collect::<Vec<_>>().join(" ");
            (!value.is_empty()).then(|| format!("{name}: {value}\n"))
        });
        let description = match self.package.and_then(Package::readme) {
            Some(path) => {
                fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?
            }
            None => "A TensorFlow filesystem plugin. TensorFlow loads it by itself.\n".into(),
        };
        Ok(format!("{}\n{description}", headers.collect::<String>()))
    }
}

/// Takes a name that pip can install and, with `_` for `-`, Python can import.
pub fn distribution_name(typed: &str) -> Result<String> {
    let name = typed.trim();
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.ends_with(|last: char| last.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)),
        "expected letters, digits, `-` and `_`, from a letter to a letter or digit"
    );
    Ok(name.to_owned())
}

/// `libdemofs.so.1` gives `demofs`.
fn name_of_file(library: &Path) -> Option<String> {
    let stem = library.file_name()?.to_str()?.split('.').next()?;
    distribution_name(stem.strip_prefix("lib").unwrap_or(stem)).ok()
}

fn manifest_fields(package: &Package) -> [(&'static str, Option<String>); 7] {
    let link = |label, url: &Option<String>| url.as_ref().map(|url| format!("{label}, {url}"));
    [
        ("Summary", package.description.clone()),
        ("Author", Some(package.authors.join(", "))),
        ("License", package.license.clone()),
        ("Keywords", Some(package.keywords.join(","))),
        ("Project-URL", link("Homepage", &package.homepage)),
        ("Project-URL", link("Documentation", &package.documentation)),
        ("Project-URL", link("Repository", &package.repository)),
    ]
}

fn copy_licences(package: &Package, folder: &Path) -> Result<()> {
    let mut licences = Vec::from_iter(package.license_file());
    for entry in package.manifest_path.with_file_name("").read_dir_utf8()? {
        let entry = entry?;
        let is_named = |prefix| entry.file_name().starts_with(prefix);
        if ["LICENSE", "LICENCE", "COPYING", "NOTICE"]
            .into_iter()
            .any(is_named)
            && entry.path().is_file()
        {
            licences.push(entry.into_path());
        }
    }
    for licence in licences {
        fs::create_dir_all(folder)?;
        fs::copy(
            &licence,
            folder.join(licence.file_name().unwrap_or("LICENSE")),
        )
        .with_context(|| format!("cannot copy {licence}"))?;
    }
    Ok(())
}

fn wheel_file(platform: Platform) -> String {
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "Wheel-Version: 1.0\nGenerator: tf-plugin {version}\nRoot-Is-Purelib: false\n\
         Tag: py3-none-{platform}\n"
    )
}
