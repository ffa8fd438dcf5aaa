//! Dynamic linking: publishes the status functions, and opens plugin libraries.

use std::error::Error as StdError;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tf_plugin_sys::signature;

use super::status;
use crate::{Code, Error, Result, os};

static STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", env!("STAND_IN")));

/// A plugin that is ready to load.
#[derive(Clone, Debug)]
pub(crate) enum Built {
    Library(PathBuf),
    Entry(signature::TF_InitPlugin),
}

/// Finds the plugin's `TF_InitPlugin`, with the status functions ready for it.
pub(crate) fn entry_point(plugin: &Built) -> Result<signature::TF_InitPlugin> {
    static PUBLISHED: OnceLock<Result<()>> = OnceLock::new();
    let published = PUBLISHED.get_or_init(|| {
        publish_status_functions().map_err(|cause| {
            let message = format!("cannot provide TensorFlow's status functions: {cause}");
            Error::new(Code::Internal, message)
        })
    });
    published.as_ref().map_err(Error::clone)?;
    match plugin {
        Built::Entry(entry) => Ok(*entry),
        Built::Library(path) => open(path),
    }
}

fn open(path: &Path) -> Result<signature::TF_InitPlugin> {
    // SAFETY: runs the library's constructors, which the caller trusts as TensorFlow would.
    let library =
        unsafe { os::load(path, false) }.map_err(|cause| explain(path, &cause.to_string()))?;
    // SAFETY: the header fixes this symbol's type.
    let entry = unsafe { library.get::<signature::TF_InitPlugin>(b"TF_InitPlugin") };
    let entry = *entry.map_err(|_| {
        let message = format!(
            "{} does not export TF_InitPlugin. With the Rust SDK, `export_plugin!` defines it",
            path.display()
        );
        Error::new(Code::NotFound, message)
    })?;
    mem::forget(library);
    Ok(entry)
}

const NOT_A_LIBRARY: &str = "is not a shared library for this machine";

/// The dynamic linker blames the file itself for a missing symbol, or for being no library at all.
fn explain(path: &Path, cause: &str) -> Error {
    let path = path.display();
    let message = match cause.strip_prefix(&format!("{path}: ")) {
        Some(cause) if !cause.contains("symbol") => format!("{path} {NOT_A_LIBRARY}: {cause}"),
        _ => cause.into(),
    };
    Error::new(Code::NotFound, message)
}

pub(crate) fn is_not_a_library(error: &Error) -> bool {
    error.message().contains(NOT_A_LIBRARY)
}

/// Whether the library loads only once the status functions are global. Ask before they are.
pub(crate) fn needs_global_symbols(path: &Path) -> bool {
    open(path).is_err_and(|error| error.message().contains("undefined symbol: TF_"))
}

/// Loads the stand-in for good.
fn publish_status_functions() -> Result<(), Box<dyn StdError>> {
    // A plugin would then call TensorFlow's functions on the host's statuses, which crashes.
    if os::has_tensorflow() {
        let cause = "this process already has a TensorFlow, or another copy of this crate. The mock \
                     host is for tests, and cannot be used inside a plugin";
        return Err(cause.into());
    }
    let file = os::library_file(env!("STAND_IN"), STAND_IN)?;
    // SAFETY: the stand-in is our own and has no constructors.
    let stand_in = unsafe { os::load(&file, true) }?;

    macro_rules! connect {
        ($($name:ident => $function:ident,)*) => {$(
            let target = concat!("tf_plugin_host_", stringify!($name)).as_bytes();
            // SAFETY: the stand-in keeps a function pointer under this name, and no plugin is loaded
            // yet.
            unsafe { stand_in.get::<*mut signature::$name>(target)?.write(status::$function) };
        )*};
    }
    connect! {
        TF_NewStatus => new_status,
        TF_DeleteStatus => delete_status,
        TF_SetStatus => set_status,
        TF_SetPayload => set_payload,
        TF_ForEachPayload => for_each_payload,
        TF_SetStatusFromIOError => set_status_from_io_error,
        TF_GetCode => get_code,
        TF_Message => message,
    }
    mem::forget(stand_in);
    Ok(())
}
