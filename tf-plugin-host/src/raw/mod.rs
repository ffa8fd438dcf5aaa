//! One slot at a time, with arguments of your choosing.
//!
//! [`Host::raw`](crate::Host::raw) gives a scheme's [`Filesystem`]. Its methods have the header's
//! names, translate nothing and apply no defaults. The file handles are already raw:
//! [`Writer`](crate::Writer) can be closed twice or dropped unclosed, and
//! [`Reader::read_counted`](crate::Reader::read_counted) shows the count that the plugin returned.

mod buffer;
pub(crate) mod call;
pub(crate) mod errno;
mod filesystem;
pub(crate) mod handles;
mod handover;
mod instance;
mod names;
mod options;
pub(crate) mod registration;
mod status;
pub(crate) mod symbols;

use std::fmt;

pub use filesystem::Filesystem;

use crate::{Code, Error, Reply};

macro_rules! slots {
    ($($variant:ident = $field:ident,)*) => {
        /// An optional slot of the filesystem table that TensorFlow calls. Prints as in the header.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Slot {
            $(#[doc = concat!("`", stringify!($field), "`")] $variant,)*
        }

        impl Slot {
            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($field),)*
                }
            }

            fn is_filled(self, table: &tf_plugin_sys::v2_22::TF_FilesystemOps) -> bool {
                match self {
                    $(Self::$variant => table.$field.is_some(),)*
                }
            }
        }
    };
}

slots! {
    NewRandomAccessFile = new_random_access_file,
    NewWritableFile = new_writable_file,
    NewAppendableFile = new_appendable_file,
    NewReadOnlyMemoryRegionFromFile = new_read_only_memory_region_from_file,
    CreateDir = create_dir,
    RecursivelyCreateDir = recursively_create_dir,
    DeleteFile = delete_file,
    DeleteDir = delete_dir,
    DeleteRecursively = delete_recursively,
    RenameFile = rename_file,
    CopyFile = copy_file,
    PathExists = path_exists,
    PathsExist = paths_exist,
    Stat = stat,
    IsDirectory = is_directory,
    GetFileSize = get_file_size,
    TranslateName = translate_name,
    GetChildren = get_children,
    GetMatchingPaths = get_matching_paths,
    FlushCaches = flush_caches,
    SetFilesystemConfiguration = set_filesystem_configuration,
}

impl Slot {
    pub(crate) fn is_null(self) -> Error {
        null_slot(self.name())
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

fn null_slot(name: &str) -> Error {
    Error::new(Code::Unimplemented, format!("the {name} slot is null"))
}

/// The reply of a call that never reached the plugin.
pub(crate) fn failed<T: Default>(error: Error) -> Reply<T> {
    Reply {
        value: T::default(),
        status: Err(error),
    }
}
