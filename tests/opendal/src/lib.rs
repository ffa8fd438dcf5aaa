//! The plugin in `docs/writing/opendal.md`.

#![forbid(unsafe_code)]

include!(concat!(env!("OUT_DIR"), "/recipe.rs"));
