//! What was measured inside kernels: hardware counters and instruction stalls.

use crate::{Correlation, Dispatch, NameId, Names};

/// The dispatches of one process that were counted together.
///
/// A program is run again for each pass, so these dispatches are kept apart from
/// `Profile::dispatches` and their time cannot be added to it by accident.
#[derive(Debug, Default)]
pub struct CounterPass {
    /// An empty span means that the time is unknown.
    pub dispatches: Vec<Dispatch>,
    /// One value per dispatch and counter, in that order once the profile is finished.
    pub values: Vec<CounterValue>,
    /// Elapsed-cycle counters hold the sum over XCDs, as in CSV files, rather than the maximum.
    pub cycles_are_summed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterValue {
    /// Index into `CounterPass::dispatches`.
    pub dispatch: u32,
    pub counter: NameId,
    pub value: f64,
}

/// Whether each hardware instance of this counter measures the same stretch of time.
pub fn counts_elapsed_cycles(counter: &str) -> bool {
    matches!(counter, "GRBM_GUI_ACTIVE" | "GRBM_COUNT")
}

impl CounterPass {
    /// Adds the value of one hardware instance.
    #[inline]
    pub fn add(&mut self, names: &Names, value: CounterValue) {
        let merged = self.values.last_mut().is_some_and(|last| merge_instance(names, last, value));
        if !merged {
            self.values.push(value);
        }
    }

    pub(crate) fn merge_instances(&mut self, names: &Names) {
        self.values.sort_by_key(|value| (value.dispatch, value.counter));
        self.values.dedup_by(|next, kept| merge_instance(names, kept, *next));
    }
}

#[inline]
fn merge_instance(names: &Names, kept: &mut CounterValue, next: CounterValue) -> bool {
    if (kept.dispatch, kept.counter) != (next.dispatch, next.counter) {
        return false;
    }
    kept.value = if counts_elapsed_cycles(&names[next.counter]) {
        kept.value.max(next.value)
    } else {
        kept.value + next.value
    };
    true
}

/// Time that waves spent at one instruction: cycles of a thread trace, or one PC sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stall {
    pub owner: StallOwner,
    pub instruction: NameId,
    /// `file:line`.
    pub source: Option<NameId>,
    pub reason: Option<NameId>,
    pub amount: u64,
    /// The part of `amount` in which the instruction could not issue.
    pub stalled: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StallOwner {
    Kernel(NameId),
    Launch(Correlation),
}
