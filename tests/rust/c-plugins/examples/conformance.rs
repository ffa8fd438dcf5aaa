//! The one-line macro as a program, so that `tests/commands.rs` can watch it from outside.

tf_plugin_host::conformance!(
    plugin = Plugin::library(c_plugins::VARIANTS),
    env = ("LANG", "C")
);
