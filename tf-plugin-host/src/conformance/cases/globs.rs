//! Patterns. The model matches them with the function that TensorFlow's default uses.

use crate::conformance::case::{Cases, OWN_FILES};
use crate::conformance::model::Place;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::{Verdict, expect_names};

const FOUR_FILES: &[Step] = &[Hold("m1"), Hold("m2"), Hold("p1"), Hold("p2")];

const TREE: &[Step] = &[
    CreateDirAll("a/x/deep"),
    CreateDirAll("ab/x"),
    CreateDir("b"),
    CreateDir(".dir"),
    Write("a/1.rec", 1),
    Write("a/1.rec.tmp", 1),
    Write("a/1Xrec", 1),
    Write("a/x/2.rec", 1),
    Write("a/x/deep/3.rec", 1),
    Write("ab/4.rec", 1),
    Write("ab/x/2.rec", 1),
    Write(".dir/5.rec", 1),
    Write(".hidden", 1),
    Write("Ac", 1),
    Write("c", 1),
    Write("abab", 1),
    Write("-", 1),
];

const SPECIAL_NAMES: &[Step] = &[
    CreateDir("d[1]"),
    Write("d[1]/f", 1),
    CreateDir("d1"),
    Write("d1/g", 1),
    Write("a*", 1),
    Write("a?", 1),
    Write("ab", 1),
    Write("a+b", 1),
    Write("{a,b}", 1),
    Write("a", 1),
];

const PATTERNS: [(&str, &[Step], &[&str]); 18] = [
    ("prefix", FOUR_FILES, &["m*"]),
    ("empty_directory", &[], &["m*", "*"]),
    ("the_directory_itself", FOUR_FILES, &[""]),
    ("no_wildcard", FOUR_FILES, &["m1", "m", "absent"]),
    ("no_match", FOUR_FILES, &["u?v*"]),
    ("missing_directory", FOUR_FILES, &["absent/*", "absent/*/x"]),
    ("beneath_a_file", FOUR_FILES, &["m1/*", "m*/*"]),
    (
        "star_stays_in_one_level",
        TREE,
        &["a*", "a/*", "*.rec", "**", "a/**"],
    ),
    (
        "star_matches_hidden_names",
        TREE,
        &["*", "?hidden", ".*", "*/5.rec"],
    ),
    (
        "whole_names_only",
        TREE,
        &["a/*.rec", "a/1.*", "*b", "a*b", "*a*b", "c*", "a/rec*"],
    ),
    ("question_mark", TREE, &["?", "a?", "a?x", "a/?.rec"]),
    (
        "brackets",
        TREE,
        &["[ab]", "[a-c]", "[A]*", "[a-]", "a/[0-9].rec"],
    ),
    ("negated_brackets", TREE, &["[^a]", "[!a]", "[^a-b]*"]),
    (
        "several_levels",
        TREE,
        &["*/*", "*/*.rec", "*/*/*", "a*/*/*/*.rec"],
    ),
    (
        "literal_after_a_wildcard",
        TREE,
        &["*/x", "*/x/2.rec", "*/x/*", "*/absent"],
    ),
    (
        "escapes",
        SPECIAL_NAMES,
        &["a\\*", "a\\?", "\\a", "d\\[1\\]/*", "a[*]", "a[a\\-c]"],
    ),
    (
        "other_signs_are_literal",
        SPECIAL_NAMES,
        &["a+*", "{a,b}*", "(a)*", "a|*"],
    ),
    (
        "matched_names_are_literal",
        SPECIAL_NAMES,
        &["d*/*", "d[1]/*"],
    ),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "get_matching_paths",
        "Dataset.list_files trains on the wrong files, and checkpoint clean-up deletes the wrong \
         ones. The slot gets the whole pattern, and must return whole URIs.",
    );
    for (name, given, patterns) in PATTERNS {
        cases.script(
            name,
            given,
            &Vec::from_iter(patterns.iter().map(|it| Glob(it))),
        );
    }
    cases.add("trailing_slash", OWN_FILES, trailing_slash);
}

/// TensorFlow's default ignores the slash, and a shell takes it to mean directories. Either will
/// do.
fn trailing_slash(t: &mut Sandbox) -> Verdict {
    t.given(&[CreateDir("d"), Write("d/f", 1), Write("f", 1)])?;
    t.require_directories()?;
    let found = t.glob("*/")??.into_iter();
    let trim = |uri: std::ffi::OsString| uri.to_string_lossy().trim_end_matches('/').into();
    let found: Vec<_> = found.map(trim).collect();
    let mut expected = t.model.matches("*");
    if found.len() == 1 {
        expected.retain(|path| t.model.place(path) == Place::Directory);
    }
    expect_names(found, expected.into_iter().map(|path| t.uri(path)))
}
