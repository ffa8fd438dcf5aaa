//! What a case notes beside its verdict.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub(super) warnings: Vec<String>,
    pub(super) breakdown: Option<Breakdown>,
}

/// A failure in the `network` group that is no wrong answer to a fault.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Breakdown {
    BeforeAnyFault,
    AfterTheFault,
}

impl Breakdown {
    pub(super) fn consequence(self) -> &'static str {
        match self {
            Self::BeforeAnyFault => "The operation fails on a sound network, before any fault.",
            Self::AfterTheFault => {
                "One passing fault ends the job, since every later call fails too. Drop a \
                 connection that has failed, and make a new one."
            }
        }
    }
}
