//! Name translation, and names that tempt a plugin to change them.

use std::ffi::OsString;

use crate::conformance::case::{Cases, EVERY_MODE, FRESH_FILES, OWN_FILES};
use crate::conformance::folder::Mode;
use crate::conformance::profile::Ability;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Stop, Verdict, describe, ensure, expect_bytes, expect_eq, expect_names, if_supported,
    implemented,
};
use crate::error::code_of;
use crate::{Code, os, uri};

/// Each group has names that a careless plugin would confuse with one another.
const GROUPS: [(&str, &[&str]); 10] = [
    ("spaces", &["a", "a b", "a ", " a", "a+b"]),
    (
        "percent_signs",
        &["a b", "a%20b", "a%2Fb", "100%", "%s%s%s%n"],
    ),
    ("url_signs", &["a", "a?b=c", "a#b", "a&b;c", "u@h:1", "a:b"]),
    ("glob_signs", &["ab", "a*", "a?", "a[b]"]),
    (
        "shell_signs",
        &["$HOME", "~", "-rf", "it's", "\"a\"", "<a>|b"],
    ),
    ("dots", &["a", ".a", "..a", "a.", "a..b", "..."]),
    ("letter_case", &["name", "Name", "NAME"]),
    ("unicode", &["caf\u{e9}", "cafe\u{301}", "数据", "🦀"]),
    ("backslashes", &["ab", "a\\b", "a\\"]),
    ("control_characters", &["a", "a\nb", "a\tb", "a\r"]),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "translate_name",
        "Two spellings of one path reach different files. Every other slot gets this result.",
    );
    cases.add("cleans_paths", OWN_FILES, cleans_paths);
    cases.add("bare_scheme", OWN_FILES, bare_scheme);
    cases.add("is_repeatable", EVERY_MODE, |t| {
        let first = t.host.translate(t.uri("f"))?;
        t.host.translate(t.uri("a/longer/path"))?;
        expect_eq(
            "the same translation,",
            t.host.translate(t.uri("f"))?,
            first,
        )
    });
    let given = [CreateDir("d"), Write("d/f", 4)];
    let steps = [
        Read("d//f"),
        Stat("./d/./f"),
        Size("d/x/../f"),
        List("d/"),
        Exists("d/."),
    ];
    cases.script("unclean_lookups", &given, &steps);
    let steps = [
        CreateDir("c/"),
        CreateDirAll("e//x/"),
        Write("d/x/../g", 1),
        DeleteAll("d/"),
    ];
    cases.script("unclean_changes", &given, &steps);

    cases.group(
        "names",
        "A file is stored under, or read from, another file's name.",
    );
    for (name, names) in GROUPS {
        cases.add(name, OWN_FILES, move |t| keeps_apart(t, names));
    }
    cases.add("long", OWN_FILES, |t| {
        let stem = "n".repeat(199);
        keeps_apart(t, &[&format!("{stem}1"), &format!("{stem}2")])
    });
    cases.add("longest", OWN_FILES.and(Ability::LongNames), |t| {
        let name = "n".repeat(255);
        t.given(&[Write(&name, 1)])?;
        t.verify(&[&name, &name[1..]])
    });
    cases.add("deep", OWN_FILES, deep);
    cases.add("too_long", EVERY_MODE, too_long);
    cases.add("not_utf8", FRESH_FILES.and(Ability::AnyName), not_utf8);
}

/// A translation may keep the scheme and host, or add a prefix, so all is relative to the folder's.
fn cleans_paths(t: &mut Sandbox) -> Verdict {
    t.require_directories()?;
    let base = t.host.translate(t.uri(""))?;
    for (spelling, clean) in [
        ("f", "/f"),
        ("d/f", "/d/f"),
        ("./f", "/f"),
        ("p/q/../r/./s/.//.///t/f", "/p/r/s/t/f"),
        ("a/b/c/../../d/", "/a/d"),
        ("d/..", ""),
    ] {
        let mut expected = base.clone();
        expected.push(clean);
        expect_eq(
            "the translation",
            t.host.translate(t.uri(spelling))?,
            expected,
        )?;
    }
    Ok(())
}

