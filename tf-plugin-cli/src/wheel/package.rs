//! The Python in a wheel. It is the same for every plugin, so no name is ever written into code.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// Each file under `python/package`, by its path there.
const PACKAGE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/package.rs"));

pub fn write(tree: &Path, module: &str, library: &Path, schemes: &[String]) -> Result<()> {
    let folder = tree.join(module);
    for (name, text) in PACKAGE {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        fs::write(path, text)?;
    }
    fs::write(folder.join("schemes.txt"), schemes.join("\n"))?;
    // Not `fs::copy`, which would keep a read-only mode and so stop patchelf.
    fs::write(folder.join("plugin.so"), fs::read(library)?)?;

    let loader = include_str!("../../python/tensorboard_loader.py");
    fs::write(tree.join(format!("_{module}_tensorboard.py")), loader)?;
    Ok(())
}

/// The text of `entry_points.txt`, by which TensorBoard finds the package.
pub fn entry_points(module: &str) -> String {
    format!("[tensorboard_plugins]\n{module} = _{module}_tensorboard:Loader\n")
}
