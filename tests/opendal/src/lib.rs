//! The plugin in `docs/opendal.md`.

#![forbid(unsafe_code)]

include!(concat!(env!("OUT_DIR"), "/recipe.rs"));
