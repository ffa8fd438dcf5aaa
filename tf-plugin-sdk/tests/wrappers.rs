//! What a plugin on other schemes is made of: cursors, streams, trees and archives.

use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tf_plugin_sdk::{Archives, FileCursor, StreamReader, Tree, prelude::*};

fn noise(len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(len).collect()
}

fn read(file: impl RandomAccessFile, offset: u64, len: usize) -> Result<Vec<u8>, Code> {
    let outcome = <dyn RandomAccessFile>::read_vec(&file, offset, len);
    outcome.map_err(|error| error.code())
}

fn uri(text: &str) -> UriBuf {
    UriBuf::parse(text).unwrap()
}

struct Refusing;

impl RandomAccessFile for Refusing {
    fn read_at(&self, _: u64, _: &mut ReadBuf<'_>) -> Result<()> {
        Err(Error::unauthenticated("who are you?"))
    }
}

#[test]
fn a_cursor_agrees_with_the_standard_one() {
    let (bytes, mut random) = (noise(900_000), fastrand::Rng::with_seed(2));
    let mut whole = FileCursor::new(bytes.clone(), 900_000);
    whole.fill_buf().unwrap();
    let mut ours = whole
        .slice(50..800_000)
        .unwrap()
        .slice(50..700_050)
        .unwrap();
    let mut model = Cursor::new(&bytes[100..700_100]);
    for _ in 0..200 {
        let to = match random.u8(..4) {
            0 => SeekFrom::Start(random.u64(..750_000)),
            1 => SeekFrom::End(random.i64(-750_000..100)),
            2 => SeekFrom::Current(random.i64(-1000..1000)),
            _ => SeekFrom::Current(0),
        };
        assert_eq!(ours.seek(to).ok(), model.seek(to).ok());
        let len = random.choice([0, 1, 5000, 300_000]).unwrap();
        let left = model
            .get_ref()
            .len()
            .saturating_sub(model.position() as usize);
        let at_once = read(ours.clone(), model.position(), len);
        let [mut got, mut expected] = [0, 1].map(|_| vec![0; len.min(left)]);
        ours.read_exact(&mut got).unwrap();
        model.read_exact(&mut expected).unwrap();
        assert!(got == expected && at_once == Ok(expected));
        assert_eq!(ours.fill_buf().unwrap().is_empty(), len >= left);
    }
}

#[test]
fn a_cursor_never_takes_a_failure_or_a_cut_file_for_the_end() {
    let outcome = |mut cursor: FileCursor| {
        let failure = cursor.read_to_end(&mut Vec::new()).unwrap_err();
        (Error::from(failure).code(), read(cursor, 0, 9).unwrap_err())
    };
    let refused = Code::Unauthenticated;
    assert_eq!(outcome(FileCursor::new(Refusing, 4)), (refused, refused));
    let cut = FileCursor::new("abc", 4);
    assert_eq!(cut.slice(2..5).unwrap_err().code(), Code::DataLoss);
    assert_eq!(outcome(cut), (Code::DataLoss, Code::DataLoss));
}

#[test]
fn streams_that_are_read_in_turn_do_not_start_again() {
    let (bytes, opens) = (noise(4000), Arc::new(AtomicUsize::new(0)));
    let (contents, counted) = (bytes.clone(), Arc::clone(&opens));
    let file = Arc::new(StreamReader::new(4000, move || {
        counted.fetch_add(1, Relaxed);
        Ok(Cursor::new(contents.clone()))
    }));
    for step in (0..1000).step_by(100) {
        for offset in [3000, 2000, 1000, 0].map(|start| start + step) {
            let got = read(Arc::clone(&file), offset as u64, 100).unwrap();
            assert_eq!(got, bytes[offset..][..100]);
        }
    }
    assert_eq!(read(file, 4000, 1), Ok(Vec::new()));
    assert_eq!(opens.load(Relaxed), 4);
}

#[test]
fn a_stream_is_checked_to_its_end_by_the_read_of_its_last_byte() {
    let stating = |len| StreamReader::new(len, || Ok(&b"abcd"[..]));
    assert_eq!(read(stating(4), 1, 3), Ok(b"bcd".into()));
    for (len, offset) in [(3, 0), (0, 0), (5, 2), (9, 7)] {
        assert_eq!(read(stating(len), offset, 3), Err(Code::DataLoss), "{len}");
    }
    let refused = || Ok(io::repeat(0).take(3).chain(FileCursor::new(Refusing, 1)));
    let refused = read(StreamReader::new(3, refused), 0, 3);
    assert_eq!(refused, Err(Code::Unauthenticated));
}

