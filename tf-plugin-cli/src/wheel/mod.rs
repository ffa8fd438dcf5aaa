//! `tf-plugin wheel`: packages a plugin so that installing it gives TensorFlow its schemes.

mod build;
mod library;
mod metadata;
mod package;
mod platform;
mod preload;
mod project;
mod python_source;
mod tools;
mod version;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::build::Build;
use self::library::Library;
use self::metadata::Distribution;
use self::project::Project;
use self::python_source::PythonSource;
use self::tools::Tools;

/// Build a Python wheel of a plugin, for every Python and TensorFlow version
#[derive(clap::Args)]
pub struct Arguments {
    /// The plugin's crate [default: the current folder]
    #[arg(value_name = "CRATE FOLDER")]
    folder: Option<PathBuf>,

    /// Where to put the wheel
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,

    /// Pack this shared library, written in any language, and build nothing
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["features", "all_features", "no_default_features"])]
    #[arg(conflicts_with_all = ["profile", "target", "glibc"])]
    library: Option<PathBuf>,

    /// The name to install and import [default: the crate's, or else the library file's]
    #[arg(long, value_parser = metadata::distribution_name)]
    name: Option<String>,

    /// The wheel's version [default: the crate's, or else 0.1.0]
    #[arg(long, value_parser = version::parse)]
    version: Option<String>,

    /// A scheme of a library for another system or processor, which cannot be asked here (may be repeated)
    #[arg(long, value_name = "NAME", value_parser = library::scheme)]
    scheme: Vec<String>,

    #[command(flatten)]
    build: Build,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let project = match (&arguments.folder, &arguments.library) {
        (Some(folder), _) => Some(Project::open(folder)?),
        (None, None) => Some(Project::open(".".as_ref())?),
        (None, Some(_)) => Project::in_current_folder()?,
    };
    let distribution = Distribution::new(
        project.as_ref(),
        arguments.library.as_deref(),
        arguments.name.as_deref(),
        arguments.version.as_deref(),
    )?;
    let module = distribution.module();
    let tools = Tools::install(project.as_ref().map(Project::target_folder))?;
    tools.check_importable(module)?;
    for requirement in distribution.requirements() {
        tools.check_requirement(requirement)?;
    }
    let source = project.as_ref().map(|it| PythonSource::find(it, module));
    let source = source.transpose()?.unwrap_or_default();

    let library = match &arguments.library {
        Some(path) => Library::open(path)?,
        None => arguments.build.run(crate_of(&project)?, &tools)?,
    };
    let schemes = arguments.schemes(&library, &project, &tools)?;

    let staging = tools.staging_folder()?;
    let tree = staging.path().join("tree");
    package::write(&tree, &distribution, &library, &schemes)?;
    source.write(&tree.join(module))?;
    preload::build(&tree.join(module), &library, &tools)?;
    distribution.write(&tree, library.platform())?;
    let wheel = tools.pack(&tree, &library, staging.path())?;

    let destination = arguments.out.join(wheel.file_name().unwrap_or_default());
    fs::create_dir_all(&arguments.out)
        .and_then(|()| fs::copy(&wheel, &destination))
        .with_context(|| format!("cannot write {}", destination.display()))?;
    eprintln!(
        "Built the package {module}, which gives TensorFlow {}://",
        schemes.join("://, ")
    );
    println!("{}", destination.display());
    Ok(())
}

impl Arguments {
    /// Only running a plugin tells its schemes, so another system's needs a twin or a flag.
    fn schemes(
        &self,
        library: &Library,
        project: &Option<Project>,
        tools: &Tools,
    ) -> Result<Vec<String>> {
        if library.runs_here() {
            let schemes = library.schemes()?;
            ensure!(
                self.scheme.iter().all(|name| schemes.contains(name)),
                "the library serves {}://, which is not what --scheme says",
                schemes.join("://, ")
            );
            return Ok(schemes);
        }
        if !self.scheme.is_empty() {
            return Ok(self.scheme.clone());
        }
        ensure!(
            self.library.is_none(),
            "a library for {} cannot run here to tell its schemes: name each with --scheme",
            library.platform()
        );
        eprintln!("Building for this machine too, to learn the schemes. --scheme saves that");
        let twin = self.build.for_this_machine(crate_of(project)?, tools)?;
        twin.schemes()
    }
}

fn crate_of(project: &Option<Project>) -> Result<&Project> {
    project.as_ref().context("name the plugin's crate folder")
}
