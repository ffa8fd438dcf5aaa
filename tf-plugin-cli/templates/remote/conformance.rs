//! Builds the library and runs each conformance case on it as a test.
//!
//! The suite puts a proxy in front of `upstream`, and breaks the network there. For your real
//! store, give its address, as in `upstream = "127.0.0.1:9000"`. If it serves a local folder,
//! name that as the `mirror`.

mod server;

tf_plugin_host::conformance!(
    profile = Profile::ObjectStore,
    with = [Ability::AtomicRename, Ability::AtomicAppend],
    upstream = server::start(),
    root = "{{scheme}}://{proxy}/tests",
    denied = "{{scheme}}://{proxy}/denied",
    full = "{{scheme}}://{proxy}/full",
    // With the defaults, the cases would spend minutes in waiting out stalls and outages.
    env = ("{{variable}}_IDLE_TIMEOUT", "2s"),
    env = ("{{variable}}_RETRY_ATTEMPTS", "3"),
    env = ("{{variable}}_RETRY_INITIAL_DELAY", "1ms"),
);
