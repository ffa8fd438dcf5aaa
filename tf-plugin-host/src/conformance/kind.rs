//! The ways of running a case.

/// How a case is run. The kinds run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Plain,
    /// Without the heap checker, whose lock a forked child could find held.
    Fork,
    /// Alone, so that its threads or processes really overlap, and no other case takes its room.
    Race,
    /// Behind a proxy of its own, beside many others.
    Network,
}
