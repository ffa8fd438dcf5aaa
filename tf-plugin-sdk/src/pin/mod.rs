//! Keeps a reader to one version of its file.
//!
//! What a reader delivers up to an end of file is one version, whole, or the read is `ABORTED`.
//! Equal strong versions prove that two reads belong together. Otherwise what was delivered is read
//! again: bytes that are the same in two passes were all there at once between them.
//!
//! | The file changes, and the reader | It goes on if |
//! |---|---|
//! | Has reported the end, as under TensorBoard | The file is longer, and the same just before that end |
//! | Was told by `stat` how much to read | The file is no longer than that |
//! | Is anywhere else | All that it has delivered is in the new version |

mod delivered;

use std::ops::RangeInclusive;

use self::delivered::Delivered;
use crate::raw::{Inherited, ReadMetadata};
use crate::{Code, Error, RandomAccessFile, ReadBuf, Result};

/// How much before its old end a file that has grown must be unchanged.
pub(crate) const SAMPLE_LEN: usize = 1 << 10;

/// Opens the file again, so that no buffer answers for it.
pub(crate) type Reopen<'a> = &'a dyn Fn() -> Result<Box<dyn RandomAccessFile>>;

/// What one reader has delivered. A forked child inherits it.
pub struct Pin {
    state: Inherited<State>,
    sample_len: usize,
}

#[derive(Clone, Default)]
struct State {
    delivered: Delivered,
    /// What the latest read said of the file.
    file: ReadMetadata,
    /// The lengths that fit what the caller has from `stat`, until it has read that far.
    expected_len: Option<RangeInclusive<u64>>,
    /// Where the caller began a pass that has reached an end of file.
    finished_from: Option<u64>,
    /// Whether the version in hand has reported its end.
    is_at_end: bool,
    /// Whether what was delivered must be read again before the file's last byte is.
    is_unproven: bool,
    /// How much had been delivered when it was last read again.
    proven_len: u64,
    /// Whether the file is open anew, and may be another whatever it says.
    is_reopened: bool,
    is_aborted: bool,
}

/// One read, which has yet to be delivered.
struct Read<'a> {
    offset: u64,
    bytes: &'a [u8],
    file: ReadMetadata,
    /// A read that is full tells its caller of no end, even if the file ends there.
    reports_end: bool,
}

impl<'a> Read<'a> {
    fn new(offset: u64, start: usize, buf: &'a ReadBuf<'_>) -> Self {
        Self {
            offset,
            bytes: &buf.filled()[start..],
            file: buf.metadata(),
            reports_end: buf.remaining() > 0,
        }
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.bytes.len() as u64)
    }

    fn has_last_byte(&self) -> bool {
        self.file.end_of_file || self.file.file_len.is_some_and(|len| self.end() >= len)
    }

    fn contradicts(&self, lengths: &RangeInclusive<u64>) -> bool {
        let is_beyond = !self.bytes.is_empty() && self.end() > *lengths.end();
        let is_other = self
            .file
            .file_len
            .is_some_and(|len| !lengths.contains(&len));
        self.file.version.is_some() && (is_beyond || is_other)
    }
}

impl Pin {
    pub(crate) fn new(sample_len: usize) -> Self {
        let state = Inherited::new(State::default());
        Self { state, sample_len }
    }

    /// Reads until `buf` is full or the file ends.
    pub(crate) fn read(
        &self,
        file: &dyn RandomAccessFile,
        reopen: Reopen<'_>,
        offset: u64,
        buf: &mut ReadBuf<'_>,
    ) -> Result<()> {
        let start = buf.filled().len();
        buf.delegate(|rest| file.read_full(offset, rest))?;
        let read = Read::new(offset, start, buf);
        let mut state = self.state.lock();
        let mut next = state.before_read_at(offset);
        let refusal = next.admit(&read, file, reopen, self.sample_len)?;
        if refusal.is_some() {
            next = state.before_read_at(offset);
            (next.expected_len, next.is_aborted) = (None, true);
        }
        state.set(next);
        refusal.map_or(Ok(()), |why| Err(Error::new(Code::Aborted, why)))
    }

    /// Takes note of a read, for a later check in a forked child.
    pub(crate) fn record(&self, offset: u64, buf: &ReadBuf<'_>) {
        let (read, mut state) = (Read::new(offset, 0, buf), self.state.lock());
        let mut next = match read.file.is_other_version_than(state.file.version) {
            true => State::default(),
            false => state.before_read_at(offset),
        };
        next.record(&read, self.sample_len);
        state.set(next);
    }

