//! Failures that TensorFlow is known to drop: logged once for each cause, and kept for the wheel.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::guard::quietly;
use super::status::Failure;
use crate::{Code, ProcessLocal, Uri};

/// A job runs for days, and its second outage is news again.
const REPEAT_AFTER: Duration = Duration::from_secs(600);
/// Bounds the memory, and the lines in each period.
const MOST_CAUSES: usize = 256;

thread_local! {
    static LATEST: Cell<Option<Failure>> = const { Cell::new(None) };
}

/// The failure of this thread's last question or deletion, unless that got a healthy answer.
pub(super) fn take_latest() -> Option<Failure> {
    LATEST.try_with(Cell::take).ok().flatten()
}

/// For a question whose failure can pass for "no", or a deletion whose failure can be ignored.
pub(super) fn dropped(uri: Uri<'_>, failure: &Failure) {
    let _ = LATEST.try_with(|latest| latest.set(Some(failure.clone())));
    let cause = cause(uri, &failure.to_string());
    once(cause, "TensorFlow may hide this error", failure);
}

/// Each file that may have been cut short is named.
pub(super) fn failed_read(uri: Uri<'_>, failure: &Failure) {
    let cause = hash((uri.as_bytes(), cause(uri, &failure.to_string())));
    once(
        cause,
        "TensorFlow may take this for the end of the file",
        failure,
    );
}

fn once(cause: u64, remark: &str, failure: &Failure) {
    static LAST_WARNED: ProcessLocal<Mutex<LastWarned>> = ProcessLocal::new();
    let warned = LAST_WARNED.get_or_init(Mutex::default).lock();
    // The user who pressed Ctrl-C needs no warning of it.
    let is_news = failure.code() != Code::Cancelled
        && warned
            .unwrap_or_else(PoisonError::into_inner)
            .is_news(cause, Instant::now());
    quietly(|| match is_news {
        true => log::warn!("{failure} ({remark})"),
        false => log::debug!("{failure}"),
    });
}

/// What stays of a message from one request to the next: not paths, request ids or times.
fn cause(uri: Uri<'_>, message: &str) -> u64 {
    let message = message.replace(&uri.to_string(), "");
    let is_name = |word: &str| {
        let bare = word.trim_matches(|mark: char| "\"'`:,".contains(mark));
        word.contains('/') || Some(bare.as_bytes()) == uri.file_name()
    };
    let words = message.split_whitespace().filter(|word| !is_name(word));
    let words = words.filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()));
    hash((uri.scheme(), uri.authority(), words.collect::<Vec<_>>()))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
struct LastWarned(HashMap<u64, Instant>);

impl LastWarned {
    fn is_news(&mut self, cause: u64, now: Instant) -> bool {
        self.0.retain(|_, warned| now - *warned < REPEAT_AFTER);
        let is_news = self.0.len() < MOST_CAUSES && !self.0.contains_key(&cause);
        if is_news {
            self.0.insert(cause, now);
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::UriBuf;

    fn cause_at(uri: &str, message: &str) -> u64 {
        let message = format!("stat {uri}: {message}");
        cause(UriBuf::parse(uri).unwrap().as_uri(), &message)
    }

    #[test]
    fn paths_and_request_ids_are_no_part_of_a_cause() {
        let first = cause_at("s://b/x", "key \"x\" refused, request 17AF");
        assert_eq!(
            first,
            cause_at("s://b/my dir/y", "key \"y\" refused, request 9C")
        );
        assert_ne!(
            first,
            cause_at("s://c/x", "key \"x\" refused, request 17AF")
        );
        assert_ne!(
            first,
            cause_at("s://b/x", "key \"x\" expired, request 17AF")
        );
    }

    #[test]
    fn causes_are_bounded_and_become_news_again() {
        let (mut warned, now) = (LastWarned::default(), Instant::now());
        let news = (0..10_000).filter(|&cause| warned.is_news(cause / 2, now));
        assert_eq!(news.count(), MOST_CAUSES);
        assert!(warned.is_news(0, now + REPEAT_AFTER));
        assert_eq!(warned.0.len(), 1);
    }
}
