//! `hdfs://` and `viewfs://` for TensorFlow, with no JVM.

#![forbid(unsafe_code)]

mod client;
mod config;
mod errors;
mod mounts;
mod reader;
mod store;
mod writer;

use tf_plugin_remote::prelude::*;

export_plugin! {
    "hdfs" => store::filesystem,
    "viewfs" => store::filesystem,
}
