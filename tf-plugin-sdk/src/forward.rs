//! Passes operations on unchanged.

/// Implements the methods of [`Filesystem`](crate::Filesystem) by calling them on a field, except
/// for those named.
///
/// A wrapper that uses it keeps the fast paths of what it wraps, also for methods that the trait
/// gains later.
///
/// ```
/// use tf_plugin_sdk::{forward_filesystem, prelude::*};
///
/// struct Announcing<F> {
///     inner: F,
/// }
///
/// impl<F: Filesystem> Filesystem for Announcing<F> {
///     forward_filesystem!(inner, except open_read);
///
///     fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
///         eprintln!("opening {uri}");
///         self.inner.open_read(uri)
///     }
/// }
/// ```
///
/// - A forwarded method runs wholly in the field. Here `copy` reads a file unannounced.
/// - A method that is named and not written takes the trait's default, which calls the wrapper.
/// - Naming `stat` names `exists` and `is_dir` too, so that the three agree.
#[macro_export]
macro_rules! forward_filesystem {
    ($field:tt $(, except $($own:ident),+)? $(,)?) => {
        $crate::__forward! { @all (self) (self.$field) [$($($own)+)?] }
    };
}

/// The workings of [`forward_filesystem!`]. It is not public API.
#[doc(hidden)]
#[macro_export]
macro_rules! __forward {
    (@all $this:tt $target:tt $own:tt) => {
        $crate::__forward! { @paths $this $target $own
            stat(uri) -> $crate::Result<$crate::Metadata>;
            exists(uri) -> $crate::Result<()>;
            is_dir(uri) -> $crate::Result<bool>;
            open_read(uri) -> $crate::Result<::std::boxed::Box<dyn $crate::RandomAccessFile>>;
            list(uri) -> $crate::Result<::std::vec::Vec<$crate::Entry>>;
            open_write(uri) -> $crate::Result<::std::boxed::Box<dyn $crate::WritableFile>>;
            open_append(uri) -> $crate::Result<::std::boxed::Box<dyn $crate::WritableFile>>;
            create_dir(uri) -> $crate::Result<()>;
            delete_file(uri) -> $crate::Result<()>;
            delete_dir(uri) -> $crate::Result<()>;
            open_region(uri) -> $crate::Result<::std::boxed::Box<dyn $crate::MemoryRegion>>;
            publishes_on_close(uri) -> bool;
            create_dir_all(uri) -> $crate::Result<()>;
            delete_all(uri) -> $crate::Result<(), $crate::DeleteError>;
            copy(from, to) -> $crate::Result<()>;
            rename(from, to) -> $crate::Result<()>;
        }
        $crate::__forward! { glob $own $this $target (pattern: &$crate::Pattern)
            -> $crate::Result<::std::vec::Vec<$crate::UriBuf>>
        }
        $crate::__forward! { flush_caches $own $this $target () }
    };
    (@paths $this:tt $target:tt $own:tt $($method:ident($($uri:ident),+) -> $result:ty;)+) => {
        $($crate::__forward! { $method $own $this $target ($($uri: $crate::Uri<'_>),+) -> $result })+
    };

    // A macro compares two names only by spelling both out.
    (stat [stat $($own:tt)*] $($rest:tt)*) => {};
    (exists [stat $($own:tt)*] $($rest:tt)*) => {};
    (exists [exists $($own:tt)*] $($rest:tt)*) => {};
    (is_dir [stat $($own:tt)*] $($rest:tt)*) => {};
    (is_dir [is_dir $($own:tt)*] $($rest:tt)*) => {};
    (open_read [open_read $($own:tt)*] $($rest:tt)*) => {};
    (list [list $($own:tt)*] $($rest:tt)*) => {};
    (open_write [open_write $($own:tt)*] $($rest:tt)*) => {};
    (open_append [open_append $($own:tt)*] $($rest:tt)*) => {};
    (create_dir [create_dir $($own:tt)*] $($rest:tt)*) => {};
    (delete_file [delete_file $($own:tt)*] $($rest:tt)*) => {};
    (delete_dir [delete_dir $($own:tt)*] $($rest:tt)*) => {};
    (open_region [open_region $($own:tt)*] $($rest:tt)*) => {};
    (publishes_on_close [publishes_on_close $($own:tt)*] $($rest:tt)*) => {};
    (create_dir_all [create_dir_all $($own:tt)*] $($rest:tt)*) => {};
    (delete_all [delete_all $($own:tt)*] $($rest:tt)*) => {};
    (copy [copy $($own:tt)*] $($rest:tt)*) => {};
    (rename [rename $($own:tt)*] $($rest:tt)*) => {};
    (glob [glob $($own:tt)*] $($rest:tt)*) => {};
    (flush_caches [flush_caches $($own:tt)*] $($rest:tt)*) => {};

    ($method:ident [$other:ident $($own:ident)*] $($rest:tt)*) => {
        $crate::__forward! { $method [$($own)*] $($rest)* }
    };
    ($method:ident [] ($this:ident) ($target:expr) ($($name:ident: $type:ty),*) $(-> $result:ty)?) => {
        fn $method(&$this, $($name: $type),*) $(-> $result)? {
            $crate::Filesystem::$method(&$target, $($name),*)
        }
    };
}
