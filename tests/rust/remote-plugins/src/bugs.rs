//! The one bug that `TOY_BUG` names.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, thread};

use tf_plugin_sdk::prelude::*;

static BUG: LazyLock<String> = LazyLock::new(|| env::var("TOY_BUG").unwrap_or_default());

pub fn has(bug: &str) -> bool {
    *BUG == bug
}

/// Passes on the result of `method`, unless the network has failed it and it is the one that lies.
pub fn report<T>(method: &str, result: Result<T>, pretence: impl FnOnce() -> T) -> Result<T> {
    static IS_BROKEN: AtomicBool = AtomicBool::new(false);
    let Some((_, lie)) = BUG.split_once(':').filter(|(liar, _)| *liar == method) else {
        return result;
    };
    let code = result.as_ref().err().map(Error::code);
    if !matches!(code, Some(Code::Unavailable | Code::PermissionDenied)) && !IS_BROKEN.load(Relaxed)
    {
        return result;
    }
    match lie {
        "not_found" => Err(Error::new(Code::NotFound, "it must be missing")),
        "pretends" => Ok(pretence()),
        "hangs" => loop {
            thread::park();
        },
        "stays_broken" => {
            IS_BROKEN.store(true, Relaxed);
            Err(Error::unavailable("it failed once"))
        }
        _ => result,
    }
}
