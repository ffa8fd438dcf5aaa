//! What users can tune, and a plugin's own defaults for it.

use std::time::Duration;

use tf_plugin_sdk::ByteSize;

/// A plugin's own defaults for the kit's options, for [`filesystem_with`](crate::filesystem_with).
///
/// Users override each field but `endpoint` with the [option](tf_plugin_sdk::Options) of its name.
///
/// ```
/// let mut settings = tf_plugin_remote::Settings::default();
/// settings.concurrency = 4;
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Whatever decides which server a URI means, or any constant if URIs alone do. Without it,
    /// processes share the disk cache only if they have the same options and environment.
    pub endpoint: String,
    /// A request fails when no byte has moved for this long. The default is 20 s.
    pub idle_timeout: Duration,
    /// The most requests in flight for one copy, glob or delete, and for all uploads to one host.
    /// The default is 16.
    pub concurrency: usize,
    /// The most requests of all kinds in flight to one authority, a download until its body has
    /// ended. The others wait, with no idle timeout. The default is 0, for no limit.
    pub max_requests: usize,
    /// The size of an upload's parts. The default is 8 MiB.
    pub part_size: ByteSize,
    /// How many of a file's first bytes an open fetches along with its size, so that reading a
    /// small file takes one round trip. The default is 64 KiB, and the most 1 MiB.
    pub preview_size: ByteSize,
    /// The most that one of a read's parallel requests asks for. The default is 4 MiB.
    pub read_ahead_chunk_size: ByteSize,
    /// The most requests that fetch ahead, for all files together. With 1 there are none, and no
    /// read is split. The default is 16. Beyond that, the kit makes as many as the link rewards.
    pub read_ahead_concurrency: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            endpoint: String::new(),
            idle_timeout: Duration::from_secs(20),
            concurrency: 16,
            max_requests: 0,
            part_size: ByteSize::mib(8),
            preview_size: ByteSize::kib(64),
            read_ahead_chunk_size: ByteSize::mib(4),
            read_ahead_concurrency: 16,
        }
    }
}
