//! Where real servers part from RFC 4918, or from each other. A store for one server needs none of
//! this.

mod delete;
mod download;
mod lookup;
mod transfer;

use tf_plugin_remote::prelude::*;

pub use self::delete::delete_tree;
pub use self::download::download;
pub use self::lookup::{describe, explain_listing, explain_put};
pub use self::transfer::transfer;

/// rclone stores such a file and then cannot find it, and WsgiDAV can take it for another.
pub fn check_path(key: Key) -> Result<Key> {
    match key.path().contains(|it: char| it.is_ascii_control()) {
        true => Err(Error::invalid_argument(
            "the path holds a control character",
        )),
        false => Ok(key),
    }
}

/// The directories above `key`, the nearest first and the root last.
fn parents(key: &Key) -> impl Iterator<Item = Key> {
    let ends = key.path().rmatch_indices('/').map(|(slash, _)| slash);
    let ends = ends.chain((!key.is_root()).then_some(0));
    ends.map(|end| key.with_path(&key.path()[..end]))
}
