//! Where a plugin's code comes from.

use std::path::{Path, PathBuf};

use tf_plugin_sys::signature::TF_InitPlugin;

use crate::raw::call::Monitor;
use crate::raw::registration;
use crate::raw::symbols::{self, Built};
use crate::{Code, Crate, Error, Layout, Result};

/// A plugin to test: a shared library, a crate to build, or an entry point in this program.
#[derive(Clone, Debug)]
pub struct Plugin(Source);

#[derive(Clone, Debug)]
enum Source {
    Crate(Crate),
    Code(Built),
}

impl Plugin {
    /// The shared library at `path`. It stays loaded for good, as in TensorFlow.
    pub fn library(path: impl Into<PathBuf>) -> Self {
        Self(Source::Code(Built::Library(path.into())))
    }

    /// A plugin that is linked into this program, where a debugger or coverage tool sees it.
    ///
    /// Pass the `TF_InitPlugin` that `export_plugin!` generates.
    pub fn in_process(entry: TF_InitPlugin) -> Self {
        Self(Source::Code(Built::Entry(entry)))
    }

    /// The schemes that the plugin declares, in its own order, even one that TensorFlow has taken.
    ///
    /// This loads the plugin into the calling process, and runs each scheme's `init` and `cleanup`.
    pub fn schemes(&self) -> Result<Vec<String>> {
        let entry = symbols::entry_point(&self.build()?)?;
        let (monitor, mut schemes) = (Monitor::new(None).into(), Vec::new());
        registration::register(entry, Layout::default(), &monitor, |scheme, _| {
            schemes.push(scheme);
            Ok(())
        })?;
        Ok(schemes)
    }

    pub(crate) fn build(&self) -> Result<Built> {
        Ok(match &self.0 {
            Source::Crate(package) => Built::Library(package.build()?),
            // Given a bare name, the dynamic linker would search the system's folders.
            Source::Code(Built::Library(path)) => {
                Built::Library(dunce::canonicalize(path).map_err(|error| {
                    let message = format!("cannot open {}: {error}", path.display());
                    Error::new(Code::NotFound, message)
                })?)
            }
            Source::Code(entry) => entry.clone(),
        })
    }
}

impl From<Crate> for Plugin {
    fn from(package: Crate) -> Self {
        Self(Source::Crate(package))
    }
}

impl From<PathBuf> for Plugin {
    fn from(path: PathBuf) -> Self {
        Self::library(path)
    }
}

impl From<&Path> for Plugin {
    fn from(path: &Path) -> Self {
        Self::library(path)
    }
}

impl From<&Plugin> for Plugin {
    fn from(plugin: &Plugin) -> Self {
        plugin.clone()
    }
}

/// The [`Crate`] that the calling test belongs to, in the test's own profile.
///
/// `cargo test` does not build a crate's cdylib, so the host builds it on first use.
#[macro_export]
macro_rules! this_plugin {
    () => {
        $crate::Crate::under_test(
            ::core::env!("CARGO_PKG_NAME"),
            ::core::env!("CARGO_MANIFEST_DIR"),
        )
        .release(!::core::cfg!(debug_assertions))
    };
}
