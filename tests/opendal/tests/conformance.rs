//! The conformance suite, on a flat service and on one with real directories.

use std::process::ExitCode;

use tf_plugin_host::conformance::{self, Profile, Suite};
use tf_plugin_host::this_plugin;

fn main() -> ExitCode {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let suite = |name| {
        Suite::new(this_plugin!())
            .name(name)
            .profile(Profile::ObjectStore)
    };
    // OpenDAL's memory service keeps no times.
    let flat = (suite("flat").root("dalmem:///tests"))
        .expect_fail("mtime::is_now_in_nanoseconds")
        .expect_fail("mtime::advances_with_a_change");
    let directories =
        (suite("directories").root("dalfs:///")).env("TF_PLUGIN_DALFS_ROOT", folder.path());
    conformance::main([flat, directories])
}
