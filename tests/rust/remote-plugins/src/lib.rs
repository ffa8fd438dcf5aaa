//! The plugin `toy://host:port/path` and its server, which prove the suite's groups `network`,
//! `denied` and `full`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TOY_BUG` | One bug by name, or `METHOD:LIE` to make one method lie about a failure |
//! | `TOY_ATTEMPTS` | How often to try a request. Above 1, connections are also kept open |
//! | `TOY_PROTOCOL` | What stands in place of `HTTP/1.1` |
//! | `TOY_TIMEOUT_MS` | How long to wait for the server |
//! | `TOY_SERVER` | Where to connect, in place of the URI's host |

mod bugs;
mod client;
mod filesystem;
mod message;
pub mod server;

tf_plugin_sdk::export_plugin! { "toy" => || Ok(filesystem::Toy::default()) }
