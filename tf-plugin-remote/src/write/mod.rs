//! Writing and copying files, in bounded memory.

mod copy;
mod files;
mod growing;
mod multipart;
mod part_sizes;
mod spool;
mod uploader;

pub use copy::copy_file;
pub use files::{StreamedFile, UploadedFile};
pub use growing::GrowingFile;
#[cfg(test)]
pub use spool::PAGE;
pub use uploader::Uploader;
