//! Makes an operation's calls under a fault. Each answer must be right, or an honest error.

use crate::conformance::model::Place;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::{
    Stop, Verdict, expect_bytes, expect_eq, expect_names, honest, lie,
};
use crate::proxy::Proxy;
use crate::{Code, Error, Reader, Result, Writer};

/// How much `GFile` reads at a time.
const READ_SIZE: usize = 512 << 10;

/// What the plugin made of an operation.
#[derive(Default)]
pub(super) struct Attempt {
    /// The first error, which is an honest one.
    pub(super) error: Option<Error>,
    /// What a writer was given, and how much of it a sync or close has vouched for.
    pub(super) data: Vec<u8>,
    pub(super) acknowledged: usize,
    /// A reader that failed, and must work again later.
    pub(super) reader: Option<Reader>,
}

impl From<Result<()>> for Attempt {
    fn from(status: Result<()>) -> Self {
        Self {
            error: status.err(),
            ..Self::default()
        }
    }
}

/// Goes on to check the value, if there is one.
fn checked<T>(result: Result<T>, check: impl FnOnce(T) -> Verdict) -> Verdict<Attempt> {
    match honest(result)? {
        Ok(value) => check(value).map(|()| Attempt::default()),
        Err(error) => Ok(Err(error).into()),
    }
}

/// Takes `code` for a claim that the work is done, which the aftermath then puts to the test.
fn or_done(result: Result<()>, code: Code) -> Result<()> {
    result.or_else(|error| (error.code() == code).then_some(()).ok_or(error))
}

pub(super) fn step(t: &mut Sandbox, proxy: &Proxy, step: Step) -> Verdict<Attempt> {
    let path = step.paths()[0];
    let (uri, nothing_more) = (t.uri(path), |()| Ok(()));
    if let Write(_, length) | Append(_, length) = step {
        let (data, is_appending) = (t.contents(length), matches!(step, Append(..)));
        let open = || match is_appending {
            true => t.host.open_append(&uri),
            false => t.host.open_write(&uri),
        };
        return write(open(), proxy, data, |_| None);
    }
    let (host, contents) = (&*t.host, t.model.bytes(path));
    let is_size = |size| expect_eq("the size", size, contents.len() as u64);
    match step {
        Read(_) => read(host.open_read(uri), contents),
        Region(_) => checked(host.open_region(uri), |it| {
            expect_bytes(it.bytes(), contents)
        }),
        Stat(_) => checked(host.stat(uri), |stat| {
            expect_eq("is_directory to be", stat.is_directory, false)?;
            is_size(stat.length as u64)
        }),
        Size(_) => checked(host.file_size(uri), is_size),
        Exists(_) if t.model.place(path) == Place::Missing => match host.exists(uri) {
            Ok(exists) => expect_eq("existence to be", exists, false).map(|()| Ok(()).into()),
            Err(error) => checked(Err(error), nothing_more),
        },
        Exists(_) => checked(host.path_exists(uri), nothing_more),
        IsDirectory(_) => match host.is_directory(uri) {
            Err(error) if error.code() == Code::FailedPrecondition => {
                Err(lie("a false \"not a directory\"", &error))
            }
            status => checked(status, nothing_more),
        },
        List(_) => checked(host.list(uri), |it| {
            expect_names(it, t.model.children(path))
        }),
        Glob(_) => checked(t.glob(path)?, |uris| {
            expect_names(uris, t.model.matches(path).into_iter().map(|it| t.uri(it)))
        }),
        CreateDir(_) => checked(
            or_done(host.create_dir(uri), Code::AlreadyExists),
            nothing_more,
        ),
        CreateDirAll(_) => checked(
            or_done(host.create_dir_all(uri), Code::AlreadyExists),
            nothing_more,
        ),
        // After a lost reply, the second try rightly finds nothing there.
        DeleteFile(_) => checked(or_done(host.delete_file(uri), Code::NotFound), nothing_more),
        DeleteDir(_) => checked(or_done(host.delete_dir(uri), Code::NotFound), nothing_more),
        DeleteAll(_) => checked(
            or_done(host.delete_all(uri).status, Code::NotFound),
            nothing_more,
        ),
        Rename(_, to) => checked(host.rename(uri, t.uri(to)), nothing_more),
        Copy(_, to) => checked(host.copy(uri, t.uri(to)), nothing_more),
        _ => unreachable!("no operation has the step {step}"),
    }
}

pub(super) fn write_in_stages(t: &mut Sandbox, proxy: &Proxy, path: &str) -> Verdict<Attempt> {
    let data = t.contents(2000);
    write(t.host.open_write(t.uri(path)), proxy, data, |it| {
        Some(it.sync())
    })
}

fn read(opened: Result<Reader>, contents: &[u8]) -> Verdict<Attempt> {
    let reader = match honest(opened)? {
        Ok(reader) => reader,
        Err(error) => return Ok(Err(error).into()),
    };
    let attempt = read_through(&reader, contents)?;
    let reader = attempt.error.is_some().then_some(reader);
    Ok(Attempt { reader, ..attempt })
}

pub(super) fn read_through(reader: &Reader, contents: &[u8]) -> Verdict<Attempt> {
    for offset in (0..=contents.len()).step_by(READ_SIZE) {
        let expected = &contents[offset..contents.len().min(offset + READ_SIZE)];
        let attempt = checked(reader.read_at(offset as u64, READ_SIZE), |bytes| {
            let is_short = bytes.len() < expected.len() && expected.starts_with(&bytes);
            if is_short {
                let (size, end) = (contents.len(), offset + bytes.len());
                let expected = format!("all {size} bytes or an honest error");
                return Err(Stop::fail(
                    expected,
                    format!("a false end of file at {end}"),
                ));
            }
            expect_bytes(&bytes, expected)
                .map_err(|stop| stop.during(format!("at offset {offset}")))
        })?;
        if attempt.error.is_some() {
            return Ok(attempt);
        }
    }
    Ok(Attempt::default())
}

/// Appends `data` in two halves, calls `publish` after each, and closes.
fn write(
    opened: Result<Writer>,
    proxy: &Proxy,
    data: Vec<u8>,
    publish: fn(&mut Writer) -> Option<Result<()>>,
) -> Verdict<Attempt> {
    let (mut accepted, mut acknowledged) = (0, 0);
    let status = honest(opened)?.map(|mut writer| {
        let appended = data.chunks(data.len().div_ceil(2)).try_for_each(|half| {
            writer.append(half)?;
            accepted += half.len();
            publish(&mut writer).map_or(Ok(()), |it| it.map(|()| acknowledged = accepted))
        });
        // Callers close a file that has failed, by which time the outage may be over.
        if appended.is_err() {
            proxy.heal();
        }
        let closed = writer.close().map(|()| acknowledged = accepted);
        // Cleanup reports nothing, so there is no call for it to wait out the fault again.
        proxy.heal();
        appended.and(closed)
    });
    Ok(Attempt {
        error: honest(status.and_then(|status| status))?.err(),
        data,
        acknowledged,
        reader: None,
    })
}
