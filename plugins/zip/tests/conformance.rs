//! The read-only suite, on the standard fixture packed into an archive.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::process::ExitCode;

use tf_plugin_host::conformance::{self, Profile, Suite};
use tf_plugin_host::this_plugin;
use walkdir::WalkDir;
use zip::CompressionMethod::{Deflated, Stored};
use zip::{ZipWriter, write::SimpleFileOptions};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let (tree, packed) = (folder.path().join("tree"), folder.path().join("tree.zip"));
    conformance::write_fixture(&tree)?;
    let mut archive = ZipWriter::new(File::create(&packed)?);
    let entries = WalkDir::new(&tree).min_depth(1).sort_by_file_name();
    let methods = [(Stored, None), (Deflated, Some(1))].into_iter().cycle();
    for (entry, (method, level)) in entries.into_iter().zip(methods) {
        let path = entry?.into_path();
        let name = path.strip_prefix(&tree)?.to_string_lossy();
        let options = SimpleFileOptions::default();
        if path.is_dir() {
            archive.add_directory(name, options)?;
        } else {
            archive.start_file(
                name,
                options.compression_method(method).compression_level(level),
            )?;
            archive.write_all(&fs::read(&path)?)?;
        }
    }
    archive.finish()?;
    let suite = Suite::new(this_plugin!()).profile(Profile::ReadOnly);
    let root = format!("zip://{}", packed.display());
    Ok(conformance::main([suite.fixture(tree).root(root)]))
}
