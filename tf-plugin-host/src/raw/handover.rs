//! Memory that the plugin hands to the host, which frees it with the plugin's own hook.

use std::collections::HashSet;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};

use super::buffer::JUNK_WORD;
use super::call::{Call, Monitor};
use crate::os::{is_static, os_string};

/// The plugin's two memory hooks.
#[derive(Clone, Copy)]
pub(super) struct Hooks {
    free: unsafe extern "C" fn(*mut c_void),
    /// Whether the allocate hook itself hands out static memory.
    has_static_arena: bool,
}

impl Hooks {
    pub(super) fn new(
        allocate: unsafe extern "C" fn(usize) -> *mut c_void,
        free: unsafe extern "C" fn(*mut c_void),
        monitor: &Monitor,
    ) -> Self {
        let _call = monitor.begin(
            "plugin_memory_free",
            format_args!("plugin_memory_allocate(8)"),
        );
        // SAFETY: the hooks are a pair, with the meaning of malloc and free.
        let has_static_arena = unsafe {
            let block = allocate(8);
            let is_static = is_static(block);
            free(block);
            is_static
        };
        Self {
            free,
            has_static_arena,
        }
    }
}

/// The blocks handed over in one call.
pub(super) struct Handover {
    hooks: Hooks,
    seen: HashSet<usize>,
    blocks: Vec<*mut c_void>,
}

impl Handover {
    pub(super) fn new(hooks: Hooks) -> Self {
        Self {
            hooks,
            seen: HashSet::new(),
            blocks: Vec::new(),
        }
    }

    /// Takes ownership of a block, or reports why it cannot be freed. Null goes to the hook too.
    pub(super) fn accept<T>(&mut self, call: &Call, what: &str, block: *mut T) {
        let block = block.cast::<c_void>();
        if block.is_null() {
            self.blocks.push(block);
        } else if !self.seen.insert(block.addr()) {
            call.violation(format!(
                "handed over the same memory twice, as {what}. TensorFlow frees it twice"
            ));
        } else if !self.hooks.has_static_arena && is_static(block) {
            call.violation(format!(
                "handed over static memory as {what}. TensorFlow passes it to plugin_memory_free"
            ));
        } else {
            self.blocks.push(block);
        }
    }

    /// # Safety
    /// `string` is terminated.
    pub(super) unsafe fn string(
        &mut self,
        call: &Call,
        what: &str,
        string: *mut c_char,
    ) -> OsString {
        self.accept(call, what, string);
        // SAFETY: the caller's promise.
        os_string(unsafe { CStr::from_ptr(string) }.to_bytes().to_vec())
    }

    /// Reads a listing, as TensorFlow does for every count that is not negative.
    ///
    /// # Safety
    /// `entries` is junk, null, or an array of `count` strings that are null or terminated.
    pub(super) unsafe fn strings(
        &mut self,
        call: &Call,
        entries: *mut *mut c_char,
        count: c_int,
    ) -> Vec<OsString> {
        let Ok(count) = usize::try_from(count) else {
            return Vec::new();
        };
        if entries.addr() as u64 == JUNK_WORD || (entries.is_null() && count > 0) {
            call.violation(format!(
                "returned {count} without setting `entries`, which TensorFlow reads and frees"
            ));
            return Vec::new();
        }
        let mut names = Vec::new();
        for index in 0..count {
            // SAFETY: inside the array, by the caller's promise.
            let entry = unsafe { entries.add(index).read() };
            if entry.is_null() {
                call.violation(format!(
                    "returned {count} but left entry {index} null, which crashes TensorFlow"
                ));
                break;
            }
            // SAFETY: not null, so terminated.
            names.push(unsafe { self.string(call, "an entry", entry) });
        }
        self.accept(call, "the array of entries", entries);
        names
    }

    /// Frees every block. It is traced as a call of its own, since a wrong allocator crashes here.
    pub(super) fn free(self, monitor: &Monitor, origin: &str) {
        if self.blocks.is_empty() {
            return;
        }
        let has_null = self.blocks.iter().any(|block| block.is_null());
        let null = if has_null { ", including NULL" } else { "" };
        let _call = monitor.begin(
            "plugin_memory_free",
            format_args!("what {origin} handed over{null}"),
        );
        for block in self.blocks {
            // SAFETY: the header makes the plugin allocate these for its hook. Each is freed once.
            unsafe { (self.hooks.free)(block) };
        }
    }
}
