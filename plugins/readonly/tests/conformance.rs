//! The conformance suite, on the built library.

tf_plugin_host::conformance!(profile = Profile::ReadOnly, denied = "readonly://{locked}");
