//! The files of a new crate.

use anyhow::Result;

use super::names::Names;
use super::source::{HOST, REMOTE, SDK, Source};

macro_rules! text {
    ($path:literal) => {
        include_str!(concat!("../../templates/", $path))
    };
}

pub const WORKFLOW: &str = ".github/workflows/wheels.yml";

#[derive(Clone, Copy)]
pub enum Template {
    ReadOnly,
    Writable,
    Remote,
}

impl Template {
    /// Each file's path within the crate, and its contents.
    pub fn files(self, names: &Names, source: &Source) -> Result<Vec<(&'static str, String)>> {
        // The dependencies hold the user's own text, so they go in last and are never expanded.
        let manifest = names.fill(text!("crate/manifest.toml")) + &self.dependencies(source)?;
        let readme = text!("crate/README.md").replace("{{root}}", self.example_root());
        let mut files = vec![
            ("Cargo.toml", manifest),
            ("README.md", names.fill(&readme)),
            (".gitignore", "/dist\n/target\n__pycache__\n".to_owned()),
            (WORKFLOW, names.fill(text!("crate/wheels.yml"))),
        ];
        files.extend((self.sources().iter()).map(|(path, text)| (*path, names.fill(text))));
        Ok(files)
    }

    fn sources(self) -> &'static [(&'static str, &'static str)] {
        const LIBRARY: &str = "src/lib.rs";
        const SUITE: &str = "tests/conformance.rs";
        match self {
            Self::ReadOnly => &[
                (LIBRARY, text!("crate/read_only.rs")),
                (SUITE, text!("crate/read_only_conformance.rs")),
            ],
            Self::Writable => &[
                (LIBRARY, text!("crate/writable.rs")),
                (SUITE, text!("crate/writable_conformance.rs")),
            ],
            Self::Remote => &[
                (LIBRARY, text!("remote/lib.rs")),
                (SUITE, text!("remote/conformance.rs")),
                ("tests/server/mod.rs", text!("remote/server.rs")),
                ("examples/serve.rs", text!("remote/serve.rs")),
            ],
        }
    }

    fn example_root(self) -> &'static str {
        match self {
            Self::ReadOnly | Self::Writable => "{{scheme}}:///tmp",
            Self::Remote => "{{scheme}}://host:port",
        }
    }

    /// The last two sections of the manifest.
    fn dependencies(self, source: &Source) -> Result<String> {
        let mut library = format!("{SDK} = {{ {} }}\n", source.keys(SDK)?);
        let mut tests = format!("{HOST} = {{ {} }}\n", source.keys(HOST)?);
        if let Self::Remote = self {
            let keys = source.keys(REMOTE)?;
            library += &format!("{REMOTE} = {{ {keys}, features = [\"http\"] }}\n");
            tests += "httpdate = \"1\"\n";
        }
        Ok(format!(
            "\n[dependencies]\n{library}\n[dev-dependencies]\n{tests}"
        ))
    }
}
