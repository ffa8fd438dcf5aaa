//! `via:///path` is a local file, and `via://s3/bucket/key` is `s3://bucket/key`.

#![forbid(unsafe_code)]

tf_plugin_sdk::export_plugin! { "via" => || Ok(tf_plugin_sdk::AnyScheme::by_host()) }
