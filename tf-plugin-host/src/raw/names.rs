//! The slots that answer with names, which the host must copy and free.

use std::ffi::{OsStr, OsString, c_char, c_int};
use std::ptr;

use tf_plugin_sys::{TF_Filesystem, TF_Status};

use super::buffer::JUNK_WORD;
use super::call::Call;
use super::handover::Handover;
use super::{Filesystem, Slot, failed};
use crate::{Code, Error, Reply, Result};

type ListSlot = unsafe extern "C" fn(
    *const TF_Filesystem,
    *const c_char,
    *mut *mut *mut c_char,
    *mut TF_Status,
) -> c_int;

impl Filesystem {
    /// Calls `translate_name`. A null result, which aborts TensorFlow, gives INTERNAL.
    pub fn translate_name(&self, uri: impl AsRef<OsStr>) -> Result<OsString> {
        let translate = self.table().translate_name;
        let translate = translate.ok_or_else(|| Slot::TranslateName.is_null())?;
        let (mut call, uri) = self.begin(Slot::TranslateName, uri.as_ref());
        // SAFETY: the filesystem is live, and the call keeps its arguments alive.
        let result = unsafe { translate(self.0.pointer, uri) };
        if result.is_null() || call.has_lent(result) {
            let problem = "returned null or its own argument. TensorFlow needs a new string";
            call.violation(problem);
            return Err(Error::new(
                Code::Internal,
                format!("translate_name {problem}"),
            ));
        }
        let mut handover = Handover::new(self.0.hooks);
        // SAFETY: the header requires a terminated string.
        let path = unsafe { handover.string(&call, "the translated name", result) };
        call.returned(&path);
        drop(call);
        handover.free(&self.0.monitor, "translate_name");
        Ok(path)
    }

    /// Calls `get_children`. An entry that is empty, `.` or `..`, or that has a slash before its
    /// end, is a violation and is withheld, so that no recursive delete leaves its directory.
    pub fn get_children(&self, path: impl AsRef<OsStr>) -> Reply<Vec<OsString>> {
        self.list(Slot::GetChildren, self.table().get_children, path.as_ref())
    }

    /// Calls `get_matching_paths`. This slot alone gets the whole URI, untranslated.
    pub fn get_matching_paths(&self, pattern: impl AsRef<OsStr>) -> Reply<Vec<OsString>> {
        let glob = self.table().get_matching_paths;
        self.list(Slot::GetMatchingPaths, glob, pattern.as_ref())
    }

    fn list(&self, slot: Slot, function: Option<ListSlot>, path: &OsStr) -> Reply<Vec<OsString>> {
        let Some(function) = function else {
            return failed(slot.is_null());
        };
        let (mut call, path) = self.begin(slot, path);
        let mut entries = ptr::without_provenance_mut(JUNK_WORD as usize);
        // SAFETY: the filesystem is live, and the call keeps its arguments alive.
        let count = unsafe { function(self.0.pointer, path, &mut entries, call.status()) };
        let status = call.finish();
        if status.is_ok() != (count >= 0) {
            let verdict = if status.is_ok() { "OK" } else { "an error" };
            call.violation(format!(
                "returned {count} with {verdict}. The count must be -1 exactly when the call \
                 fails, because TensorFlow reads and frees `entries` by the count alone"
            ));
        }
        let mut handover = Handover::new(self.0.hooks);
        // SAFETY: the header requires `count` strings, and `strings` recognises junk and null.
        let mut value = unsafe { handover.strings(&call, entries, count) };
        call.returned(&value[..value.len().min(12)]);
        if slot == Slot::GetChildren {
            value.retain(|name| is_bare_name(&call, name));
        }
        drop(call);
        handover.free(&self.0.monitor, slot.name());
        Reply { value, status }
    }
}

/// Reports a name that is not bare, and says whether it is safe to pass on.
fn is_bare_name(call: &Call, name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    let stem = bytes.strip_suffix(b"/").unwrap_or(bytes);
    let is_safe = !matches!(stem, b"" | b"." | b"..") && !stem.contains(&b'/');
    if !is_safe || stem != bytes {
        call.violation(format!(
            "listed {name:?}, which is not a bare name. TensorFlow joins it to the directory, so \
             globs miss it and a recursive delete can go astray"
        ));
    }
    is_safe
}
