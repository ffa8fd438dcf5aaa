//! The cases, by subject.

mod denied;
mod disk;
mod fixture;
mod fork;
mod full;
mod globs;
mod jobs;
mod leaks;
mod mirror;
mod names;
mod network;
mod operations;
mod random;
mod reading;
mod registration;
mod rivals;
mod threads;
mod times;
mod trouble;
mod writing;

use std::sync::LazyLock;

pub(super) use registration::{NAME as REGISTRATION, judge as judge_registration, reads_a_file};
pub(super) use rivals::sizes_around_buffers;

use super::case::{Case, Cases};

pub(super) fn all() -> &'static [Case] {
    static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
        let mut cases = Cases::default();
        for add in [
            registration::add,
            jobs::add,
            random::add,
            operations::add,
            reading::add,
            writing::add,
            globs::add,
            names::add,
            times::add,
            fixture::add,
            disk::add,
            trouble::add,
            mirror::add,
            denied::add,
            full::add,
            leaks::add,
            fork::add,
            threads::add,
            rivals::add,
            network::add,
        ] {
            add(&mut cases);
        }
        cases.list
    });
    &CASES
}

pub(super) fn named(name: &str) -> &'static Case {
    let case = all().iter().find(|case| case.name == name);
    case.expect("a worker is a copy of its supervisor")
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_unique() {
        let mut names = std::collections::HashSet::new();
        for case in super::all() {
            assert!(names.insert(&case.name), "{}", case.name);
        }
    }
}
