//! Builds the library and runs each conformance case on it as a test.
//!
//! The cases read a temporary local folder. Once the plugin talks to a real store, run
//! `tf-plugin fixture FOLDER`, pack or upload what it writes, and add `fixture = "FOLDER"` and
//! `root = "{{scheme}}://..."`. Then name a folder there in which you are `denied` everything.

tf_plugin_host::conformance!(
    profile = Profile::ReadOnly,
    // The suite makes a local folder that lets no one in, and writes its path here.
    denied = "{{scheme}}://{locked}",
);