fn bare_scheme(t: &mut Sandbox) -> Verdict {
    t.require_directories()?;
    let translate = |rest| t.host.translate(format!("{}://{rest}", t.folder.scheme));
    let path = uri::split(t.folder.uri.as_bytes()).1;
    let drops_origin = t.host.translate(t.uri(""))?.as_encoded_bytes() == path;
    let trimmed = |name: &OsString| name.to_string_lossy().trim_end_matches('/').to_owned();
    let root = translate("/")?;
    for rest in ["", "/", "//", "/.", "/.."] {
        let translated = translate(rest)?;
        if drops_origin {
            expect_eq("the translation", translated, "/".into())?;
        } else {
            expect_eq("the translation", trimmed(&translated), trimmed(&root))?;
        }
    }
    Ok(())
}

fn keeps_apart(t: &mut Sandbox, names: &[&str]) -> Verdict {
    t.require_names(names)?;
    let mut stored = Vec::new();
    for &name in names {
        // A store may refuse a name, but never change it.
        if t.mode().is_writable()
            && !t.claims(Ability::AnyName)
            && let Err(error) = t.host.write(t.uri(name), "")
            && error.code() == Code::InvalidArgument
        {
            t.warn(format!("the name {name:?} is refused"));
            continue;
        }
        t.given(&[Write(name, 10 + stored.len())])?;
        stored.push(name);
    }
    if stored.is_empty() {
        return Err(Stop::skip("the plugin refuses all of these names"));
    }
    for &name in &stored {
        t.check(&[Read(name), Stat(name)])?;
    }
    t.verify(&[])?;
    if_supported(t.check(&[Glob("*")]))?;
    if !t.mode().is_writable() {
        return Ok(());
    }
    for name in stored {
        let inside = format!("{name}/{name}");
        let steps = [
            Rename(name, "moved"),
            CreateDirAll(name),
            Copy("moved", &inside),
            List(name),
        ];
        steps
            .into_iter()
            .try_for_each(|step| t.step(step).map(drop))?;
        t.check(&[DeleteAll(name), Read(&inside)])?;
    }
    Ok(())
}

fn deep(t: &mut Sandbox) -> Verdict {
    // Past a buffer of 1,024 bytes, except where that is the limit of a key.
    let levels = if t.claims(Ability::LongNames) { 40 } else { 18 };
    let directory = vec!["a-directory-with-a-long-name"; levels].join("/");
    let [first, second] = ["1", "2"].map(|name| format!("{directory}/{name}"));
    t.given(&[
        CreateDirAll(&directory),
        Write(&first, 4),
        Write(&second, 5),
    ])?;
    t.check(&[Read(&first), Stat(&second)])?;
    if_supported(t.check(&[List(&directory), Glob(&format!("{directory}/*"))]))?;
    if t.mode().is_writable() {
        t.step(DeleteAll("a-directory-with-a-long-name"))?;
        t.verify(&[&first])?;
    }
    Ok(())
}

fn too_long(t: &mut Sandbox) -> Verdict {
    let found = implemented(t.host.stat(t.uri(&"n".repeat(300))))?;
    ensure(found.is_err(), "an error for a name that no file has", "OK")
}

fn not_utf8(t: &mut Sandbox) -> Verdict {
    t.require_directories()?;
    let names = [b"caf\xE9", b"caf\xE8"].map(|name| os::os_string(name.to_vec()));
    if names[0] == names[1] {
        return Err(Stop::skip("on Windows every name is text"));
    }
    t.require_names(&names)?;
    let uri = |name: &OsString| OsString::from_iter([t.uri("").as_ref(), "/".as_ref(), &**name]);
    let uris = names.each_ref().map(uri);
    let missing = t.host.stat(&uris[0]);
    if code_of(&missing) == Some(Code::InvalidArgument) {
        return Err(Stop::skip("the plugin refuses names that are not UTF-8"));
    }
    let is_missing = code_of(&implemented(missing.clone())?) == Some(Code::NotFound);
    ensure(is_missing, "NOT_FOUND", describe(&missing))?;
    for (name, uri) in names.iter().zip(&uris) {
        match (t.mode(), &t.folder.local) {
            (Mode::Planted, Some(local)) => {
                std::fs::write(local.join(name), name.as_encoded_bytes())?
            }
            _ => t.host.write(uri, name.as_encoded_bytes())?,
        }
    }
    t.host.flush_caches();
    for (name, uri) in names.iter().zip(&uris) {
        expect_bytes(&t.host.read(uri)?, name.as_encoded_bytes())?;
    }
    expect_names(t.host.list(t.uri(""))?, names)
}
