//! Every operation in every situation. `rules.rs` holds the expected statuses.

use crate::conformance::case::{Cases, OWN_FILES, WRITABLE};
use crate::conformance::folder::Mode;
use crate::conformance::profile::Ability;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::Verdict;

type Steps = &'static [Step<'static>];

/// A name, the steps that set the scene, and the path to call on.
const SITUATIONS: [(&str, Steps, &str); 9] = [
    ("missing", &[], "x"),
    ("missing_parent", &[], "absent/x"),
    ("file", &[Write("f", 4)], "f"),
    ("file_still_open", &[Hold("f")], "f"),
    ("beneath_a_file", &[Hold("f")], "f/x"),
    (
        "nested_file",
        &[CreateDirAll("a/b"), Hold("a/b/f")],
        "a/b/f",
    ),
    (
        "beneath_a_nested_file",
        &[CreateDirAll("a/b"), Hold("a/b/f")],
        "a/b/f/x/y",
    ),
    ("empty_directory", &[CreateDir("d")], "d"),
    (
        "full_directory",
        &[
            CreateDir("d"),
            CreateDir("d/c"),
            CreateDir("d/e"),
            Hold("d/f"),
            Hold("d/g"),
        ],
        "d",
    ),
];

type Operation = fn(&'static str) -> Step<'static>;

/// A slot, how to call it, and what a wrong answer does to TensorFlow.
const OPERATIONS: [(&str, Operation, &str); 14] = [
    (
        "new_writable_file",
        |path| Write(path, 3),
        "A write is lost, lands in the wrong place, or raises the wrong exception.",
    ),
    (
        "new_appendable_file",
        |path| Append(path, 3),
        "GFile in mode \"a\" and Dataset.save lose data or raise the wrong exception.",
    ),
    (
        "new_random_access_file",
        Read,
        "Readers get wrong data, or cannot tell a missing file from a failure.",
    ),
    (
        "new_read_only_memory_region_from_file",
        Region,
        "Memory-mapped constants hold wrong data or raise the wrong exception.",
    ),
    (
        "create_dir",
        CreateDir,
        "gfile.mkdir and gfile.makedirs go by this code to tell what is already there.",
    ),
    (
        "recursively_create_dir",
        CreateDirAll,
        "Every checkpoint and summary writer starts with this call, and fails with it.",
    ),
    (
        "delete_file",
        DeleteFile,
        "gfile.remove deletes the wrong thing, or old checkpoints pile up.",
    ),
    (
        "delete_dir",
        DeleteDir,
        "Removing a temporary directory fails, or takes files that were still needed.",
    ),
    (
        "delete_recursively",
        DeleteAll,
        "gfile.rmtree leaves files behind, takes too many, or misreports what it did.",
    ),
    (
        "path_exists",
        Exists,
        "gfile.exists misleads: training restarts from scratch, or looks for a missing checkpoint.",
    ),
    (
        "stat",
        Stat,
        "Sizes and kinds come from here, so whole-file reads, globs and deletes go wrong.",
    ),
    (
        "is_directory",
        IsDirectory,
        "TensorFlow ignores the returned bool, despite its header: OK means a directory. With OK \
         for a file, gfile.rmtree deletes no files and a copy targets file/name.",
    ),
    (
        "get_file_size",
        Size,
        "GFile.read and checkpoint restores read exactly this many bytes.",
    ),
    (
        "get_children",
        List,
        "gfile.listdir, globs and recursive deletes miss files or invent them.",
    ),
];

/// A name, the steps that set the scene, a source and a target.
const TRANSFERS: [(&str, Steps, &str, &str); 23] = [
    ("file", &[Write("f", 4)], "f", "g"),
    ("large_file", &[Write("f", (8 << 20) + 1)], "f", "g"),
    ("file_of_whole_chunks", &[Write("f", 256 << 10)], "f", "g"),
    ("file_still_open", &[Hold("f")], "f", "g"),
    ("file_open_twice", &[Hold("f"), Hold("f")], "f", "g"),
    (
        "between_directories",
        &[CreateDir("a"), CreateDir("b"), Write("a/f", 9)],
        "a/f",
        "b/f",
    ),
    (
        "onto_a_longer_file",
        &[Write("f", 4), Write("g", 5000)],
        "f",
        "g",
    ),
    (
        "onto_a_file_of_equal_size",
        &[Write("f", 40), Write("g", 40)],
        "f",
        "g",
    ),
    (
        "empty_file_onto_a_file",
        &[Write("f", 0), Write("g", 40)],
        "f",
        "g",
    ),
    ("onto_itself", &[Write("f", 40)], "f", "f"),
    (
        "onto_itself_spelled_differently",
        &[Write("f", 40)],
        "f",
        "./f",
    ),
    ("onto_a_directory", &[Hold("f"), CreateDir("d")], "f", "d"),
    (
        "onto_its_own_directory",
        &[CreateDir("d"), Write("d/f", 4)],
        "d/f",
        "d",
    ),
    (
        "into_a_missing_directory",
        &[Write("f", 4)],
        "f",
        "absent/g",
    ),
    (
        "open_file_into_a_missing_directory",
        &[Hold("f")],
        "f",
        "absent/g",
    ),
    ("to_beneath_itself", &[Hold("f"), Hold("f")], "f", "f/x"),
    ("missing", &[], "x", "g"),
    ("missing_onto_itself", &[], "x", "x"),
    ("missing_onto_a_file", &[Write("g", 4)], "x", "g"),
    ("from_beneath_a_file", &[Hold("f")], "f/x", "g"),
    ("empty_directory", &[CreateDir("d")], "d", "g"),
    ("full_directory", TREE, "run-1", "g"),
    (
        "directory_onto_a_file",
        &[CreateDir("d"), Write("d/f", 4), Write("g", 4)],
        "d",
        "g",
    ),
];

/// A tree with hidden files and an empty directory, beside names that begin alike.
const TREE: Steps = &[
    CreateDirAll("run-1/a/b/c"),
    CreateDir("run-1/empty"),
    CreateDir("run-1/.cache"),
    Write("run-1/f", 5),
    Write("run-1/.hidden", 6),
    Write("run-1/..data", 7),
    Write("run-1/.cache/f", 7),
    Write("run-1/a/b/c/f", 8),
    Write("run-1/a/nothing", 0),
    CreateDir("run-10"),
    Write("run-10/f", 9),
    Write("run-1.txt", 10),
];

/// Names that a careless operation on `f` might take too, or use as its temporary file.
const NEIGHBOURS: Steps = &[
    Write("f", 4),
    Write("f0", 5),
    Write("f.index", 6),
    Write("f.tmp", 7),
    Write("g.tmp", 8),
];

pub(super) fn add(cases: &mut Cases) {
    for (slot, operation, consequence) in OPERATIONS {
        cases.group(slot, consequence);
        for (situation, given, path) in SITUATIONS {
            cases.script(situation, given, &[operation(path)]);
        }
        add_extras(cases, slot, operation);
    }

    cases.group(
        "rename_file",
        "Checkpoints and atomic writes end with a rename, and are lost or stale without it.",
    );
    add_transfers(cases, Rename);
    cases.script(
        "directory_onto_a_full_one",
        TREE,
        &[Rename("run-1", "run-10")],
    );
    cases.script("directory_onto_itself", TREE, &[Rename("run-1", "run-1")]);
    cases.script(
        "directory_into_itself",
        TREE,
        &[Rename("run-1", "run-1/a/x")],
    );
    let rename = Rename("d", "e");
    cases.add("directory_of_many_files", WRITABLE, move |t| {
        on_many_files(t, rename)
    });

    cases.group(
        "copy_file",
        "gfile.copy and SavedModel assets end up wrong, or the source is lost.",
    );
    add_transfers(cases, Copy);
    let steps = [Copy("f", "g"), Write("g", 2), Copy("f", "h"), Write("f", 1)];
    cases.script("is_independent_of_its_source", &[Write("f", 4)], &steps);

    cases.group(
        "paths_exist",
        "Env::FilesExist misreports which files are there.",
    );
    let given = [Hold("f"), Hold("g"), CreateDir("d")];
    cases.script("all", &given, &[AllExist(&["f", "g"]), AllExist(&["f"])]);
    cases.script("some", &given, &[AllExist(&["d", "f", "f/x", "x"])]);
    let steps = [
        &["x", "f", "g"][..],
        &["f", "x", "g"],
        &["f", "g", "x"],
        &["x", "y"],
    ];
    cases.script("any_position", &given, &steps.map(AllExist));
    cases.script("empty_list", &[], &[AllExist(&[])]);
}

/// What goes wrong in TensorFlow when this operation does.
pub(super) fn consequence_of(lookup: fn(&str) -> Step) -> &'static str {
    let mut operations = OPERATIONS.iter();
    let found = operations.find(|(_, operation, _)| operation("") == lookup(""));
    found.expect("every lookup is an operation").2
}

