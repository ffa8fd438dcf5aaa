//! Compiles `stand_in/lib.rs` into the shared library that `src/raw/symbols.rs` embeds.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=stand_in/lib.rs");
    let variable = |name| env::var_os(name).expect("cargo sets this for build scripts");

    // Under TensorFlow's own name, the stand-in also serves plugins that link to TensorFlow.
    let (name, naming_flag) = match variable("CARGO_CFG_TARGET_OS").to_str() {
        Some("windows") => ("_pywrap_tensorflow_common.dll", None),
        Some("macos") => (
            "libtensorflow_framework.2.dylib",
            Some("-install_name,@rpath/"),
        ),
        _ => ("libtensorflow_framework.so.2", Some("-soname,")),
    };
    println!("cargo::rustc-env=STAND_IN={name}");

    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args([
            "stand_in/lib.rs",
            "--crate-name=stand_in",
            "--crate-type=cdylib",
        ])
        .args(["--edition=2024", "-Copt-level=2"])
        .arg("-Cstrip=symbols")
        .args(naming_flag.map(|flag| format!("-Clink-arg=-Wl,{flag}{name}")))
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join(name));
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let mut flag = OsString::from("-Clinker=");
        flag.push(linker);
        rustc.arg(flag);
    }
    let status = rustc.status().expect("cannot run rustc");
    assert!(
        status.success(),
        "cannot compile the stand-in for TensorFlow"
    );
}
