//! Compares steady-state step times, which include everything that kernel time leaves out.

use super::noise::{Estimate, Measure, Noise, Series};
use super::{TOTAL_ALPHA, Verdict};
use crate::diagnosis::SteadyState;
use crate::stats::{Sums, mean, trimmed_mean};
use crate::timeline::{Account, Accounts, changes};

/// Steps found from kernel sequences are the same steps if they cover as much of their runs' loops.
const STEP_COUNT_TOLERANCE: f64 = 0.25;

/// What a comparison needs to know about one run's steps.
#[derive(Clone, Debug, PartialEq)]
pub struct StepSample {
    marker: Option<String>,
    count: usize,
    mean: Measure,
    typical: Measure,
    accounts: Accounts,
}

#[derive(Clone, Debug)]
pub struct StepComparison {
    pub verdict: Verdict,
    pub estimate: Estimate,
    pub before_ns: f64,
    pub after_ns: f64,
    pub repeats_needed: Option<u32>,
    /// Per step, largest first.
    pub changes: Vec<(Account, f64)>,
}

impl StepSample {
    pub fn of(state: &SteadyState) -> Option<Self> {
        let steps = state.steps.as_ref()?;
        let mut durations: Vec<i64> =
            steps.steady().iter().map(|step| step.span.duration_ns()).collect();
        let launches = mean(steps.steady().iter().map(|step| step.launches as f64))?;
        let sums = Sums::of(durations.iter().copied());
        let (typical_ns, typical_variance) = trimmed_mean(&mut durations);
        Some(Self {
            marker: steps.marker.clone(),
            count: steps.all.len(),
            mean: Measure::new(sums.mean(), sums.variance() / sums.count as f64, launches),
            typical: Measure::new(typical_ns, typical_variance, launches),
            accounts: state.breakdown.accounts(steps.steady().len()),
        })
    }
}

/// `None` if the two sides' steps are not the same thing.
pub fn compare_steps(
    before: &[&StepSample],
    after: &[&StepSample],
    kernels: &super::Comparison,
    threshold: f64,
) -> Option<StepComparison> {
    let (first, other) = (before.first()?, after.first()?);
    let count_ratio =
        other.count as f64 / first.count as f64 / kernels.iteration_ratio.unwrap_or(1.0);
    let same_markers = first.marker.is_some() && first.marker == other.marker;
    if !same_markers && (count_ratio - 1.0).abs() > STEP_COUNT_TOLERANCE {
        return None;
    }

    let series = |measure: fn(&StepSample) -> Measure| {
        let side = |runs: &[&StepSample]| runs.iter().map(|run| measure(run)).collect();
        Series { before: side(before), after: side(after) }
    };
    // The mean and the typical step are tested in turn, so each gets half of the level.
    let noise = Noise::new(TOTAL_ALPHA / 2.0, before.len() + after.len(), &[]);
    let (mut measured, typical) = (series(|run| run.mean), series(|run| run.typical));
    let mut estimate = noise.estimate(&measured)?;
    // One stalled step can hide from the mean a change that every other step shows.
    if let Some(robust) = noise.estimate(&typical)
        && !estimate.is_clear()
        && robust.is_clear()
        && (estimate.low..=estimate.high).contains(&robust.delta)
    {
        (measured, estimate) = (typical, robust);
    }

    let verdict = match Verdict::of(estimate, threshold) {
        _ if kernels.is_incomplete => Verdict::Inconclusive,
        verdict => verdict,
    };
    let is_unclear = verdict == Verdict::Inconclusive && !kernels.is_incomplete;
    let (before_ns, after_ns) = measured.means();
    Some(StepComparison {
        verdict,
        estimate,
        before_ns,
        after_ns,
        repeats_needed: is_unclear
            .then(|| estimate.repeats_to_settle(before.len().min(after.len()) as u32)),
        changes: changes(&mean_accounts(before), &mean_accounts(after)),
    })
}

fn mean_accounts(runs: &[&StepSample]) -> Accounts {
    let mut accounts = Accounts::new();
    for (account, ns) in runs.iter().flat_map(|run| &run.accounts) {
        *accounts.entry(*account).or_default() += ns / runs.len() as f64;
    }
    accounts
}
