//! Lists the pages of the manual, so that a new one is compiled without being named anywhere.

use std::path::Path;
use std::{env, fs, io};

/// `tests/opendal` compiles this one, which needs OpenDAL.
const COMPILED_ELSEWHERE: &str = "opendal";

fn main() -> io::Result<()> {
    let docs = fs::canonicalize("../../../docs")?;
    println!("cargo::rerun-if-changed={}", docs.display());
    let out = env::var_os("OUT_DIR").expect("cargo sets this");
    // The examples are integration tests, which cargo gives this variable.
    println!("cargo::rustc-env=CARGO_TARGET_TMPDIR={}", out.display());
    fs::write(Path::new(&out).join("pages.rs"), modules(&docs)?)
}

/// A module for each page in `folder`, and one around the pages of each folder in it.
fn modules(folder: &Path) -> io::Result<String> {
    let mut source = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let module = name.replace('-', "_");
        if path.is_dir() {
            source += &format!("mod {module} {{\n{}}}\n", modules(&path)?);
        } else if path.extension() == Some("md".as_ref()) && name != COMPILED_ELSEWHERE {
            source += &format!("#[doc = include_str!({path:?})]\nmod {module} {{}}\n");
        }
    }
    Ok(source)
}
