//! A second process uses the same plugin on the same folder, as a distributed job's workers do.
//!
//! Whatever a local disk would do passes. So does ABORTED, which tells the caller to try again.

mod readers;
mod writers;

pub(in crate::conformance) use readers::sizes_around_buffers;

use crate::conformance::case::Cases;

pub(super) fn add(cases: &mut Cases) {
    readers::add(cases);
    writers::add(cases);
}