fn add_transfers(cases: &mut Cases, transfer: fn(&'static str, &'static str) -> Step<'static>) {
    for (situation, given, from, to) in TRANSFERS {
        cases.script(situation, given, &[transfer(from, to)]);
    }
    cases.script("spares_its_neighbours", NEIGHBOURS, &[transfer("f", "g")]);
}

fn add_extras(cases: &mut Cases, slot: &str, operation: Operation) {
    let chain = [CreateDirAll("a/b"), CreateDirAll("a/b/c/d/e")];
    match slot {
        "new_writable_file" | "delete_file" => {
            cases.script("spares_its_neighbours", NEIGHBOURS, &[operation("f")]);
        }
        "recursively_create_dir" => {
            cases.script("deep", &[], &[operation("a/b/c/d/e")]);
            cases.script("below_a_chain", &chain[..1], &[operation("a/b/c/d/e")]);
            cases.script("beside_a_chain", &chain, &[operation("a/b/c/d/x/y")]);
            cases.script("existing_chain", &chain, &[operation("a/b/c/d/e")]);
        }
        "delete_dir" => {
            let given = [CreateDir("d"), CreateDir("d/e")];
            cases.script("nested", &given, &[operation("d"), operation("d/e")]);
            let given = [CreateDir("d"), Write("d/.hidden", 1)];
            cases.script("with_a_hidden_file", &given, &[operation("d")]);
        }
        "delete_recursively" => {
            cases.script("middle_of_a_chain", &chain, &[operation("a/b/c")]);
            cases.script("spares_its_neighbours", TREE, &[operation("run-1")]);
            let given = [Write("d/e/f", 1), Write("d/g", 1)];
            cases
                .script("implied_directories", &given, &[operation("d")])
                .needs = WRITABLE.unless(Ability::StrictParents);
            cases.add("many_files", WRITABLE, move |t| {
                on_many_files(t, operation("d"))
            });
        }
        "path_exists" | "stat" | "is_directory" => {
            let steps = ["run-", "run-1/a/b/", "run-1/a/no", "run-1", ""].map(operation);
            cases.script("prefix_of_a_name", TREE, &steps);
        }
        "get_children" => {
            cases.script(
                "one_level_only",
                TREE,
                &["run-1", "run-1/a", ""].map(operation),
            );
            cases.add("many_files", OWN_FILES, move |t| {
                on_many_files(t, operation("d"))?;
                t.check(&[Glob("d/*")])
            });
        }
        _ => {}
    }
}

/// Runs a step on a directory of many files.
fn on_many_files(t: &mut Sandbox, step: Step) -> Verdict {
    // Pages usually have 1,000 entries. A store takes too long to fill more than once.
    let count = match step {
        List(_) => 1030,
        DeleteAll(_) if t.mode() == Mode::Posix => 1030,
        _ => 130,
    };
    t.given(&[CreateDir("d")])?;
    let quiet = t.quietly(&format!("writing {count} files"));
    for index in 0..count {
        t.given(&[Write(&format!("d/part-{index:05}"), 0)])?;
    }
    drop(quiet);
    t.step(step)?;
    t.check(&[List(""), List("d"), List("e")])
}
