//! Reads and memory regions.

use super::fixture::on_several_files;
use crate::conformance::case::{Cases, EVERY_MODE, OWN_FILES, REPLACING, WRITABLE};
use crate::conformance::folder::Mode;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Verdict, describe, ensure, expect_bytes, expect_read, implemented,
};

/// The reads to make, as offsets and lengths, in a file of a given size.
type Reads = fn(usize) -> Vec<(usize, usize)>;

const PATTERNS: [(&str, usize, Reads); 9] = [
    ("exactly_to_the_end", 4, |size| {
        vec![(0, size), (size - 1, 1)]
    }),
    ("across_the_end", 4, |size| {
        vec![(0, size + 1), (size - 1, 2), (size / 2, 70_000)]
    }),
    ("at_the_end", 4096, |size| {
        vec![(size, 1), (size, 4096), (0, size)]
    }),
    ("past_the_end", 100, |size| {
        vec![
            (size + 1, 1),
            (size + (64 << 20), 10),
            (size / 2, size),
            (0, size),
        ]
    }),
    ("nothing", 100, |size| {
        vec![(0, 0), (size / 2, 0), (size, 0), (0, size)]
    }),
    ("the_same_bytes_twice", 5000, |size| {
        vec![(size / 3, size / 3); 2]
    }),
    ("backwards", 300_000, |size| {
        Vec::from_iter((0..12).rev().map(|step| (size * step / 12, 100)))
    }),
    ("across_block_boundaries", (1 << 20) + 10, |_| {
        let boundaries = (9..=20).map(|power| 1 << power);
        Vec::from_iter(boundaries.flat_map(|at| [(at - 1, 2), (at, 1), (at - 3, 3), (1, at)]))
    }),
    // An offset that was cut to 31 or 32 bits would land inside the file.
    ("beyond_32_bits", 100, |_| {
        Vec::from([1 << 31, 1 << 32, (1 << 32) + 1, 1 << 40].map(|offset| (offset, 1)))
    }),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "read",
        "Records and tensors are corrupt or cut short, or a whole file looks like a failure.",
    );
    for (name, size, reads) in PATTERNS {
        cases.add(
            name,
            EVERY_MODE,
            on_several_files(move |t| {
                let (uri, contents) = t.sample(size)?;
                let reader = t.host.open_read(uri)?;
                let mut reads = reads(contents.len()).into_iter();
                reads
                    .try_for_each(|(at, length)| expect_read(&reader, &contents, at as u64, length))
            }),
        );
    }
    let steps = [ReadAt("f", 0, 0), ReadAt("f", 0, 1), Size("f"), Stat("f")];
    cases.script("empty_file", &[Write("f", 0)], &steps);
    let steps = [ReadAt("f", 0, 8), ReadAt("f", 4, 4)];
    cases.script("after_appending", &[Write("f", 4), Append("f", 4)], &steps);
    cases.add("at_random", EVERY_MODE, on_several_files(at_random));
    cases.add("at_impossible_offsets", EVERY_MODE, at_impossible_offsets);
    cases.add("with_many_readers_open", EVERY_MODE, many_readers);
    cases.add(
        "file_that_is_moved_and_deleted",
        WRITABLE,
        moved_and_deleted,
    );
    cases
        .add("replaced_file", REPLACING, replaced_file)
        .or_else("A job restores an old checkpoint, or mixes two.");

    cases.group("region", "Memory-mapped constants hold wrong data.");
    for size in [1, 4096, 3_000_001] {
        cases.add(&format!("of_{size}_bytes"), OWN_FILES, move |t| {
            t.given(&[Write("f", size)])?;
            t.check(&[Region("f")])
        });
    }
    cases.add("stays_valid_beside_others", EVERY_MODE, several_regions);
}

fn at_random(t: &mut Sandbox) -> Verdict {
    let (uri, contents) = t.sample(700_000)?;
    let reader = t.host.open_read(uri)?;
    let mut random = fastrand::Rng::with_seed(t.seed);
    let mut offset = 0;
    for _ in 0..60 {
        let scale = random.u32(0..19);
        let length = random.usize(1..=1 << scale);
        // Half the reads follow the one before, to wake any read-ahead.
        if random.bool() || offset > contents.len() {
            offset = random.usize(0..=contents.len());
        }
        expect_read(&reader, &contents, offset as u64, length)?;
        offset += length;
    }
    Ok(())
}

/// A corrupt index can ask for any offset. The code is free, but there must be no data.
fn at_impossible_offsets(t: &mut Sandbox) -> Verdict {
    let (uri, contents) = t.sample(100)?;
    let reader = t.host.open_read(uri)?;
    for offset in [i64::MAX as u64 - 2, 1 << 63, u64::MAX - 3, u64::MAX] {
        let reply = reader.read(offset, 8);
        let status = implemented(reply.status)?;
        let got = format!("{} bytes and {}", reply.value.len(), describe(&status));
        let is_refused = status.is_err() && reply.value.is_empty();
        ensure(
            is_refused,
            format!("an error and no bytes at offset {offset}"),
            got,
        )?;
    }
    expect_read(&reader, &contents, 0, contents.len())
}

fn many_readers(t: &mut Sandbox) -> Verdict {
    let files = [t.sample(50)?, t.sample(6000)?, t.sample(6000)?];
    let mut readers = Vec::new();
    let count = if t.mode() == Mode::ObjectStore {
        70
    } else {
        300
    };
    for (uri, contents) in files.iter().cycle().take(count) {
        readers.push((t.host.open_read(uri)?, contents));
    }
    // Each reader must survive the cleanup of those before it.
    let mut readers = readers.into_iter();
    readers.try_for_each(|(reader, contents)| expect_read(&reader, contents, 0, contents.len()))
}

fn replaced_file(t: &mut Sandbox) -> Verdict {
    t.given(&[Write("f", 5000)])?;
    let old = t.host.open_read(t.uri("f"))?;
    expect_read(&old, t.model.bytes("f"), 0, 5000)?;
    // The same size, within the same second: neither tells a cache that the file has changed.
    t.check(&[Write("f", 5000), Write("g", 5000), Rename("g", "f")])?;
    t.check(&[DeleteFile("f"), Read("f"), Write("f", 5000), Size("f")])
}

/// A reader may fail once its file is gone, but must not take the file for empty.
fn moved_and_deleted(t: &mut Sandbox) -> Verdict {
    t.given(&[Write("f", 5000)])?;
    let (reader, contents) = (t.host.open_read(t.uri("f"))?, t.model.bytes("f").to_vec());
    for step in [Rename("f", "g"), DeleteFile("g")] {
        t.step(step)?;
        match implemented(reader.read_at(0, 5000))? {
            Ok(bytes) => expect_bytes(&bytes, &contents)?,
            Err(_) => {
                t.warn("an open reader fails once its file is renamed or deleted");
                break;
            }
        }
    }
    Ok(())
}

fn several_regions(t: &mut Sandbox) -> Verdict {
    let (first, second) = (t.sample(3000)?, t.sample(3000)?);
    let kept = t.host.open_region(&first.0)?;
    let other = t.host.open_region(&second.0)?;
    drop(t.host.open_region(&first.0)?);
    t.host.flush_caches();
    expect_bytes(kept.bytes(), &first.1)?;
    drop(kept);
    expect_bytes(other.bytes(), &second.1)
}
