//! Finds resources that an action takes and never gives back.

use std::time::Duration;
use std::{fmt, thread};

use crate::os;

/// A resource that grows with every repetition of an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leak {
    resource: &'static str,
    each_time: i64,
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "about {} {} each time", self.each_time, self.resource)
    }
}

struct Gauge {
    resource: &'static str,
    /// The least that one leak can add. For the heap, that is half of malloc's smallest block.
    unit: i64,
    /// Pools and caches fill up and stop. Growth that lasts into a round this long is a leak.
    last_round: i64,
    read: fn() -> Option<usize>,
}

const GAUGES: [Gauge; 3] = [
    Gauge {
        resource: "open descriptor(s)",
        unit: 1,
        last_round: 128,
        read: os::descriptor_count,
    },
    Gauge {
        resource: "memory mapping(s)",
        unit: 1,
        last_round: 128,
        read: os::mappings,
    },
    Gauge {
        resource: "bytes of heap memory",
        unit: 16,
        last_round: 512,
        read: os::heap_in_use,
    },
];

/// Repeats `action`, and reports a descriptor, memory mapping or heap block lost on every run.
///
/// An action that leaks nothing runs a handful of times, and one that leaks up to a thousand.
/// The counts are those of the whole process, so tests that run alongside can hide a leak. Only
/// Linux counts mappings and the heap.
pub fn find_leak(mut action: impl FnMut()) -> Option<Leak> {
    action();
    let mut suspects = GAUGES.each_ref().map(|gauge| Some((gauge, 0)));
    let mut repetitions = 2;
    while suspects.iter().any(Option::is_some) {
        let before = suspects.map(|suspect| (suspect?.0.read)());
        (0..repetitions).for_each(|_| action());
        if repetitions >= 64 {
            // Background threads may still be letting go.
            thread::sleep(Duration::from_millis(50));
        }
        for (suspect, before) in suspects.iter_mut().zip(before) {
            let (Some((gauge, earlier)), Some(before)) = (*suspect, before) else {
                *suspect = None;
                continue;
            };
            // A gauge cannot be read once the descriptors have run out.
            let after = (gauge.read)();
            let growth = |after| (after as i64 - before as i64 + repetitions / 2) / repetitions;
            let each_time = after.map_or(earlier, growth);
            if each_time >= gauge.unit && (repetitions == gauge.last_round || after.is_none()) {
                let resource = gauge.resource;
                return Some(Leak {
                    resource,
                    each_time,
                });
            }
            *suspect = (each_time >= gauge.unit).then_some((gauge, each_time));
        }
        repetitions *= 2;
    }
    None
}
