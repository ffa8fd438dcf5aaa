//! Repeats calls that failed for a passing reason.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::{self, Clock};
use super::positive;
use crate::forward_filesystem;
use crate::{
    Counter, Entry, Filesystem, MemoryRegion, Metadata, Options, Pattern, RandomAccessFile,
    ReadBuf, Result, Stats, Uri, UriBuf, WritableFile, caller,
};

/// A server that asks for more than this must not stall a job for as long as it likes.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A layer that repeats a call after a [transient](crate::Error::is_transient) error.
///
/// A call can take effect and still fail, as when its reply is lost. So the layer repeats only
/// those that may run twice: reads, every `open_*`, `stat`, `list`, `glob`, `copy` and
/// `create_dir_all`. It never repeats `rename`, `create_dir`, a deletion or a call on a writer.
///
/// With the option `retry_timeout` it goes on for that long after the first failure, however many
/// attempts that takes. Ctrl-C in Python ends a pause.
///
/// It waits at least as long as an error [asks](crate::Error::with_retry_after), up to 60 s.
///
/// The last error keeps its code and is no longer transient, so nested retries do not multiply.
///
/// A backend that repeats single requests itself can take the schedule alone:
///
/// ```
/// use std::time::Duration;
/// use tf_plugin_sdk::{Options, layers::Retry};
///
/// let options = Options::new("store").with("retry_attempts", "3");
/// let retry = Retry::new().with_options(&options)?;
/// let delays: Vec<Duration> = retry.delays().collect();
/// assert_eq!(delays.len(), 2);
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Retry {
    attempts: u32,
    initial_delay: Duration,
    max_delay: Duration,
    timeout: Option<Duration>,
}

impl Retry {
    /// The default settings.
    pub const fn new() -> Self {
        Self {
            attempts: 6,
            initial_delay: Duration::from_millis(200),
            max_delay: Duration::from_secs(10),
            timeout: None,
        }
    }

    /// How often a call is made at most, counting the first time.
    ///
    /// The option is `retry_attempts`, and the default 6.
    pub const fn attempts(mut self, count: u32) -> Self {
        self.attempts = count;
        self
    }

    /// The longest wait before the second attempt. It doubles for each further one.
    ///
    /// The option is `retry_initial_delay`, and the default 200 ms.
    pub const fn initial_delay(mut self, delay: Duration) -> Self {
        self.initial_delay = delay;
        self
    }

    /// Where the doubling stops.
    ///
    /// The option is `retry_max_delay`, and the default 10 s.
    pub const fn max_delay(mut self, delay: Duration) -> Self {
        self.max_delay = delay;
        self
    }

    /// Reads the layer's options, and puts it in front of `fs`.
    pub fn wrap(self, fs: impl Filesystem, options: &Options) -> Result<Box<dyn Filesystem>> {
        let settings = self.with_options(options)?;
        Ok(settings.counting(fs, clock::system(), options.stats()))
    }

    /// Reads the layer's options, for use with [`delays`](Self::delays).
    pub fn with_options(self, options: &Options) -> Result<Self> {
        Ok(Self {
            attempts: positive(options, "retry_attempts", self.attempts)?,
            initial_delay: options.fixed("retry_initial_delay", self.initial_delay)?,
            max_delay: options.fixed("retry_max_delay", self.max_delay)?,
            timeout: options.fixed("retry_timeout", None)?,
        })
    }

