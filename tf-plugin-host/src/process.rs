//! This process's own functions and variables.

use std::ffi::{OsStr, OsString};
use std::{env, mem};

use tf_plugin_sys::signature::TF_InitPlugin;

/// Any function will do. In a static, it has one address wherever it is named.
static LANDMARK: fn(&OsStr, Option<&OsStr>) = set_variable;

/// Where a function of this program is, in terms that hold for every copy of the program.
pub(crate) fn offset_of(entry: TF_InitPlugin) -> usize {
    (entry as usize).wrapping_sub(LANDMARK as usize)
}

/// The inverse of [`offset_of`], for an offset that a copy of this program sent.
pub(crate) fn entry_at(offset: usize) -> TF_InitPlugin {
    let address = (LANDMARK as *const ()).wrapping_byte_add(offset);
    // SAFETY: a program is loaded in one piece, so the same function lies at the same distance.
    unsafe { mem::transmute::<*const (), TF_InitPlugin>(address) }
}

/// Environment variables of this process, which get their old values back on drop.
pub(crate) struct Variables(Vec<(OsString, Option<OsString>)>);

impl Variables {
    /// Only for `TF_PLUGIN_DEBUG`, between two cases.
    pub(crate) fn set(variables: Vec<(OsString, OsString)>) -> Self {
        let replace = |(name, value): (OsString, OsString)| {
            let old = env::var_os(&name);
            set_variable(&name, Some(&value));
            (name, old)
        };
        Self(variables.into_iter().map(replace).collect())
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for (name, old) in self.0.iter().rev() {
            set_variable(name, old.as_deref());
        }
    }
}

fn set_variable(name: &OsStr, value: Option<&OsStr>) {
    // SAFETY: this program's own threads read the environment under the standard library's lock.
    // The plugin does not share that lock, and no call into it is under way.
    unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    }
}
