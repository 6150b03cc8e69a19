//! Lines up the kernels of all runs: by name, across renames, and at equal iteration counts.

use std::collections::BTreeMap;

use model::kernel_name;

use super::sample::{KernelSample, RunSample};

/// Call counts within this share of each other, or one call, follow the same ratio.
const COUNT_TOLERANCE: f64 = 0.05;
/// A ratio is the iteration count's if its kernels hold these shares of the calls and the time...
const MIN_CALL_SHARE: f64 = 0.75;
const MIN_TIME_SHARE: f64 = 0.5;
/// ...and ran this often, since two calls against one say nothing about a loop.
const MIN_LOOP_CALLS: f64 = 4.0;

const MIN_NAME_SIMILARITY: f64 = 0.6;
/// Matching is quadratic, so only the largest new and removed kernels are tried.
const MAX_RENAME_CANDIDATES: usize = 100;

/// One kernel in every run, the `before` runs first.
pub(super) struct Row<'a> {
    pub runs: Vec<Option<Scaled<'a>>>,
}

/// A sample, and the factor that brings it to the first run's number of iterations.
#[derive(Clone, Copy)]
pub(super) struct Scaled<'a> {
    pub sample: &'a KernelSample,
    pub factor: f64,
}

pub(super) struct Aligned<'a> {
    pub rows: Vec<Row<'a>>,
    /// Each run's iterations over the first run's, where they differ.
    pub iteration_ratios: Vec<Option<f64>>,
}

pub(super) fn align<'a>(runs: &[&'a RunSample], before_count: usize) -> Aligned<'a> {
    let mut by_name: BTreeMap<&str, Row> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        for sample in &run.kernels {
            let row =
                by_name.entry(&sample.name).or_insert_with(|| Row { runs: vec![None; runs.len()] });
            row.runs[index] = Some(Scaled { sample, factor: 1.0 });
        }
    }
    let mut rows: Vec<Row> = by_name.into_values().collect();
    join_renamed(&mut rows, before_count);

    let iteration_ratios: Vec<_> = (0..runs.len()).map(|run| iteration_ratio(&rows, run)).collect();
    for (run, ratio) in iteration_ratios.iter().enumerate() {
        let Some(ratio) = ratio else { continue };
        for row in &mut rows {
            let first = row.runs[0].map(|first| first.sample);
            if let Some(scaled) = &mut row.runs[run]
                && first.map_or(scaled.sample.recurs, |first| first.calls != scaled.sample.calls)
            {
                scaled.factor = 1.0 / ratio;
            }
        }
    }
    Aligned { rows, iteration_ratios }
}

pub(super) fn about_equal(calls: f64, expected: f64) -> bool {
    (calls - expected).abs() <= (COUNT_TOLERANCE * expected).max(0.5)
}

/// The ratio of call counts that the loop's kernels have in common, if it is not 1.
fn iteration_ratio(rows: &[Row], run: usize) -> Option<f64> {
    let pairs = rows.iter().filter_map(|row| Some((row.runs[0]?.sample, row.runs[run]?.sample)));
    let (unchanged, changed): (Vec<_>, Vec<_>) = pairs.partition(|(a, b)| a.calls == b.calls);
    // A kernel that runs as often as before, all through the loop, shows that the loop did too.
    if unchanged.iter().any(|(a, b)| a.recurs && b.recurs) {
        return None;
    }
    let ratios = changed.iter().map(|(a, b)| (b.calls / a.calls, a.calls)).collect();
    let ratio = crate::stats::weighted_median(ratios)?;
    let follows = |(a, b): &&(&KernelSample, &KernelSample)| {
        about_equal(b.calls, ratio * a.calls) || (b.calls - ratio * a.calls).abs() <= 1.0
    };
    let sum = |value: fn(&KernelSample, &KernelSample) -> f64| {
        let common: f64 = changed.iter().filter(follows).map(|(a, b)| value(a, b)).sum();
        (common, changed.iter().map(|(a, b)| value(a, b)).sum::<f64>())
    };
    let (calls, all_calls) = sum(|a, _| a.calls);
    let (time, changed_time) = sum(|a, b| a.steady_ns.max(b.steady_ns));
    let set_up_time: f64 = unchanged.iter().map(|(a, _)| a.steady_ns).sum();
    let is_loop =
        changed.iter().filter(follows).any(|(a, b)| a.calls.max(b.calls) >= MIN_LOOP_CALLS);
    let is_common = calls >= MIN_CALL_SHARE * all_calls
        && time >= MIN_TIME_SHARE * (changed_time + set_up_time);
    (is_loop && is_common).then(|| sum(|_, b| b.calls).0 / calls)
}

/// Joins a removed kernel with a new one that ran as often and looks like it.
fn join_renamed(rows: &mut Vec<Row>, before_count: usize) {
    let only_in = |present: usize, absent: std::ops::Range<usize>| {
        let mut candidates: Vec<(usize, &KernelSample)> = (rows.iter().enumerate())
            .filter(|(_, row)| row.runs[absent.clone()].iter().all(Option::is_none))
            .filter_map(|(index, row)| Some((index, row.runs[present]?.sample)))
            .collect();
        candidates.sort_by(|a, b| b.1.steady_ns.total_cmp(&a.1.steady_ns));
        candidates.truncate(MAX_RENAME_CANDIDATES);
        candidates
            .into_iter()
            .map(|(index, sample)| (index, Likeness::of(sample)))
            .collect::<Vec<_>>()
    };
    let run_count = rows.first().map_or(0, |row| row.runs.len());
    let removed = only_in(0, before_count..run_count);
    let mut new = only_in(before_count, 0..before_count);
    let ratio = iteration_ratio(rows, before_count).unwrap_or(1.0);
    // With no kernel in common, nothing says how the iterations compare.
    let counts_tell =
        rows.iter().any(|row| row.runs[0].is_some() && row.runs[before_count].is_some());

    for (index, old) in removed {
        let scored = new.iter().enumerate().filter_map(|(position, (_, candidate))| {
            let as_often =
                about_equal(candidate.calls, old.calls * ratio) || candidate.calls == old.calls;
            let same_function = candidate.function == old.function;
            let similarity = (as_often || (same_function && !counts_tell))
                .then(|| strsim::sorensen_dice(&old.short, &candidate.short))?;
            let same_shape = old.shape.is_some() && old.shape == candidate.shape;
            (same_function || same_shape || similarity >= MIN_NAME_SIMILARITY)
                .then_some((position, similarity))
        });
        if let Some((position, _)) =
            scored.reduce(|best, next| if next.1 > best.1 { next } else { best })
        {
            let after = std::mem::take(&mut rows[new.remove(position).0].runs);
            rows[index].runs[before_count..].copy_from_slice(&after[before_count..]);
        }
    }
    rows.retain(|row| !row.runs.is_empty());
}

struct Likeness {
    short: String,
    function: String,
    calls: f64,
    shape: Option<model::Shape>,
}

impl Likeness {
    fn of(sample: &KernelSample) -> Self {
        Self {
            short: kernel_name::short(&sample.name),
            function: kernel_name::function(&sample.name),
            calls: sample.calls,
            shape: sample.launches.first().and_then(|(launch, _)| launch.shape),
        }
    }
}
