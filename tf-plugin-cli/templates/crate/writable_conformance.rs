//! Builds the library and runs each conformance case on it as a test.
//!
//! The cases work in a temporary local folder. Once the plugin talks to a real store, say where
//! they may write, as in `root = "{{scheme}}://bucket/tests"`. Then name a folder there in which
//! you are `denied` everything, and one that is too `full` for a file of 1 MiB.

// The suite makes a local folder that lets no one in, and writes its path for `{locked}`.
tf_plugin_host::conformance!(denied = "{{scheme}}://{locked}");
