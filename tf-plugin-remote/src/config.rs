//! The kit's options, as the user has set them.

use std::time::Duration;

use tf_plugin_sdk::__private::positive;
use tf_plugin_sdk::layers::Retry;
use tf_plugin_sdk::layers::plan::Limits;
use tf_plugin_sdk::{ByteSize, Error, Options, Result, Stats, UriBuf};

use crate::settings::Settings;

const LARGEST_PREVIEW: u64 = 1 << 20;
/// No machine has this much, and within it no sum of sizes and an offset overflows.
const LARGEST_SIZE: u64 = 1 << 50;
/// What the kit's HTTP client reads, and most others too.
const NETWORK_VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_",
];

pub struct Config {
    pub retry: Retry,
    /// How long a request is repeated for, in place of a number of attempts.
    pub retry_timeout: Option<Duration>,
    pub idle_timeout: Duration,
    pub concurrency: usize,
    /// 0 is no limit.
    pub max_requests: usize,
    pub part_size: u64,
    pub upload_memory: u64,
    pub flush_interval: Duration,
    pub preview_size: u64,
    pub reading: Limits,
    pub immutable: Vec<UriBuf>,
    pub stats: Stats,
}

impl Config {
    pub fn read(defaults: &Settings, options: &Options) -> Result<Self> {
        options.watch_variables(NETWORK_VARIABLES);
        let size = |name, default| options.fixed(name, default).map(ByteSize::bytes);
        let useful = |name, default, least| {
            let size = options.size(name, default, ByteSize::kib(least));
            size.map(|size| size.bytes().min(LARGEST_SIZE))
        };
        let memory = |name, mebibytes| useful(name, ByteSize::mib(mebibytes), 64);
        let chunk_size = "read_ahead_chunk_size";
        positive(options, chunk_size, defaults.read_ahead_chunk_size)?;
        let chunk_size = useful(chunk_size, defaults.read_ahead_chunk_size, 1)?;
        let min_fetch = size("read_ahead_min_fetch", ByteSize::kib(64))?;
        let fetches = positive(
            options,
            "read_ahead_concurrency",
            defaults.read_ahead_concurrency,
        )?;
        Ok(Self {
            // Patient, because TensorFlow takes a failure to find a checkpoint for a reason to
            // start from scratch.
            retry: Retry::new().attempts(10).with_options(options)?,
            retry_timeout: options.fixed("retry_timeout", None)?,
            idle_timeout: positive(options, "idle_timeout", defaults.idle_timeout)?,
            concurrency: positive(options, "concurrency", defaults.concurrency)?.min(1 << 16),
            max_requests: options
                .fixed("max_requests", defaults.max_requests)?
                .min(1 << 16),
            part_size: size("part_size", defaults.part_size)?,
            upload_memory: memory("upload_memory", 96)?,
            flush_interval: options.fixed("flush_interval", Duration::ZERO)?,
            preview_size: size("preview_size", defaults.preview_size)?.min(LARGEST_PREVIEW),
            reading: Limits::new(
                min_fetch,
                chunk_size,
                fetches,
                memory("read_ahead_memory", 128)?,
            ),
            immutable: prefixes(options, "immutable")?,
            stats: options.stats(),
        })
    }
}

fn prefixes(options: &Options, name: &str) -> Result<Vec<UriBuf>> {
    let parse = |text: String| {
        // People write a directory's contents as a glob, and quote items one by one.
        let text = text.trim_matches(['"', '\'']);
        let text = text
            .strip_suffix("/**")
            .or(text.strip_suffix("/*"))
            .unwrap_or(text);
        UriBuf::parse(text).map_err(|_| {
            let expected = "whole URIs of directories, with commas between them";
            Error::invalid_argument(format!("the option {name} must list {expected}"))
        })
    };
    let texts = options.fixed::<Vec<String>>(name, Vec::new())?;
    texts.into_iter().map(parse).collect()
}
