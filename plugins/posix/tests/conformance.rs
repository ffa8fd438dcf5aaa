//! The conformance suite, on the built library.

tf_plugin_host::conformance!(denied = "posix://{locked}");