#[test]
fn a_new_length_changes_nothing_else() {
    let tagged = |metadata: Metadata| metadata.with_version(Version::new("tag"));
    assert_eq!(
        tagged(Metadata::file(9)).with_len(2),
        tagged(Metadata::file(2))
    );
    assert_eq!(Metadata::dir().with_len(2), Metadata::dir());
}

fn tree_of(items: &[&'static str]) -> Result<Tree> {
    let mut tree = Tree::new();
    for item in items {
        match item.split_once('=') {
            Some((name, text)) => {
                let metadata = Metadata::file(text.len() as u64);
                tree.add_file(name, metadata, move || Ok(Box::new(text)))?;
            }
            None => tree.add_dir(item)?,
        }
    }
    Ok(tree)
}

fn names(fs: &impl Filesystem, pattern: &str) -> Vec<String> {
    let found = fs.glob(&Pattern::parse(pattern).unwrap()).unwrap();
    found.iter().map(UriBuf::to_string).collect()
}

#[test]
fn a_tree_cleans_names_and_implies_directories() {
    let items = [
        "./a//x=1",
        "/../a/y=2",
        "a/z/../x=3",
        "e/",
        "d=",
        "d/f=",
        "a=",
        ".",
    ];
    let tree = tree_of(&items).unwrap();
    assert_eq!(names(&tree, "t:///*"), ["t:///a", "t:///d", "t:///e"]);
    assert_eq!(
        names(&tree, "t:///*/*"),
        ["t:///a/x", "t:///a/y", "t:///d/f"]
    );
    let open = |name| tree.open_read(uri(name).as_uri());
    assert_eq!(read(open("t:///a/x").unwrap(), 0, 9), Ok(b"3".into()));
    for (name, kind) in [
        ("t:///a", io::ErrorKind::IsADirectory),
        ("t:///a/x/y", io::ErrorKind::NotADirectory),
        ("t:///a/z", io::ErrorKind::NotFound),
    ] {
        assert_eq!(open(name).err().unwrap().io_kind(), kind);
    }
}

#[test]
fn a_tree_refuses_to_hide_a_file() {
    for items in [
        ["a=1", "a/b=1"],
        ["a/b=1", "a=1"],
        ["a=1", "a"],
        ["b=", "=1"],
    ] {
        assert_eq!(tree_of(&items).unwrap_err().code(), Code::DataLoss);
    }
}

#[test]
fn a_deep_name_costs_no_more_than_its_length() {
    let mut tree = Tree::new();
    let name = "d/".repeat(100_000);
    tree.add_dir(&name).unwrap();
    assert!(tree.is_dir(uri(&format!("t:///{name}")).as_uri()).unwrap());
}

#[test]
fn archives_are_indexed_once_until_they_change_or_are_evicted() {
    let (folder, indexed) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&indexed);
    let index = move |archive: FileCursor| {
        counted.fetch_add(1, Relaxed);
        let mut tree = Tree::new();
        archive.lines().try_for_each(|line| tree.add_dir(line?))?;
        Ok(tree)
    };
    let options = Options::new("t").with("open_archives", "2");
    let fs = Archives::new(".list", index, &options).unwrap();
    let root = format!("t://{}/folder.list", folder.path().display());
    std::fs::create_dir(folder.path().join("folder.list")).unwrap();
    let write = |name, text| std::fs::write(folder.path().join("folder.list").join(name), text);
    let members = |name: &str| {
        let found = names(&fs, &format!("{root}/{name}/*")).join(" ");
        (
            found.replace(&format!("{root}/"), ""),
            indexed.load(Relaxed),
        )
    };

    write("a.list", "x").unwrap();
    write("b.LIST", "y").unwrap();
    assert_eq!(members("a.list"), ("a.list/x".into(), 1));
    assert_eq!(members("a.*"), ("a.list/x".into(), 1));
    write("a.list", "x\nz").unwrap();
    assert_eq!(members("a.list"), ("a.list/x a.list/z".into(), 2));
    assert_eq!(members("b.LIST"), ("b.LIST/y".into(), 3));
    assert_eq!(members("a.list").1, 4);
    fs.flush_caches();
    assert_eq!(members("a.list").1, 5);
}
