//! Counts, bytes and time for each operation of one scheme.

use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::setting;
use crate::lock::lock;
use crate::raw::os;
use crate::{Counter, ProcessLocal, Result, Stats, catch_panic, logging};

/// A job that is killed runs no exit handler, so a busy one also reports as it goes.
const BETWEEN_REPORTS: Duration = Duration::from_secs(60);

macro_rules! operations {
    ($($variant:ident $name:literal,)+) => {
        #[derive(Clone, Copy)]
        pub(super) enum Operation { $($variant),+ }

        const NAMES: &[&str] = &[$($name),+];
    };
}

operations! {
    Stat "stat", List "list", Glob "glob", OpenRead "open_read", Read "read",
    OpenWrite "open_write", OpenAppend "open_append", Append "append", Tell "tell",
    Flush "flush", Sync "sync", Close "close", OpenRegion "open_region",
    CreateDir "create_dir", CreateDirAll "create_dir_all", Copy "copy", Rename "rename",
    DeleteFile "delete_file", DeleteDir "delete_dir", DeleteAll "delete_all",
}

pub(crate) struct Totals {
    scheme: &'static str,
    stats: Stats,
    started: Instant,
    table: Mutex<Table>,
}

#[derive(Clone)]
struct Table {
    rows: [Row; NAMES.len()],
    reported: Instant,
}

#[derive(Clone, Copy, Default)]
struct Row {
    calls: u64,
    failed: u64,
    bytes: u64,
    time: Duration,
    slowest: Duration,
}

/// This process's schemes.
static STARTED: ProcessLocal<Mutex<Vec<Arc<Totals>>>> = ProcessLocal::new();

/// A forked child inherits this handler and adds its own, so each report is taken as it is made.
extern "C" fn report_at_exit() {
    let started = STARTED.get().map(|all| std::mem::take(&mut *lock(all)));
    started.iter().flatten().for_each(|totals| totals.report());
}

impl Totals {
    pub fn start(scheme: &'static str, stats: Stats) -> Arc<Self> {
        let started = Instant::now();
        let totals = Arc::new(Self {
            scheme,
            stats,
            started,
            table: Mutex::new(Table {
                rows: Default::default(),
                reported: started,
            }),
        });
        let all = STARTED.get_or_init(|| {
            os::at_exit(report_at_exit);
            Mutex::default()
        });
        lock(all).push(Arc::clone(&totals));
        totals
    }

    pub(super) fn time<T>(
        &self,
        operation: Operation,
        subject: &dyn Display,
        call: impl FnOnce() -> Result<T>,
        bytes_moved: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        let start = Instant::now();
        let outcome = catch_panic(call);
        let (end, bytes) = (Instant::now(), outcome.as_ref().map_or(0, bytes_moved));
        let time = end - start;
        if setting::prints_calls() {
            let result = match &outcome {
                Ok(_) if matches!(operation, Operation::Read | Operation::Append) => {
                    format!("{bytes} bytes")
                }
                Ok(_) => "OK".to_owned(),
                Err(error) => error.code().to_string(),
            };
            let name = NAMES[operation as usize];
            logging::print(format_args!("{name} {subject}: {result} in {time:.1?}"));
        }

        let mut table = lock(&self.table);
        let row = &mut table.rows[operation as usize];
        row.calls += 1;
        row.failed += u64::from(outcome.is_err());
        row.bytes += bytes as u64;
        row.time += time;
        row.slowest = row.slowest.max(time);
        if end - table.reported >= BETWEEN_REPORTS {
            table.reported = end;
            drop(table);
            self.report();
        }
        outcome
    }

    fn report(&self) {
        let table = lock(&self.table).clone();
        let (scheme, process, elapsed) = (self.scheme, std::process::id(), self.started.elapsed());
        let [requests, retries, hits] =
            [Counter::Requests, Counter::Retries, Counter::CacheHits].map(|it| self.stats.get(it));
        let waited = Duration::from_nanos(self.stats.get(Counter::WaitNanos));
        logging::print(format_args!(
            "operations on {scheme}:// in process {process}, over {elapsed:.1?}: {requests} requests, \
             {retries} retries, {waited:.1?} of waiting, {hits} cache hits\n{table}"
        ));
    }
}

/// The operations that were used, the costliest first.
impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = NAMES.iter().zip(&self.rows).collect();
        rows.retain(|(_, row)| row.calls > 0);
        rows.sort_by_key(|(_, row)| Reverse(row.time));
        formatter.write_str(
            "  operation          calls  failed          bytes       time       mean    slowest",
        )?;
        for (name, row) in rows {
            let (time, mean) = (row.time, row.time.div_f64(row.calls as f64));
            write!(
                formatter,
                "\n  {name:<14} {:>9} {:>7} {:>14} {time:>10.1?} {mean:>10.1?} {:>10.1?}",
                row.calls, row.failed, row.bytes, row.slowest
            )?;
        }
        Ok(())
    }
}
