//! How one kernel changed.

use model::Launch;

use super::align::{Row, Scaled};
use super::noise::{Estimate, Measure, Series};
use super::sample::KernelSample;
use crate::stats::mean;

#[derive(Clone, Debug)]
pub struct KernelChange<'a> {
    pub before: Option<Side<'a>>,
    pub after: Option<Side<'a>>,
    pub was_hot: bool,
    /// The change in steady time. Absent for a new or removed kernel.
    pub estimate: Option<Estimate>,
    /// It gained or lost calls, or its name, while other kernels did the opposite.
    pub in_move: bool,
    /// Set for a hot kernel past the limit: the change that the rule judged.
    pub past_limit: Option<Estimate>,
}

/// A kernel's means over the runs of one side, at the first run's number of iterations.
#[derive(Clone, Copy, Debug)]
pub struct Side<'a> {
    pub first: &'a KernelSample,
    pub calls: f64,
    pub steady_ns: f64,
    pub warm_up_ns: f64,
}

impl<'a> KernelChange<'a> {
    pub(super) fn of(row: &Row<'a>, before_count: usize) -> Self {
        let side = |runs: &[Option<Scaled<'a>>]| {
            let of = |value: fn(Scaled) -> f64| mean(runs.iter().map(|run| run.map_or(0.0, value)));
            Some(Side {
                first: runs.iter().flatten().next()?.sample,
                calls: of(|run| run.sample.calls * run.factor)?,
                steady_ns: of(|run| run.sample.steady_ns * run.factor)?,
                warm_up_ns: of(|run| run.sample.warm_up_ns)?,
            })
        };
        let (before, after) = row.runs.split_at(before_count);
        let (before, after) = (side(before), side(after));
        Self { before, after, was_hot: false, estimate: None, in_move: false, past_limit: None }
    }

    /// The name in the baseline, or of a new kernel.
    pub fn name(&self) -> &'a str {
        self.before.or(self.after).map_or("", |side| &side.first.name)
    }

    pub fn new_name(&self) -> Option<&'a str> {
        self.after.map(|after| after.first.name.as_str()).filter(|name| *name != self.name())
    }

    /// Before and after, with 0 for a side that lacks the kernel.
    pub fn both(&self, value: fn(Side) -> f64) -> (f64, f64) {
        (self.before.map_or(0.0, value), self.after.map_or(0.0, value))
    }

    pub fn totals_ns(&self) -> (f64, f64) {
        self.both(|side| side.steady_ns + side.warm_up_ns)
    }

    pub fn steady_delta_ns(&self) -> f64 {
        let (before, after) = self.both(|side| side.steady_ns);
        after - before
    }

    /// Fractions of a call are what scaling leaves behind, and count as none.
    pub fn extra_calls(&self) -> f64 {
        let (before, after) = self.both(|side| side.calls);
        if (after - before).abs() < 0.5 { 0.0 } else { after - before }
    }

    /// The configuration that took most of the time on each side, if the first is no longer used
    /// or the second was not before.
    pub fn launch_change(&self) -> Option<(Launch, Launch)> {
        let (before, after) = (&self.before?.first.launches, &self.after?.first.launches);
        let (old, new) = (before.first()?.0, after.first()?.0);
        let has = |launches: &[(Launch, i64)], launch| launches.iter().any(|used| used.0 == launch);
        (!has(after, old) || !has(before, new)).then_some((old, new))
    }
}

/// The steady time in each run.
pub(super) fn steady_series(row: &Row, before_count: usize) -> Series {
    series(row, before_count, |Scaled { sample, factor }| {
        Measure::new(
            sample.steady_ns * factor,
            sample.variance * factor.powi(2),
            sample.calls * factor,
        )
    })
}

/// The mean call in each run, without the slowest and fastest.
pub(super) fn typical_call_series(row: &Row, before_count: usize) -> Series {
    series(row, before_count, |Scaled { sample, .. }| {
        Measure::new(
            sample.typical_ns / sample.calls,
            sample.typical_variance / sample.calls.powi(2),
            1.0,
        )
    })
}

fn series(row: &Row, before_count: usize, measure: impl Fn(Scaled) -> Measure) -> Series {
    let mut before: Vec<_> =
        row.runs.iter().map(|run| run.map(&measure).unwrap_or_default()).collect();
    let after = before.split_off(before_count);
    Series { before, after }
}
