//! Plugins in C that prove the mock host and its suite. All of them serve local files as `cfs://`.

/// A correct plugin that fills every slot, uses malloc and free, and links to nothing.
pub const CORRECT: &str = concat!(env!("OUT_DIR"), "/libcorrect.so");

/// The correct plugin with one change, which the variable [`VARIANT`] names: a fault from
/// `c/faults`, or a legitimate choice from `c/choices.c`.
pub const VARIANTS: &str = concat!(env!("OUT_DIR"), "/libvariants.so");

/// The environment variable that picks one of the [`VARIANTS`].
pub const VARIANT: &str = "C_PLUGIN_VARIANT";

/// Prints every call that it gets, under four schemes that fill different slots.
pub const RECORDING: &str = concat!(env!("OUT_DIR"), "/librecording.so");

/// No plugin, but a library that has the name of TensorFlow's own.
pub const IMPOSTOR: &str = concat!(env!("OUT_DIR"), "/libimpostor.so");
