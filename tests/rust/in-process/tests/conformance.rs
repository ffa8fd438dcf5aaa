//! The suite on a plugin that is linked into this program, with no unsafe code here.

#![forbid(unsafe_code)]

#[path = "../../../../plugins/readonly/src/lib.rs"]
mod readonly;

tf_plugin_host::conformance!(
    plugin = Plugin::in_process(readonly::TF_InitPlugin),
    profile = Profile::ReadOnly,
);
