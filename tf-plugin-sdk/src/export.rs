//! The macro that turns a crate into a plugin.

/// Exports `TF_InitPlugin`, through which TensorFlow loads a plugin, and `tf_plugin_control`,
/// through which its wheel reaches it.
///
/// Use it once in a crate with `crate-type = ["cdylib"]`. Each line gives a scheme and its
/// [constructor](crate::IntoScheme), and can carry `#[cfg(...)]` attributes.
///
/// ```
/// use tf_plugin_sdk::{Scheme, prelude::*};
/// # struct Store;
/// # impl Store {
/// #     fn connect(_: &Options) -> Result<Self> { Ok(Self) }
/// # }
/// # impl Filesystem for Store {
/// #     fn stat(&self, uri: Uri<'_>) -> Result<Metadata> { Err(Error::not_found(uri)) }
/// #     fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
/// #         Err(Error::not_found(uri))
/// #     }
/// # }
///
/// export_plugin! {
///     "plain" => || Ok(Store),
///     "configured" => |options: &Options| Store::connect(options),
///     "simple" => Scheme::alias_of("plain"),
///     #[cfg(target_os = "linux")]
///     "web" => Scheme::new(Store::connect).verbatim_uris(),
/// }
/// # fn main() {}
/// ```
///
/// # The constructor
///
/// It runs at a scheme's first use, so loading the plugin needs no credentials and starts no
/// threads. If it fails, that operation fails and the next one tries again. A forked child runs it
/// again and never touches its parent's filesystem.
///
/// It also runs again when a user changes a [fixed](crate::Options::fixed) option, or sets one
/// bucket or host apart. The old filesystem is dropped with its last open file, so keep anything
/// that must outlive it, such as files held in memory, in a `static`.
///
/// # Panics
///
/// A panic in the constructor or in any method becomes an `INTERNAL` error with its message and
/// location, and the process lives on. Where TensorFlow takes no status, as when it drops a reader,
/// the error is logged. Rust itself aborts if a `Drop` panics while another panic is unwinding.
///
/// # Compile errors
///
/// A scheme is a letter followed by letters, digits and dots. TensorFlow would register any other
/// name and then send its URIs to the local disk, so the macro refuses it. It also refuses a
/// duplicate scheme, and `panic = "abort"`, under which a panic would end the user's job.
#[macro_export]
macro_rules! export_plugin {
    ($($(#[$attribute:meta])* $name:literal => $constructor:expr),+ $(,)?) => {
        #[cfg(not(panic = "unwind"))]
        ::core::compile_error!(
            "a TensorFlow plugin must unwind, so that a panic becomes an error and does not end \
             the user's job: remove `panic = \"abort\"` from the Cargo profile or RUSTFLAGS"
        );

        /// Registers this library's schemes. TensorFlow calls it on loading the library.
        ///
        /// # Safety
        ///
        /// The argument must be valid for writes.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn TF_InitPlugin(
            info: *mut $crate::__private::TF_FilesystemPluginInfo,
        ) {
            const __NAMES: &[&str] = &[$($(#[$attribute])* $name),+];
            const _: () = ::core::assert!(
                !__NAMES.is_empty(),
                "every scheme is configured out: enable at least one",
            );
            const __SCHEMES: &[$crate::__private::Registration] = &[$($(#[$attribute])* {
                const _: () = ::core::assert!($crate::__private::is_routable($name), "{}", ::core::concat!(
                    "TensorFlow cannot route the scheme \"", $name, "\": start with a letter and use \
                     only letters, digits and dots, as in \"myfs\" or \"my.fs\"",
                ));
                const _: () = ::core::assert!($crate::__private::occurrences($name, __NAMES) == 1, "{}", ::core::concat!(
                    "the scheme \"", $name, "\" is listed more than once: remove or rename the others",
                ));
                struct __Scheme;
                impl $crate::__private::Declaration for __Scheme {
                    const NAME: &'static str = $name;
                    fn scheme() -> $crate::Scheme {
                        $crate::Scheme::new($constructor)
                    }
                    fn plugin() -> $crate::__private::Plugin {
                        __PLUGIN
                    }
                }
                $crate::__private::Registration::of::<__Scheme>()
            }),+];
            const __PLUGIN: $crate::__private::Plugin = $crate::__private::Plugin {
                module: ::core::module_path!(),
                package: ::core::option_env!("CARGO_PKG_NAME"),
                schemes: __SCHEMES,
            };

            // SAFETY: the caller promises that `info` is valid for writes.
            unsafe { $crate::__private::register(info, __PLUGIN) }
        }

        /// The table of calls that the wheel's Python and other plugins use, or null if this
        /// library is too old for `version`.
        #[unsafe(no_mangle)]
        pub extern "C" fn tf_plugin_control(
            version: u32,
        ) -> ::core::option::Option<&'static $crate::__private::Control> {
            $crate::__private::control(version)
        }
    };
}

/// Whether TensorFlow sends URIs with this scheme to its plugin.
pub const fn is_routable(scheme: &str) -> bool {
    crate::uri::is_scheme(scheme.as_bytes())
}

/// How many of `names` equal `name`.
pub const fn occurrences(name: &str, names: &[&str]) -> usize {
    match names {
        [] => 0,
        [first, rest @ ..] => {
            equal(name.as_bytes(), first.as_bytes()) as usize + occurrences(name, rest)
        }
    }
}

/// `==` on slices is not `const`.
const fn equal(mut left: &[u8], mut right: &[u8]) -> bool {
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        if *a != *b {
            return false;
        }
        (left, right) = (left_rest, right_rest);
    }
    left.is_empty() && right.is_empty()
}
