//! Compiles the Rust in the README and `docs/` as doctests.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[cfg(doctest)]
#[doc = include_str!("../../../../README.md")]
mod readme {}
