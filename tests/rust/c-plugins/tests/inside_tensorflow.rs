//! The host refuses to start beside a real TensorFlow. This test needs a process of its own.

use tf_plugin_host::{Host, Plugin};

#[test]
#[allow(unsafe_code)]
fn loading_is_an_error_even_where_tensorflows_symbols_are_not_global() {
    // SAFETY: the library is ours, and has no constructors.
    let _tensorflow = unsafe { libloading::Library::new(c_plugins::IMPOSTOR) }.unwrap();
    let error = Host::load(Plugin::library(c_plugins::CORRECT)).unwrap_err();
    assert!(error.message().contains("inside a plugin"), "{error}");
}
