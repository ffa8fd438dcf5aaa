//! Tests of the SDK through its C slots, with the plugin in this process.

#![cfg(test)]
#![forbid(unsafe_code)]

mod aliases;
mod copy_and_rename;
mod options;
mod panics;
mod paths;
mod reading;
mod relay;
mod rig;
mod trees;
mod writing;
