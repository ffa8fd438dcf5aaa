//! The calls that real TensorFlow jobs make, in their order and at their sizes.

use super::fixture::on_several_files;
use crate::conformance::case::{Cases, EVERY_MODE, OWN_FILES, WRITABLE};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{Verdict, expect_bytes, expect_eq, expect_read};
use crate::{Host, Result, Writer, defaults};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub(super) fn add(cases: &mut Cases) {
    cases.group("jobs", "");
    cases
        .add("checkpoint_save", WRITABLE, checkpoint_save)
        .or_else("Saving a checkpoint fails, or leaves one that cannot be restored.");
    cases
        .add(
            "checkpoint_restore",
            EVERY_MODE,
            on_several_files(checkpoint_restore),
        )
        .or_else("Restoring a checkpoint fails, or loads wrong weights.");
    cases
        .add("checkpoint_rotation", WRITABLE, checkpoint_rotation)
        .or_else("CheckpointManager deletes the wrong checkpoint, or resumes from an old one.");
    cases
        .add("tfrecord_writer", WRITABLE, |t| write_records(t, false))
        .or_else("TFRecordWriter leaves corrupt records.");
    cases
        .add("dataset_save_and_load", WRITABLE, |t| {
            write_records(t, true)
        })
        .or_else("Dataset.save or Dataset.load fails or loses elements.");
    cases
        .add("tfrecord_dataset", EVERY_MODE, |t| {
            read_through(t, MIB, 256 * KIB)
        })
        .or_else("TFRecordDataset reports corrupt records, or ends early.");
    cases
        .add("tfrecord_dataset_on_s3", EVERY_MODE, |t| {
            read_through(t, 9000, 127 * MIB)
        })
        .or_else("TFRecordDataset asks for 127 MiB at a time when the scheme is s3, and fails.");
    cases
        .add("gfile_read", EVERY_MODE, |t| {
            read_through(t, MIB + 5, 512 * KIB)
        })
        .or_else("GFile.read returns wrong or too few bytes.");
    cases
        .add("read_file", OWN_FILES, |t| {
            read_whole(t, |host, uri| host.read(uri))
        })
        .or_else("tf.io.read_file fails, or returns wrong bytes.");
    cases
        .add("read_file_to_string", OWN_FILES, |t| {
            read_whole(t, |host, uri| host.read_file_to_string(uri))
        })
        .or_else("TensorFlow's C++ cannot load a saved model's graph, or loads a wrong one.");
    cases
        .add("tensorboard", WRITABLE, tensorboard)
        .or_else("TensorBoard keeps its reader open, and never sees new summaries.");
    cases
        .add("copy_from_another_scheme", WRITABLE, copy_by_the_host)
        .or_else("gfile.copy between two schemes fails, hangs or loses data.");
}

/// Writes a file as a checkpoint does, and returns the writer before its cleanup.
fn write_like_a_checkpoint(t: &Sandbox, path: &str, contents: &[u8]) -> Verdict<Writer> {
    let mut writer = t.host.open_write(t.uri(path))?;
    for chunk in contents.chunks(8 * MIB) {
        writer.append(chunk)?;
    }
    for _ in 0..2 {
        writer.flush()?;
        writer.close()?;
    }
    Ok(writer)
}

fn checkpoint_save(t: &mut Sandbox) -> Verdict {
    let (data, index) = (t.contents(17 * MIB + 3), t.contents(300));
    let rename = |from, to| t.host.rename(t.uri(from), t.uri(to));
    t.host.create_dir_all(t.uri("ckpt_temp"))?;
    write_like_a_checkpoint(t, "ckpt_temp/part.data.tempstate1", &data)?;
    rename("ckpt_temp/part.data.tempstate1", "ckpt_temp/part.data")?;

    let mut writer = t.host.open_write(t.uri("ckpt.index.tempstate2"))?;
    writer.append(&index)?;
    writer.close()?;
    rename("ckpt.index.tempstate2", "ckpt.index")?;
    drop(writer);
    rename("ckpt_temp/part.data", "ckpt.data")?;
    // TensorFlow ignores this status, and an implied directory is gone already.
    t.host.delete_dir(t.uri("ckpt_temp")).ok();

    t.expect_file("ckpt.data", &data)?;
    t.expect_file("ckpt.index", &index)?;
    t.check(&[
        Exists("ckpt.index.tempstate2"),
        Exists("ckpt_temp/part.data"),
    ])
}

