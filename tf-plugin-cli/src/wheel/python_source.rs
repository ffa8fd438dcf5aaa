//! The author's own Python, which goes into the package beside ours.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::package;
use super::project::Project;

const INIT: &str = "__init__.py";
/// The module that an author's `__init__.py` becomes, since the package has its own.
const AUTHORS_INIT: &str = "_init";

#[derive(Default)]
pub struct PythonSource {
    folder: PathBuf,
    /// Paths within the folder.
    files: Vec<PathBuf>,
}

impl PythonSource {
    pub fn find(project: &Project, module: &str) -> Result<Self> {
        // `--name` renames the package, and need not rename the folder.
        let package_in = |source: &Path| {
            let folders = [module, &project.library_name].map(|name| source.join(name));
            folders.into_iter().find(|folder| folder.is_dir())
        };
        let Some(source) = &project.settings.python_source else {
            if let Some(folder) = package_in(&project.folder.join("python")) {
                eprintln!(
                    "warning: {} is not in the wheel. To pack it, put `python-source = \"python\"` \
                     under [package.metadata.tf-plugin] in Cargo.toml",
                    folder.display()
                );
            }
            return Ok(Self::default());
        };
        let source = project.folder.join(source);
        let folder = package_in(&source).with_context(|| {
            let expected = source.join(module);
            format!("`python-source` needs the folder {}", expected.display())
        })?;
        for name in names_in(&source)? {
            let other = source.join(name);
            if other != folder {
                eprintln!("warning: {} is not in the wheel", other.display());
            }
        }

        let mut found = Self {
            folder,
            files: Vec::new(),
        };
        for name in names_in(&found.folder)? {
            let text = name.to_string_lossy();
            let is_taken = package::has_name(&text) || text.trim_end_matches(".py") == AUTHORS_INIT;
            ensure!(
                !is_taken || [INIT, "py.typed"].contains(&&*text),
                "rename {}: every plugin's package already has that name",
                found.folder.join(&name).display()
            );
            found.add(name)?;
        }
        Ok(found)
    }

    /// Adds the files to a package that already has ours.
    pub fn write(&self, package: &Path) -> Result<()> {
        for name in &self.files {
            let source = self.folder.join(name);
            let mut target = package.join(name);
            if name == Path::new(INIT) {
                let mut init = File::options().append(true).open(&target)?;
                writeln!(init, "\nfrom .{AUTHORS_INIT} import *")?;
                target.set_file_name(format!("{AUTHORS_INIT}.py"));
            }
            fs::create_dir_all(target.parent().unwrap_or(package))?;
            fs::copy(&source, target)
                .with_context(|| format!("cannot read {}", source.display()))?;
        }
        Ok(())
    }

    fn add(&mut self, name: PathBuf) -> Result<()> {
        let path = self.folder.join(&name);
        let found =
            fs::metadata(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if !found.is_dir() {
            self.files.push(name);
            return Ok(());
        }
        (names_in(&path)?.iter()).try_for_each(|child| self.add(name.join(child)))
    }
}

/// Leaves out Python's caches, and hidden files such as `.env`, which may hold secrets.
fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let name = entry?.file_name();
        if name != "__pycache__" && !name.as_encoded_bytes().starts_with(b".") {
            names.push(name.into());
        }
    }
    Ok(names)
}
