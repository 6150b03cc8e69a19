//! Where GPU time goes: dispatches added up by some key.

use std::cmp::Reverse;
use std::hash::Hash;

use model::{Dispatch, HashMap, Id, NameId, Profile};
use rayon::prelude::*;

use crate::stats::Distribution;

/// Kernels are hot if they are among the largest that together take this share of the time...
const HOT_COVERAGE: f64 = 0.80;
/// ...or take this share alone.
const HOT_SHARE: f64 = 0.03;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub calls: u64,
    pub total_ns: i64,
}

impl Total {
    #[inline]
    pub fn add(&mut self, other: Total) {
        self.calls += other.calls;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }

    #[inline]
    pub fn of(dispatch: &Dispatch) -> Self {
        Self { calls: 1, total_ns: dispatch.span.duration_ns() }
    }

    pub fn sum(totals: impl IntoIterator<Item = Total>) -> Self {
        totals.into_iter().fold(Self::default(), |mut sum, total| {
            sum.add(total);
            sum
        })
    }
}

/// The time of each kernel name over all launch configurations, GPUs and processes, largest first.
pub fn totals_by_name(profile: &Profile) -> Vec<(NameId, Total)> {
    let mut by_kernel = vec![Total::default(); profile.kernels.len()];
    for dispatch in &profile.dispatches {
        by_kernel[dispatch.kernel.index()].add(Total::of(dispatch));
    }
    for total in &profile.kernel_totals {
        by_kernel[total.kernel.index()].add(Total { calls: total.calls, total_ns: total.total_ns });
    }
    let mut by_name: HashMap<NameId, Total> = HashMap::default();
    for ((_, kernel), total) in profile.kernels.iter().zip(by_kernel) {
        by_name.entry(kernel.name).or_default().add(total);
    }
    let mut totals: Vec<_> = by_name.into_iter().filter(|(_, total)| total.calls > 0).collect();
    totals.sort_by_key(|&(name, total)| {
        (Reverse((total.total_ns, total.calls)), &profile.names[name])
    });
    totals
}

/// How many of the leading kernels are hot, given their times from largest to smallest.
pub fn hot_count(times: impl Iterator<Item = f64> + Clone) -> usize {
    let total: f64 = times.clone().sum();
    let mut covered = 0.0;
    let is_hot = |time: &f64| {
        let hot = *time > 0.0 && (covered / total < HOT_COVERAGE || time / total >= HOT_SHARE);
        covered += time;
        hot
    };
    times.take_while(is_hot).count()
}

#[derive(Clone, Debug)]
pub struct Group<Key> {
    pub key: Key,
    pub total: Total,
    /// Absent where only totals were recorded.
    pub distribution: Option<Distribution>,
}

/// Numbers the distinct keys of a table's rows, so that dispatches are grouped without hashing.
pub struct Keys<Key> {
    pub keys: Vec<Key>,
    slots: Vec<u32>,
}

impl<Key: Clone + Eq + Hash> Keys<Key> {
    pub fn new(rows: impl IntoIterator<Item = Key>) -> Self {
        let mut known: HashMap<Key, u32> = HashMap::default();
        let mut keys = Vec::new();
        let slot = |key: Key| {
            *known.entry(key).or_insert_with_key(|key| {
                keys.push(key.clone());
                keys.len() as u32 - 1
            })
        };
        let slots = rows.into_iter().map(slot).collect();
        Self { keys, slots }
    }

    /// Groups dispatches by the key of the row that `row` picks for each, given its position.
    /// Those for which it picks none are left out.
    pub fn group(
        self,
        dispatches: &[Dispatch],
        row: impl Fn(usize, &Dispatch) -> Option<usize>,
    ) -> Vec<Group<Key>> {
        let members = || {
            let members = dispatches.iter().enumerate();
            members.filter_map(|(at, d)| Some((self.slots[row(at, d)?] as usize, d)))
        };
        let mut totals = vec![Total::default(); self.keys.len()];
        members().for_each(|(slot, dispatch)| totals[slot].add(Total::of(dispatch)));
        let mut durations: Vec<Vec<i64>> =
            totals.iter().map(|total| Vec::with_capacity(total.calls as usize)).collect();
        members().for_each(|(slot, dispatch)| durations[slot].push(dispatch.span.duration_ns()));

        let distributions: Vec<_> =
            durations.into_par_iter().map(|mut d| Distribution::of(&mut d)).collect();
        let groups = self.keys.into_iter().zip(totals).zip(distributions);
        let groups = groups.map(|((key, total), distribution)| Group { key, total, distribution });
        groups.filter(|group| group.total.calls > 0).collect()
    }

    /// Like `group`, for (row, total) pairs.
    pub fn add_up(self, totals: impl Iterator<Item = (usize, Total)>) -> Vec<Group<Key>> {
        let mut groups: Vec<_> = self
            .keys
            .into_iter()
            .map(|key| Group { key, total: Total::default(), distribution: None })
            .collect();
        totals.for_each(|(row, total)| groups[self.slots[row] as usize].total.add(total));
        groups.retain(|group| group.total.calls > 0);
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_kernels_cover_most_of_the_time_or_are_large_alone() {
        let hot = |times: &[f64]| hot_count(times.iter().copied());
        assert_eq!(hot(&[70.0, 20.0, 10.0]), 3);
        assert_eq!(hot(&[95.0, 3.0, 2.0]), 2);
        assert_eq!(hot(&[1.0; 100]), 80);
        assert_eq!(hot(&[0.0, 0.0]), 0);
    }
}
