//! `s3://`, `s3a://`, `az://`, `http://` and `https://` for TensorFlow.
//!
//! Each scheme has a cargo feature (`s3`, `az`, `http`), and all are on by default.

#![forbid(unsafe_code)]

#[cfg(not(any(feature = "s3", feature = "az", feature = "http")))]
compile_error!("enable at least one of the features s3, az and http");

#[cfg(feature = "az")]
mod azure;
#[cfg(any(feature = "s3", feature = "az"))]
mod checksum;
mod environment;
#[cfg(any(feature = "s3", feature = "az"))]
mod failure;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "http")]
mod web;

use environment::Environment;
use tf_plugin_sdk::prelude::*;

/// The services take thousands of requests a second, so the link alone decides how many pay.
#[cfg(any(feature = "s3", feature = "az"))]
const MOST_FETCHES: usize = 128;

export_plugin! {
    #[cfg(feature = "s3")]
    "s3" => |options: &Options| s3::filesystem(options, &Environment::of_process()),
    #[cfg(feature = "s3")]
    "s3a" => tf_plugin_sdk::Scheme::alias_of("s3"),
    #[cfg(feature = "az")]
    "az" => |options: &Options| azure::filesystem(options, &Environment::of_process()),
    #[cfg(feature = "http")]
    "http" => web_scheme(),
    #[cfg(feature = "http")]
    "https" => web_scheme(),
}

#[cfg(feature = "http")]
fn web_scheme() -> tf_plugin_sdk::Scheme {
    let filesystem = |options: &Options| web::filesystem(options, &Environment::of_process());
    tf_plugin_sdk::Scheme::new(filesystem).verbatim_uris()
}