    /// Says that the caller takes its bytes for the whole file, which must have such a length.
    pub(crate) fn expect_len(&self, lengths: RangeInclusive<u64>) {
        self.update(|state| state.expected_len = Some(lengths));
    }

    /// Says that reads go to a new reader from now on. One that starts at `offset` 0 is a new pass.
    pub(crate) fn reopened_at(&self, offset: u64) {
        self.update(|state| match offset {
            0 => *state = State::default(),
            _ => state.is_reopened = true,
        });
    }

    /// Whether the latest read was refused.
    #[cfg(feature = "layers")]
    pub(crate) fn is_aborted(&self) -> bool {
        self.state.lock().is_aborted
    }

    #[cfg(feature = "layers")]
    pub(crate) fn has_delivered(&self) -> bool {
        self.state.lock().delivered.len() > 0
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        let mut next = state.clone();
        change(&mut next);
        state.set(next);
    }
}

impl State {
    /// A read from the top owes nothing to a pass that has ended, well or badly.
    fn before_read_at(&self, offset: u64) -> Self {
        match offset == 0 && (self.is_aborted || self.finished_from == Some(0)) {
            true => Self {
                expected_len: self.expected_len.clone(),
                ..Self::default()
            },
            false => self.clone(),
        }
    }

    /// Records the read, or says why it may not be delivered.
    fn admit(
        &mut self,
        read: &Read<'_>,
        file: &dyn RandomAccessFile,
        reopen: Reopen<'_>,
        sample_len: usize,
    ) -> Result<Option<&'static str>> {
        const REPLACED: &str = "the file was replaced while it was being read";
        let is_first_pass = self.finished_from.is_none();
        if is_first_pass && (self.expected_len.iter()).any(|it| read.contradicts(it)) {
            return Ok(Some(
                "the file changed between asking for its size and reading it",
            ));
        }
        self.expected_len.take_if(|it| read.end() >= *it.end());

        let has_delivered = self.delivered.len() > 0;
        let has_changed = has_delivered && read.file.is_other_version_than(self.file.version);
        let must_prove = match has_changed {
            true if self.takes_for_growth(read, file)? => false,
            true if self.delivered.is_incomplete() => return Ok(Some(REPLACED)),
            true => true,
            false => has_delivered && self.is_reopened && read.file.version.is_none(),
        };
        self.is_unproven |= read.file.is_weak && !read.bytes.is_empty() && is_first_pass;
        self.record(read, sample_len);
        if must_prove || self.is_unproven && read.has_last_byte() {
            if !self.delivered.is_in(&*reopen()?)? {
                return Ok(Some(REPLACED));
            }
            (self.is_unproven, self.proven_len) = (false, self.delivered.len());
        }
        Ok(None)
    }

    /// Whether a sample is enough to go on in a new version, at least for now.
    fn takes_for_growth(&mut self, read: &Read<'_>, file: &dyn RandomAccessFile) -> Result<bool> {
        let is_following = self.is_at_end && self.is_within_pass(read.offset);
        // To prove each of many appends would take time in the square of the file's length.
        let may_wait = self.delivered.len() < 2 * self.proven_len;
        let has_grown = (is_following || may_wait)
            && !read.file.is_no_longer_than(&self.file)
            && self.delivered.sample_is_in(file)?;
        if has_grown && is_following {
            self.delivered.keep_only_sample();
            self.proven_len = 0;
        }
        self.is_unproven |= has_grown && !is_following;
        Ok(has_grown)
    }

    fn record(&mut self, read: &Read<'_>, sample_len: usize) {
        if !self.is_within_pass(read.offset) && !read.bytes.is_empty() {
            self.finished_from = None;
        }
        // A follower goes back to the start of a record that was not whole.
        let is_seen = self.finished_from.is_some();
        (self.delivered).add(read.offset, read.bytes, is_seen, sample_len);
        self.is_at_end &= !read.file.is_other_version_than(self.file.version);
        if read.reports_end && read.offset <= self.delivered.end() {
            self.finished_from = self.finished_from.or(self.delivered.single_start());
            self.is_at_end = true;
        }
        if read.file.version.is_some() {
            self.file = read.file;
        }
        (self.is_reopened, self.is_aborted) = (false, false);
    }

    fn is_within_pass(&self, offset: u64) -> bool {
        (self.finished_from).is_some_and(|start| (start..=self.delivered.end()).contains(&offset))
    }
}