    /// The wait before each attempt after the first. Call it when that one has failed.
    ///
    /// Each is cut by up to half at random, so that workers that failed together return apart.
    pub fn delays(&self) -> impl Iterator<Item = Duration> + Send + use<> {
        let (max, jitter) = (self.max_delay, RandomState::new());
        let double = move |delay: &Duration| Some(delay.saturating_mul(2).min(max));
        let longest = std::iter::successors(Some(self.initial_delay.min(max)), double);
        let attempts = self.timeout.map_or(self.attempts, |_| u32::MAX);
        let delays = (1..attempts).zip(longest).map(move |(attempt, delay)| {
            // A forked child inherits the hasher's keys, so mix in the process.
            let random = jitter.hash_one((std::process::id(), attempt));
            delay - delay.mul_f64(random as f64 / u64::MAX as f64 / 2.0)
        });
        let (timeout, start) = (self.timeout, Instant::now());
        delays.scan(Duration::ZERO, move |spent, delay| {
            let Some(timeout) = timeout else {
                return Some(delay);
            };
            // The sum of the waits ends the schedule even if nobody waits.
            *spent = start.elapsed().max(*spent);
            let left = timeout.checked_sub(*spent).filter(|it| !it.is_zero())?;
            *spent += delay.min(left);
            Some(delay.min(left))
        })
    }

    #[cfg(test)]
    pub(super) fn build(self, fs: impl Filesystem, clock: Arc<dyn Clock>) -> Box<dyn Filesystem> {
        self.counting(fs, clock, Stats::default())
    }

    fn counting(
        self,
        fs: impl Filesystem,
        clock: Arc<dyn Clock>,
        stats: Stats,
    ) -> Box<dyn Filesystem> {
        let backoff = Backoff {
            settings: self,
            clock,
            stats,
        };
        Box::new(Retrying { fs, backoff })
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::new()
    }
}

#[derive(Clone)]
struct Backoff {
    settings: Retry,
    clock: Arc<dyn Clock>,
    stats: Stats,
}

impl Backoff {
    fn repeat<T>(&self, uri: Uri<'_>, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut delays, mut attempts) = (None, 0);
        loop {
            attempts += 1;
            let error = match call() {
                Err(error) if error.is_transient() => error,
                outcome => return outcome,
            };
            let Some(delay) = delays.get_or_insert_with(|| self.settings.delays()).next() else {
                let error = error.context(format!("gave up after attempt {attempts}"));
                return Err(error.with_transient(false));
            };
            let asked = error.retry_after().unwrap_or_default();
            let delay = delay.max(asked.min(LONGEST_RETRY_AFTER));
            log::info!("trying {uri} again in {delay:.0?}: {}", error.chain());
            self.clock.sleep(delay);
            caller::check_interrupt()?;
            self.stats.add(Counter::Retries, 1);
        }
    }
}

struct Retrying<F> {
    fs: F,
    backoff: Backoff,
}

#[deny(clippy::missing_trait_methods)]
impl<F: Filesystem> Filesystem for Retrying<F> {
    forward_filesystem!(fs, except
        stat, list, glob, open_read, open_write, open_append, open_region, create_dir_all, copy
    );

    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.backoff.repeat(uri, || self.fs.stat(uri))
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.backoff.repeat(uri, || self.fs.exists(uri))
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        self.backoff.repeat(uri, || self.fs.is_dir(uri))
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(Box::new(Reader {
            file: self.backoff.repeat(uri, || self.fs.open_read(uri))?,
            uri: uri.to_buf(),
            backoff: self.backoff.clone(),
        }))
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.backoff.repeat(uri, || self.fs.list(uri))
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.backoff.repeat(uri, || self.fs.open_write(uri))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.backoff.repeat(uri, || self.fs.open_append(uri))
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        self.backoff.repeat(uri, || self.fs.open_region(uri))
    }

    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        self.backoff.repeat(uri, || self.fs.create_dir_all(uri))
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.backoff.repeat(from, || self.fs.copy(from, to))
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        let base = pattern.base();
        self.backoff.repeat(base, || self.fs.glob(pattern))
    }
}

struct Reader {
    file: Box<dyn RandomAccessFile>,
    uri: UriBuf,
    backoff: Backoff,
}

#[deny(clippy::missing_trait_methods)]
impl RandomAccessFile for Reader {
    fn pin(&self) -> Option<&crate::pin::Pin> {
        self.file.pin()
    }

    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let attempt = || buf.delegate(|rest| self.file.read_at(offset, rest));
        self.backoff.repeat(self.uri.as_uri(), attempt).map(drop)
    }

    fn is_fork_safe(&self) -> bool {
        self.file.is_fork_safe()
    }
}
