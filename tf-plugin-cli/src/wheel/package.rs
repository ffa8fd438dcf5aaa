//! The Python in a wheel. It is the same for every plugin, and learns its name when it runs.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::library::Library;
use super::metadata::Distribution;

/// Each file under `python/package`, by its path there.
const PACKAGE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/package.rs"));

/// What else the package holds or defines. Python takes a `.so` file for a module.
const OTHER_NAMES: [&str; 9] = [
    "plugin",
    "plugin.dll",
    "preload",
    "schemes.txt",
    "version.txt",
    "configure",
    "copytree",
    "open",
    "stats",
];

/// Whether a file or folder of this name would clash with the package's own.
pub fn has_name(name: &str) -> bool {
    let paths = PACKAGE.iter().map(|(path, _)| *path).chain(OTHER_NAMES);
    paths.map(module_of).any(|it| it == module_of(name))
}

fn module_of(path: &str) -> &str {
    let name = path.split_once('/').map_or(path, |(folder, _)| folder);
    name.trim_end_matches(".py").trim_end_matches(".so")
}

pub fn write(
    tree: &Path,
    distribution: &Distribution<'_>,
    library: &Library,
    schemes: &[String],
) -> Result<()> {
    let module = distribution.module();
    let folder = tree.join(module);
    for (name, text) in PACKAGE {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        fs::write(path, text)?;
    }
    fs::write(folder.join("schemes.txt"), schemes.join("\n"))?;
    fs::write(folder.join("version.txt"), distribution.version())?;
    // Not `fs::copy`, which would keep a read-only mode and so stop patchelf.
    fs::write(
        folder.join(library.platform().library_name()),
        fs::read(library.path())?,
    )?;

    let startup = include_str!("../../python/startup.py");
    fs::write(tree.join(format!("_{module}_startup.py")), startup)?;
    // Python runs such a line as it starts.
    let line = format!("import _{module}_startup\n");
    fs::write(tree.join(format!("{module}.pth")), line)?;
    Ok(())
}
