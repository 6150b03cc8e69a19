//! What a reader should know about the data: records left out, and reasons for doubt.

use crate::Parts;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Stable and in snake case, for programs to match on.
    pub code: &'static str,
    pub message: String,
    /// Only answers that use these parts show the note.
    pub about: Parts,
}

impl Note {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), about: Parts::KERNELS }
    }

    pub fn about(self, about: Parts) -> Self {
        Self { about, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Record {
    Dispatch,
    Transfer,
    HostEvent,
    Allocation,
    Counter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    EndBeforeStart,
    NoTimestamp,
    OutsideRun,
    Malformed,
    NoDispatch,
}

impl Record {
    /// The parts of a profile that such records belong to.
    pub fn parts(self) -> Parts {
        match self {
            Self::Dispatch => Parts::KERNELS,
            Self::Transfer | Self::HostEvent | Self::Allocation => Parts::ACTIVITY,
            Self::Counter => Parts::COUNTERS,
        }
    }
}

pub(crate) fn skip_note(record: Record, reason: SkipReason, count: u64) -> Note {
    let noun = match record {
        Record::Dispatch => "kernel dispatch",
        Record::Transfer => "copy",
        Record::HostEvent => "host event",
        Record::Allocation => "allocation",
        Record::Counter => "counter",
    };
    let (code, why) = match reason {
        SkipReason::EndBeforeStart => ("end_before_start", "the end is before the start"),
        SkipReason::NoTimestamp => ("no_timestamp", "the profiler recorded no time"),
        SkipReason::OutsideRun => ("outside_run", "the time lies far outside the run"),
        SkipReason::Malformed => ("malformed_record", "a required field is missing or unreadable"),
        SkipReason::NoDispatch => ("no_dispatch", "no kernel dispatch matches"),
    };
    let plural = if count == 1 { "" } else { "s" };
    Note::new(code, format!("Left out {count} {noun} record{plural}: {why}.")).about(record.parts())
}
