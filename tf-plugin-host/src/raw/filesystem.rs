//! The slots of the filesystem table.
//!
//! Every `unsafe` block here calls a slot as the header describes it: on a filesystem that `init`
//! accepted, with strings and a status that the surrounding [`Call`] keeps alive.

use std::ffi::{OsStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{fmt, ptr};

use tf_plugin_sys::{TF_FileStatistics, TF_Filesystem, TF_Status};

use super::buffer::{JUNK, JUNK_WORD};
use super::call::{Call, Monitor};
use super::handles::{Handle, Reader, Region, Writer};
use super::handover::Hooks;
use super::instance::{Instance, Tables};
use super::status::HostStatus;
use super::{Slot, failed};
use crate::{Reply, Result, Stat, Undeleted};

type Path = *const c_char;
type PathSlot = unsafe extern "C" fn(*const TF_Filesystem, Path, *mut TF_Status);
type TwoPathSlot = unsafe extern "C" fn(*const TF_Filesystem, Path, Path, *mut TF_Status);
type OpenSlot<T> = unsafe extern "C" fn(*const TF_Filesystem, Path, *mut T, *mut TF_Status);

/// One scheme's slots. Each method makes exactly one call, and a null slot gives UNIMPLEMENTED.
///
/// Paths reach the plugin as they are, so pass what
/// [`Host::translate`](crate::Host::translate) gives. Out-parameters start as junk.
///
/// `cleanup` runs once the host and all its handles are gone.
pub struct Filesystem(pub(super) Arc<Instance>);

impl Filesystem {
    pub(super) fn init(
        scheme: &str,
        tables: Tables,
        hooks: Hooks,
        monitor: Arc<Monitor>,
    ) -> Result<Self> {
        let init = tables.filesystem.init.ok_or(super::null_slot("init"))?;
        let pointer = Box::into_raw(Box::<TF_Filesystem>::default());
        let mut call = monitor.begin("init", format_args!("{scheme:?}"));
        // SAFETY: a zeroed structure whose address stays the same from here on.
        unsafe { init(pointer, call.status()) };
        if let Err(error) = call.finish() {
            // SAFETY: ours alone, since a failed `init` gets no cleanup.
            drop(unsafe { Box::from_raw(pointer) });
            return Err(error);
        }
        drop(call);
        Ok(Self(Arc::new(Instance {
            pointer,
            tables,
            monitor,
            hooks,
            scheme: scheme.into(),
        })))
    }

    /// Whether the plugin filled `slot`, in the host's layout.
    pub fn has(&self, slot: Slot) -> bool {
        slot.is_filled(self.table())
    }

    /// Calls `new_random_access_file`.
    pub fn new_random_access_file(&self, path: impl AsRef<OsStr>) -> Result<Reader> {
        let open = self.table().new_random_access_file;
        let handle = self.open(Slot::NewRandomAccessFile, open, path.as_ref())?;
        Ok(Reader::new(handle))
    }

    /// Calls `new_writable_file`.
    pub fn new_writable_file(&self, path: impl AsRef<OsStr>) -> Result<Writer> {
        let open = self.table().new_writable_file;
        let handle = self.open(Slot::NewWritableFile, open, path.as_ref())?;
        Ok(Writer::new(handle))
    }

    /// Calls `new_appendable_file`.
    pub fn new_appendable_file(&self, path: impl AsRef<OsStr>) -> Result<Writer> {
        let open = self.table().new_appendable_file;
        let handle = self.open(Slot::NewAppendableFile, open, path.as_ref())?;
        Ok(Writer::new(handle))
    }

    /// Calls `new_read_only_memory_region_from_file`.
    pub fn new_read_only_memory_region_from_file(&self, path: impl AsRef<OsStr>) -> Result<Region> {
        let open = self.table().new_read_only_memory_region_from_file;
        let handle = self.open(Slot::NewReadOnlyMemoryRegionFromFile, open, path.as_ref())?;
        Ok(Region::new(handle))
    }

    /// Calls `create_dir`.
    pub fn create_dir(&self, path: impl AsRef<OsStr>) -> Result<()> {
        self.on_path(Slot::CreateDir, self.table().create_dir, path.as_ref())
    }

    /// Calls `recursively_create_dir`.
    pub fn recursively_create_dir(&self, path: impl AsRef<OsStr>) -> Result<()> {
        let create = self.table().recursively_create_dir;
        self.on_path(Slot::RecursivelyCreateDir, create, path.as_ref())
    }

    /// Calls `delete_file`.
    pub fn delete_file(&self, path: impl AsRef<OsStr>) -> Result<()> {
        self.on_path(Slot::DeleteFile, self.table().delete_file, path.as_ref())
    }

    /// Calls `delete_dir`.
    pub fn delete_dir(&self, path: impl AsRef<OsStr>) -> Result<()> {
        self.on_path(Slot::DeleteDir, self.table().delete_dir, path.as_ref())
    }

    /// Calls `delete_recursively`.
    pub fn delete_recursively(&self, path: impl AsRef<OsStr>) -> Reply<Undeleted> {
        let Some(delete) = self.table().delete_recursively else {
            return failed(Slot::DeleteRecursively.is_null());
        };
        let (mut call, path) = self.begin(Slot::DeleteRecursively, path.as_ref());
        let (mut files, mut dirs) = (JUNK_WORD, JUNK_WORD);
        // SAFETY: see the module's note.
        unsafe { delete(self.0.pointer, path, &mut files, &mut dirs, call.status()) };
        let (status, value) = (call.finish(), Undeleted { files, dirs });
        // Junk that was only added to is still far beyond any real count.
        if files.max(dirs) > i64::MAX as u64 {
            call.violation("did not set both counters, which TensorFlow passes in uninitialised");
        } else if status.is_ok() && value != Undeleted::default() {
            call.violation(format!("reported OK with {value:?}"));
        }
        call.returned(value);
        Reply { value, status }
    }

    /// Calls `rename_file`.
    pub fn rename_file(&self, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> Result<()> {
        let rename = self.table().rename_file;
        self.on_two_paths(Slot::RenameFile, rename, from.as_ref(), to.as_ref())
    }

    /// Calls `copy_file`.
    pub fn copy_file(&self, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> Result<()> {
        let copy = self.table().copy_file;
        self.on_two_paths(Slot::CopyFile, copy, from.as_ref(), to.as_ref())
    }

    /// Calls `path_exists`.
    pub fn path_exists(&self, path: impl AsRef<OsStr>) -> Result<()> {
        self.on_path(Slot::PathExists, self.table().path_exists, path.as_ref())
    }

    /// Calls `paths_exist`, with an array of statuses or with null.
    pub fn paths_exist(
        &self,
        paths: &[impl AsRef<OsStr>],
        with_statuses: bool,
    ) -> Result<(bool, Vec<Result<()>>)> {
        let exist = self.table().paths_exist;
        let exist = exist.ok_or_else(|| Slot::PathsExist.is_null())?;
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        let array = if with_statuses { "statuses" } else { "NULL" };
        let mut call = self
            .0
            .monitor
            .begin("paths_exist", format_args!("{paths:?}, {array}"));
        let mut lent: Vec<_> = paths.iter().map(|path| call.lend(path)).collect();
        let wanted = if with_statuses { paths.len() } else { 0 };
        let statuses: Vec<_> = (0..wanted).map(|_| HostStatus::new()).collect();
        let mut pointers: Vec<_> = statuses.iter().map(HostStatus::pointer).collect();
        let array = with_statuses.then_some(pointers.as_mut_ptr());
        let (array, count) = (array.unwrap_or(ptr::null_mut()), paths.len() as c_int);
        // SAFETY: see the module's note. Both arrays have `count` elements.
        let all = unsafe { exist(self.0.pointer, lent.as_mut_ptr(), count, array) };
        if !statuses.iter().map(HostStatus::pointer).eq(pointers) {
            call.violation("replaced a status in the array, where it must call TF_SetStatus");
        }
        let statuses: Vec<_> = statuses.iter().map(|status| call.read(status)).collect();
        call.returned((
            all,
            Vec::from_iter(statuses.iter().map(crate::error::code_of)),
        ));
        Ok((all, statuses))
    }

    /// Calls `stat`.
    pub fn stat(&self, path: impl AsRef<OsStr>) -> Result<Stat> {
        let stat = self.table().stat.ok_or_else(|| Slot::Stat.is_null())?;
        let (mut call, path) = self.begin(Slot::Stat, path.as_ref());
        let mut out = MaybeUninit::<TF_FileStatistics>::uninit();
        let out = out.as_mut_ptr();
        // SAFETY: see the module's note. The flag is read as a byte, since junk is no `bool`.
        let (length, mtime_nsec, flag) = unsafe {
            out.write_bytes(JUNK, 1);
            stat(self.0.pointer, path, out, call.status());
            let flag = (&raw const (*out).is_directory).cast::<u8>().read();
            ((*out).length, (*out).mtime_nsec, flag)
        };
        call.finish()?;
        for (field, is_junk) in [
            ("length", length as u64 == JUNK_WORD),
            ("mtime_nsec", mtime_nsec as u64 == JUNK_WORD),
            ("is_directory", flag > 1),
        ] {
            if is_junk {
                call.violation(format!(
                    "did not set `{field}`, which TensorFlow passes in uninitialised"
                ));
            }
        }
        let stat = Stat {
            length,
            mtime_nsec,
            is_directory: flag != 0,
        };
        call.returned(stat);
        Ok(stat)
    }

    /// Calls `is_directory`.
    pub fn is_directory(&self, path: impl AsRef<OsStr>) -> Reply<bool> {
        let Some(is_directory) = self.table().is_directory else {
            return failed(Slot::IsDirectory.is_null());
        };
        let (mut call, path) = self.begin(Slot::IsDirectory, path.as_ref());
        // SAFETY: see the module's note.
        let value = unsafe { is_directory(self.0.pointer, path, call.status()) };
        let status = call.finish();
        call.returned(value);
        Reply { value, status }
    }

    /// Calls `get_file_size`.
    pub fn get_file_size(&self, path: impl AsRef<OsStr>) -> Result<u64> {
        let get_size = self.table().get_file_size;
        let get_size = get_size.ok_or_else(|| Slot::GetFileSize.is_null())?;
        let (mut call, path) = self.begin(Slot::GetFileSize, path.as_ref());
        // SAFETY: see the module's note.
        let size = unsafe { get_size(self.0.pointer, path, call.status()) };
        call.finish()?;
        call.returned(size);
        if size < 0 {
            call.violation(format!("reported OK with the size {size}"));
        }
        Ok(size as u64)
    }

    /// Calls `flush_caches`, if it is filled.
    pub fn flush_caches(&self) {
        if let Some(flush) = self.table().flush_caches {
            let _call = self.0.monitor.begin("flush_caches", format_args!(""));
            // SAFETY: see the module's note.
            unsafe { flush(self.0.pointer) };
        }
    }

    pub(super) fn table(&self) -> &tf_plugin_sys::v2_22::TF_FilesystemOps {
        &self.0.tables.filesystem
    }

    pub(super) fn begin(&self, slot: Slot, path: &OsStr) -> (Call<'_>, Path) {
        let mut call = self.0.monitor.begin(slot.name(), format_args!("{path:?}"));
        let path = call.lend(path);
        (call, path)
    }

    fn on_path(&self, slot: Slot, function: Option<PathSlot>, path: &OsStr) -> Result<()> {
        let function = function.ok_or_else(|| slot.is_null())?;
        let (mut call, path) = self.begin(slot, path);
        // SAFETY: see the module's note.
        unsafe { function(self.0.pointer, path, call.status()) };
        call.finish()
    }

    fn on_two_paths(
        &self,
        slot: Slot,
        function: Option<TwoPathSlot>,
        from: &OsStr,
        to: &OsStr,
    ) -> Result<()> {
        let function = function.ok_or_else(|| slot.is_null())?;
        let mut call = self
            .0
            .monitor
            .begin(slot.name(), format_args!("{from:?}, {to:?}"));
        // SAFETY: see the module's note.
        unsafe {
            function(
                self.0.pointer,
                call.lend(from),
                call.lend(to),
                call.status(),
            )
        };
        call.finish()
    }

    fn open<T: Default>(
        &self,
        slot: Slot,
        function: Option<OpenSlot<T>>,
        path: &OsStr,
    ) -> Result<Handle<T>> {
        let function = function.ok_or_else(|| slot.is_null())?;
        let mut handle = Handle::new(Arc::clone(&self.0), path);
        let (mut call, path) = self.begin(slot, path);
        // SAFETY: see the module's note. The handle's structure is zeroed and never moves.
        unsafe { function(self.0.pointer, path, handle.pointer(), call.status()) };
        call.finish()?;
        handle.keep(call.reclaim());
        Ok(handle)
    }
}

impl fmt::Debug for Filesystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filesystem").field(&self.0.scheme).finish()
    }
}
