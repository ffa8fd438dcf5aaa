//! Compiles the C sources into shared libraries.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=c");
    let faults = fs::read_dir("c/faults").unwrap();
    let mut variants: Vec<_> = faults.map(|entry| entry.unwrap().path()).collect();
    variants.extend(["c/variant.c".into(), "c/choices.c".into()]);

    link("correct", &["c/correct.c".into()]);
    link("variants", &variants);
    link("recording", &["c/recording.c".into()]);
    let name = "-Wl,-soname,libtensorflow_framework.so.2";
    link("impostor", &["-Wl,-z,lazy".into(), name.into()]);
}

fn link(name: &str, sources: &[PathBuf]) {
    let library = Path::new(&env::var_os("OUT_DIR").unwrap()).join(format!("lib{name}.so"));
    let mut compiler = cc::Build::new().opt_level(0).get_compiler().to_command();
    compiler
        .args([
            "-shared",
            "-pthread",
            "-fvisibility=hidden",
            "-D_GNU_SOURCE",
            "-Ic",
        ])
        .args([
            "-Wall",
            "-Wno-unused-parameter",
            "-Wno-missing-field-initializers",
            "-Wno-unused-result",
            "-Wno-stringop-overflow",
        ])
        .args([
            "c/reference.c",
            "c/reference_files.c",
            "c/reference_names.c",
        ])
        .args(sources)
        .arg("-o")
        .arg(library);
    assert!(compiler.status().unwrap().success(), "cannot build {name}");
}
