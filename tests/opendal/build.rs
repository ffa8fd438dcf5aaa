//! Takes the library's source out of the manual, so that what readers copy is what is tested.

use std::path::Path;
use std::{env, fs, io};

const PAGE: &str = "../../docs/writing/opendal.md";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE)?;
    let blocks = page.split("```rust\n").skip(1);
    let source: String = blocks.filter_map(|rest| rest.split("```").next()).collect();
    let out = env::var_os("OUT_DIR").expect("cargo sets this");
    fs::write(Path::new(&out).join("recipe.rs"), source)
}
