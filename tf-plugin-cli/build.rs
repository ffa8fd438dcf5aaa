//! Lists the files of the wheel's Python package for `wheel::package`, which embeds them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const PACKAGE: &str = "python/package";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PACKAGE}");
    let root = env::current_dir()?.join(PACKAGE);
    let mut entries = Vec::new();
    list(&root, "", &mut entries)?;
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("package.rs"), format!("&[{}]", entries.concat()))
}

fn list(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        let path = entry.path();
        if path.is_dir() {
            list(&path, &format!("{name}/"), entries)?;
        } else if name.ends_with(".py") || name == "py.typed" {
            entries.push(format!("({name:?}, include_str!({path:?})),"));
        }
    }
    Ok(())
}