fn checkpoint_restore(t: &mut Sandbox) -> Verdict {
    let ((index_uri, index), (data_uri, data)) = (t.sample(400)?, t.sample(9 * MIB + 1)?);
    for _ in 0..4 {
        t.host.path_exists(&index_uri)?;
        expect_eq(
            "the size",
            t.host.file_size(&index_uri)?,
            index.len() as u64,
        )?;
        let reader = t.host.open_read(&index_uri)?;
        for from_the_end in [48, 70, 400] {
            let offset = index.len().saturating_sub(from_the_end);
            expect_read(&reader, &index, offset as u64, index.len().min(48))?;
        }
    }
    let reader = t.host.open_read(data_uri)?;
    expect_read(&reader, &data, 0, MIB)?;
    expect_read(&reader, &data, MIB as u64, MIB)?;
    expect_read(&reader, &data, 1, data.len().max(2) - 1)
}

fn checkpoint_rotation(t: &mut Sandbox) -> Verdict {
    for number in [1, 10, 11] {
        t.given(&[
            Write(&format!("ckpt-{number}.index"), 30),
            Write(&format!("ckpt-{number}.data-00000-of-00001"), 40),
            Write("checkpoint.tmp", 20),
            Rename("checkpoint.tmp", "checkpoint"),
            Read("checkpoint"),
        ])?;
    }
    t.check(&[
        Glob("ckpt-1.index"),
        DeleteFile("ckpt-1.index"),
        Glob("ckpt-1.data-?????-of-?????"),
        DeleteFile("ckpt-1.data-00000-of-00001"),
        Glob("ckpt-*"),
    ])
}

/// Three appends a record, then two unbuffered reads a record.
fn write_records(t: &mut Sandbox, appendable: bool) -> Verdict {
    let lengths = Vec::from_iter((0..60).map(|index| index * 37 % 500));
    let mut writer = match appendable {
        true => t.host.open_append(t.uri("records"))?,
        false => t.host.open_write(t.uri("records"))?,
    };
    let mut contents = Vec::new();
    for piece in lengths.iter().flat_map(|&length| [12, length, 4]) {
        let piece = t.contents(piece);
        writer.append(&piece)?;
        contents.extend(piece);
    }
    writer.close()?;

    let reader = t.host.open_read(t.uri("records"))?;
    let mut offset = 0;
    for length in lengths
        .iter()
        .flat_map(|&length| [12, length + 4])
        .chain([12])
    {
        expect_read(&reader, &contents, offset, length)?;
        offset += length as u64;
    }
    Ok(())
}

fn read_through(t: &mut Sandbox, size: usize, chunk: usize) -> Verdict {
    let (uri, contents) = t.sample(size)?;
    let reader = t.host.open_read(uri)?;
    let mut offsets = (0..=contents.len() as u64).step_by(chunk);
    offsets.try_for_each(|offset| expect_read(&reader, &contents, offset, chunk))
}

fn read_whole(t: &mut Sandbox, read: fn(&Host, &str) -> Result<Vec<u8>>) -> Verdict {
    for (uri, contents) in [t.sample(0)?, t.sample(1)?, t.sample(16 * KIB)?] {
        expect_bytes(&read(t.host, &uri)?, &contents)?;
    }
    Ok(())
}

fn tensorboard(t: &mut Sandbox) -> Verdict {
    let mut writer = t.host.open_write(t.uri("events"))?;
    let (mut contents, mut reader) = (Vec::new(), None);
    for length in [40, 100, 5000, 1] {
        let (event, old_end) = (t.contents(length), contents.len() as u64);
        writer.append(&event)?;
        writer.flush()?;
        writer.sync()?;
        contents.extend(event);
        let reader = match &reader {
            Some(reader) => reader,
            None => reader.insert(t.host.open_read(t.uri("events"))?),
        };
        expect_read(reader, &contents, old_end, length)?;
        expect_read(reader, &contents, contents.len() as u64, 12)?;
    }
    Ok(writer.close()?)
}

/// Between two schemes, TensorFlow bypasses `copy_file` and uses a reader and a writer.
fn copy_by_the_host(t: &mut Sandbox) -> Verdict {
    for size in [0, 128 * KIB, 300 * KIB] {
        let (uri, contents) = t.sample(size)?;
        defaults::copy(t.host, uri.as_ref(), t.uri("copy").as_ref())?;
        t.expect_file("copy", &contents)?;
    }
    Ok(())
}
