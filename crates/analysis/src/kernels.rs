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

/// Beyond this, memory bandwidth limits grouping and more cores do not help.
const MAX_SHARES: usize = 8;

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

    /// Renames the keys, and joins those that become equal.
    pub fn map<New: Clone + Eq + Hash>(mut self, rename: impl Fn(Key) -> New) -> Keys<New> {
        let renamed = Keys::new(self.keys.into_iter().map(rename));
        self.slots.iter_mut().for_each(|slot| *slot = renamed.slots[*slot as usize]);
        Keys { keys: renamed.keys, slots: self.slots }
    }

    /// Groups dispatches by the key of the row that `row` picks for each, given its position.
    /// Those for which it picks none are left out.
    pub fn group(
        self,
        dispatches: &[Dispatch],
        row: impl Fn(usize, &Dispatch) -> Option<usize> + Sync,
    ) -> Vec<Group<Key>> {
        // Each core reads every dispatch and keeps the durations of its own share of the keys.
        let (slots, count) = (&self.slots, self.keys.len());
        let shares = rayon::current_num_threads()
            .min(MAX_SHARES)
            .min(1 + dispatches.len() / 100_000)
            .next_power_of_two();
        let summarize = |share: usize| {
            let mut durations: Vec<Vec<i64>> = vec![Vec::new(); count.div_ceil(shares)];
            for (at, dispatch) in dispatches.iter().enumerate() {
                if let Some(slot) = row(at, dispatch)
                    .map(|row| slots[row] as usize)
                    .filter(|slot| slot & (shares - 1) == share)
                {
                    durations[slot >> shares.trailing_zeros()].push(dispatch.span.duration_ns());
                }
            }
            let summary = |mut durations: Vec<i64>| {
                let total_ns = durations.iter().fold(0_i64, |sum, &ns| sum.saturating_add(ns));
                (
                    Total { calls: durations.len() as u64, total_ns },
                    Distribution::of(&mut durations),
                )
            };
            durations.into_iter().map(summary).collect::<Vec<_>>()
        };
        let summaries: Vec<_> = (0..shares).into_par_iter().map(summarize).collect();
        let groups = self
            .keys
            .into_iter()
            .enumerate()
            .map(|(slot, key)| (key, summaries[slot % shares][slot / shares]));
        let groups = groups.map(|(key, (total, distribution))| Group { key, total, distribution });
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
