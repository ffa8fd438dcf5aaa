//! The conformance suite on each layer alone, and on all of them stacked.

use std::process::ExitCode;

use tf_plugin_host::conformance::{self, Suite};
use tf_plugin_host::this_plugin;

const LAYERS: [&str; 6] = [
    "retry",
    "read_ahead",
    "block_cache",
    "stat_cache",
    "continuity",
    "write_buffer",
];

/// Small enough that the suite's files cross many blocks and chunks, and overflow each budget.
const SMALL: [(&str, &str); 6] = [
    ("READ_AHEAD_MIN_FETCH", "100"),
    ("READ_AHEAD_CHUNK_SIZE", "50000"),
    ("READ_AHEAD_MEMORY", "1MiB"),
    ("BLOCK_CACHE_BLOCK_SIZE", "30000"),
    ("BLOCK_CACHE_CAPACITY", "1MiB"),
    ("WRITE_BUFFER_SIZE", "1000"),
];

fn main() -> ExitCode {
    let suite = |name: &str| {
        let suite = Suite::new(this_plugin!()).scheme("layered").name(name);
        suite.env("TF_PLUGIN_LAYERED_DELAY", "0")
    };
    let alone = LAYERS.map(|layer| suite(layer).env("TF_PLUGIN_LAYERED_LAYERS", layer));
    let small = |suite: Suite, (name, value)| suite.env(format!("TF_PLUGIN_LAYERED_{name}"), value);
    let stacked = [
        suite("stacked"),
        SMALL.into_iter().fold(suite("small"), small),
    ];
    conformance::main(alone.into_iter().chain(stacked))
}
