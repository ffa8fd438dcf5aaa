//! Tells the user, once, that a job waits in the way that the option `immutable` cures.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tf_plugin_sdk::{Uri, UriBuf};

use crate::support::lock;

const LEAST_FILES: u32 = 50;
const LEAST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Advice(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Waiting,
    Counting(Streak),
    Given,
}

/// Files that were opened beneath one directory.
struct Streak {
    directory: UriBuf,
    latest: UriBuf,
    began: Instant,
    files: u32,
    waited: Duration,
}

impl Advice {
    /// Counts an open that had to wait for the server, and returns the advice when it is due.
    pub fn note_open(&self, uri: Uri<'_>, waited: Duration) -> Option<String> {
        let (parent, mut state) = (uri.parent()?, lock(&self.0));
        if let State::Counting(streak) = &mut *state
            && !streak.extends_to(parent)
        {
            *state = State::Waiting;
        }
        let streak = match &mut *state {
            State::Given => return None,
            State::Counting(streak) => streak,
            state => {
                *state = State::Counting(Streak {
                    directory: parent.to_buf(),
                    latest: uri.to_buf(),
                    began: Instant::now(),
                    files: 1,
                    waited,
                });
                return None;
            }
        };
        streak.files += u32::from(streak.latest.as_uri() != uri);
        streak.latest = uri.to_buf();
        streak.waited += waited;
        let Streak { files, waited, .. } = *streak;
        if files < LEAST_FILES || waited < LEAST_WAIT.max(streak.began.elapsed() / 4) {
            return None;
        }
        let (directory, scheme) = (&streak.directory, uri.scheme().replace('.', ""));
        let advice = format!(
            "opening {files} files has waited {waited:.1?} for the server. If nothing in \
             {directory} changes while this job runs, set TF_PLUGIN_{}_IMMUTABLE={directory} to \
             fetch them ahead",
            scheme.to_ascii_uppercase()
        );
        *state = State::Given;
        Some(advice)
    }
}

impl Streak {
    /// Takes in a directory that lies beneath this one or beside it.
    fn extends_to(&mut self, other: Uri<'_>) -> bool {
        let directory = self.directory.as_uri();
        if other.starts_with(directory) {
            return true;
        }
        let parent = directory.parent().filter(|parent| !parent.is_root());
        let shared = parent.filter(|_| other.parent() == parent).map(Uri::to_buf);
        shared.map(|shared| self.directory = shared).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice_for(uris: impl Iterator<Item = String>, waited: Duration) -> Vec<String> {
        let advice = Advice::default();
        let note = |uri| advice.note_open(UriBuf::parse(uri).unwrap().as_uri(), waited);
        uris.filter_map(note).collect()
    }

    #[test]
    fn many_slow_opens_get_one_line_that_names_their_directory() {
        let images = (0..500).map(|index| format!("s3://b/train/{}/{index}.jpg", index % 7));
        let advice = advice_for(images, Duration::from_secs(1));
        assert_eq!(advice.len(), 1);
        assert!(advice[0].contains("TF_PLUGIN_S3_IMMUTABLE=s3://b/train to"));
    }

    #[test]
    fn quick_opens_and_one_file_opened_often_get_none() {
        let shards = (0..500).map(|index| format!("s3://b/train/{index}"));
        assert!(advice_for(shards, Duration::from_millis(1)).is_empty());
        let polls = (0..500).map(|_| "s3://b/run/checkpoint".to_owned());
        assert!(advice_for(polls, Duration::from_secs(1)).is_empty());
    }
}
