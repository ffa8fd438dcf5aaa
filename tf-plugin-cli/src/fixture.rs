//! `tf-plugin fixture`: writes the standard fixture.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use tf_plugin_host::conformance::write_fixture;

/// Write the files that a read-only plugin is checked against, for you to pack or upload.
#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments) -> Result<()> {
    write_fixture(&folder).map_err(|error| anyhow!("{}", error.message()))?;
    println!(
        "Wrote {0}. Pack or upload what it holds, then run:\n  \
         tf-plugin check --read-only --root URI --fixture {0}",
        folder.display()
    );
    Ok(())
}
