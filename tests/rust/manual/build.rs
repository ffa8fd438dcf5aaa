//! Lists the pages of the manual, so that a new one is compiled without being named anywhere.

use std::path::Path;
use std::{env, fs, io};

/// `tests/opendal` compiles this one, which needs OpenDAL.
const COMPILED_ELSEWHERE: &str = "opendal";

fn main() -> io::Result<()> {
    let docs = fs::canonicalize("../../../docs")?;
    println!("cargo::rerun-if-changed={}", docs.display());
    let mut modules = String::new();
    for entry in fs::read_dir(docs)? {
        let page = entry?.path();
        let name = page.file_stem().unwrap_or_default().to_string_lossy();
        if page.extension() == Some("md".as_ref()) && name != COMPILED_ELSEWHERE {
            let module = name.replace('-', "_");
            modules += &format!("#[doc = include_str!({page:?})]\nmod {module} {{}}\n");
        }
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets this");
    // The examples are integration tests, which cargo gives this variable.
    println!("cargo::rustc-env=CARGO_TARGET_TMPDIR={}", out.display());
    fs::write(Path::new(&out).join("pages.rs"), modules)
}
