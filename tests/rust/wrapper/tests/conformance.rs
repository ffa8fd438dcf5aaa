//! The conformance suite through `AnyScheme`: on local files, and on another library's scheme.

use std::process::ExitCode;

use tf_plugin_host::conformance::{self, Suite};
use tf_plugin_host::{Crate, this_plugin};

fn main() -> ExitCode {
    let posix = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../plugins/posix");
    let folder = env!("CARGO_TARGET_TMPDIR");
    let suite = |name| Suite::new(this_plugin!()).name(name);
    let relayed = suite("relayed").also(Crate::new(posix));
    let relayed = relayed.root(format!("via://posix/-{folder}"));
    conformance::main([suite("local"), relayed.mirror(folder)])
}
