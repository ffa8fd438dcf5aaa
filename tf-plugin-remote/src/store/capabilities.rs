//! A store's shape and limits.

use std::ops::RangeInclusive;

use tf_plugin_sdk::ByteSize;

/// What [`Store::capabilities`](crate::Store::capabilities) says. Start from one of the two shapes.
///
/// ```
/// use tf_plugin_remote::Capabilities;
///
/// let capabilities = Capabilities::flat().delete_batch(100);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Capabilities {
    pub(crate) is_flat: bool,
    pub(crate) is_read_only: bool,
    pub(crate) has_atomic_writes: bool,
    pub(crate) has_atomic_rename: bool,
    pub(crate) sinks_only_append: bool,
    pub(crate) creates_parents: bool,
    pub(crate) keeps_empty_dirs: bool,
    pub(crate) copies_across_authorities: bool,
    pub(crate) smallest_part: u64,
    pub(crate) largest_part: u64,
    pub(crate) most_parts: u64,
    pub(crate) copy_part_size: Option<u64>,
    pub(crate) largest_copy: u64,
    pub(crate) delete_batch: usize,
    pub(crate) marker_suffix: Option<&'static str>,
}

impl Capabilities {
    /// A map from keys to objects, in which a `put` is atomic.
    ///
    /// Any prefix with a key under it is a directory. The kit keeps an empty one with a marker,
    /// the empty object `dir/`.
    pub fn flat() -> Self {
        Self {
            is_flat: true,
            is_read_only: false,
            has_atomic_writes: true,
            has_atomic_rename: true,
            sinks_only_append: false,
            creates_parents: false,
            keeps_empty_dirs: false,
            copies_across_authorities: false,
            smallest_part: 5 << 20,
            largest_part: 4000 << 20,
            most_parts: 10_000,
            copy_part_size: None,
            largest_copy: u64::MAX,
            delete_batch: 1000,
            marker_suffix: None,
        }
    }

    /// A tree of real directories, in which a file's parent must exist.
    ///
    /// Such servers tend to write in place. So if the store has a [`rename`](crate::Store::rename),
    /// the kit puts and copies under a hidden name first, unless there are
    /// [`atomic_writes`](Self::atomic_writes).
    pub fn directories() -> Self {
        Self {
            is_flat: false,
            has_atomic_writes: false,
            ..Self::flat()
        }
    }

    /// Has every change refused with `UNIMPLEMENTED` at once, before any request.
    pub fn read_only(mut self) -> Self {
        self.is_read_only = true;
        self
    }

    /// Says that a `put` or `copy` shows the whole new file or leaves the old one.
    pub fn atomic_writes(mut self) -> Self {
        self.has_atomic_writes = true;
        self
    }

    /// Says that a `rename` onto a file deletes that file first, so that others miss it for an
    /// instant. The kit then asks again for up to 0.3 s when a file that it has seen is not found.
    pub fn non_atomic_rename(mut self) -> Self {
        self.has_atomic_rename = false;
        self
    }

    /// Keeps [`open_sink`](crate::Store::open_sink) for appends, so that they are cheap and an
    /// overwrite is still atomic.
    ///
    /// A new file goes through [`put`](crate::Store::put) at its first flush or its close. If it is
    /// still open then, as an event file is, it grows in place from there on.
    pub fn sinks_only_append(mut self) -> Self {
        self.sinks_only_append = true;
        self
    }

    /// Says that writing a file creates the real directories that it needs.
    pub fn creates_parents(mut self) -> Self {
        self.creates_parents = true;
        self
    }

    /// Says that a flat store may keep real directories underneath, which outlast their keys, as
    /// SeaweedFS does. Deleting or renaming a directory then takes one more request to find them.
    pub fn keeps_empty_dirs(mut self) -> Self {
        self.keeps_empty_dirs = true;
        self
    }

    /// Says that `copy` and `copy_part` reach from one authority to another, as between two buckets
    /// of one server. Otherwise such a copy passes through this process.
    pub fn copies_across_authorities(mut self) -> Self {
        self.copies_across_authorities = true;
        self
    }

    /// Sets the sizes of an upload's parts, of which only the last may be smaller, and how many it
    /// may have. The default is 10,000 of 5 MiB to 4,000 MiB.
    pub fn parts(mut self, sizes: RangeInclusive<ByteSize>, most: u32) -> Self {
        self.smallest_part = sizes.start().bytes().max(1);
        self.largest_part = sizes.end().bytes().max(self.smallest_part);
        self.most_parts = most.max(1).into();
        self
    }

    /// Has a larger file copied with [`copy_part`](crate::Store::copy_part), in parallel parts of
    /// about this size. Without this, that method is never called.
    pub fn copy_part_size(mut self, size: ByteSize) -> Self {
        self.copy_part_size = Some(size.bytes());
        self
    }

    /// Sets the largest file that [`copy`](crate::Store::copy) takes. The default is no limit.
    pub fn largest_copy(mut self, size: ByteSize) -> Self {
        self.largest_copy = size.bytes();
        self
    }

    /// Sets the most keys that [`delete_many`](crate::Store::delete_many) takes. The default is
    /// 1,000.
    pub fn delete_batch(mut self, keys: usize) -> Self {
        self.delete_batch = keys.max(1);
        self
    }

    /// Says that other programs mark the directory `name` of a flat store with an empty object
    /// whose key is `name` and then `suffix`, as Hadoop does with `_$folder$`.
    ///
    /// With an empty suffix the marker is `name` itself, which the store must describe as an
    /// [`Object::dir`](crate::Object::dir). The store must narrow listings by
    /// [prefix](crate::Query::prefix).
    pub fn marker_suffix(mut self, suffix: &'static str) -> Self {
        self.marker_suffix = Some(suffix);
        self
    }
}
