//! Copies, API calls, memory and chains of short kernels within a window.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use model::{HashMap, HostKind, Id, NameId, Span, TransferKind};

use super::View;
use crate::activity::{Class, Work};
use crate::kernels::Total;

/// Below this size a copy's time is nearly all latency.
pub const TINY_COPY_BYTES: u64 = 64 << 10;
/// A kernel this short takes about as long to launch as to run.
pub const SHORT_KERNEL_NS: i64 = 10_000;
const MIN_CHAIN_KERNELS: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Copies {
    pub total: Total,
    /// Of the copies whose size was recorded.
    pub sized: Total,
    pub bytes: u64,
    pub pageable: u64,
    pub tiny: u64,
}

/// Runs of short kernels on one stream that begin with the same kernel.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    pub first: NameId,
    pub occurrences: u64,
    pub kernels: Total,
    /// From each run's first start to its last end.
    pub elapsed_ns: i64,
}

impl View<'_> {
    /// The runtime's copy kernels have no direction, and appear under `None`.
    pub fn copies(&self, window: Span) -> BTreeMap<Option<TransferKind>, Copies> {
        let mut by_kind: BTreeMap<_, Copies> = BTreeMap::new();
        for work in
            self.device.work_starting_in(window).iter().filter(|work| work.class == Class::Copy)
        {
            let transfer = work.transfer(self.profile);
            let copies = by_kind.entry(transfer.map(|transfer| transfer.kind)).or_default();
            let one = Total { calls: 1, total_ns: work.span.duration_ns() };
            copies.total.add(one);
            copies.pageable +=
                u64::from(transfer.is_some_and(|transfer| transfer.pageable == Some(true)));
            if let Some(bytes) = transfer.and_then(|transfer| transfer.bytes) {
                copies.sized.add(one);
                copies.bytes = copies.bytes.saturating_add(bytes);
                copies.tiny += u64::from(bytes < TINY_COPY_BYTES);
            }
        }
        by_kind
    }

    /// The host time of the device's process in each API call, largest first.
    pub fn api_calls(&self, window: Span) -> Vec<(NameId, Total)> {
        let profile = self.profile;
        let is_ours: Vec<bool> = profile
            .threads
            .iter()
            .map(|(_, thread)| thread.process == self.device.process)
            .collect();
        let mut by_name = vec![Total::default(); profile.names.len()];
        for event in profile
            .host_events
            .iter()
            .filter(|event| event.kind == HostKind::ApiCall && is_ours[event.thread.index()])
        {
            if event.span.start_ns < window.end_ns && event.span.end_ns >= window.start_ns {
                by_name[event.name.index()].add(Total {
                    calls: 1,
                    total_ns: crate::intervals::overlap_ns(event.span, window),
                });
            }
        }
        let used = by_name.into_iter().enumerate().filter(|(_, total)| total.calls > 0);
        let mut calls: Vec<_> =
            used.map(|(index, total)| (NameId::from_index(index), total)).collect();
        calls.sort_by_key(|&(name, total)| (Reverse(total.total_ns), &profile.names[name]));
        calls
    }

    /// The most memory in use, as far as allocations were recorded.
    pub fn peak_memory_bytes(&self) -> Option<i64> {
        let mut changes: Vec<_> = self
            .profile
            .memory_changes
            .iter()
            .filter(|change| change.device == self.device.id)
            .collect();
        changes.sort_by_key(|change| change.time_ns);
        let in_use = changes.into_iter().scan(0_i64, |in_use, change| {
            *in_use = change.in_use_bytes.unwrap_or(in_use.saturating_add(change.bytes));
            Some(*in_use)
        });
        in_use.max().filter(|&bytes| bytes > 0)
    }

    /// Longest elapsed time first.
    pub fn short_kernel_chains(&self, window: Span) -> Vec<Chain> {
        let mut chains: HashMap<NameId, Chain> = HashMap::default();
        let mut close = |(first, last, kernels): (&Work, &Work, Total)| {
            let Some(name) = first
                .kernel_name(self.profile)
                .filter(|_| kernels.calls >= MIN_CHAIN_KERNELS as u64)
            else {
                return;
            };
            let chain = chains.entry(name).or_insert(Chain {
                first: name,
                occurrences: 0,
                kernels: Total::default(),
                elapsed_ns: 0,
            });
            chain.occurrences += 1;
            chain.kernels.add(kernels);
            chain.elapsed_ns =
                chain.elapsed_ns.saturating_add(last.span.end_ns - first.span.start_ns);
        };
        let mut open: Vec<Option<(&Work, &Work, Total)>> = vec![None; self.profile.streams.len()];
        for work in self.device.work_starting_in(window).iter().filter(|work| !work.is_transfer) {
            let run = &mut open[work.stream.index()];
            let is_short =
                work.class == Class::Compute && work.span.duration_ns() < SHORT_KERNEL_NS;
            let follows = |run: &mut (&Work, &Work, Total)| {
                work.span.start_ns - run.1.span.end_ns <= super::blame::MAX_DISPATCH_STRETCH_NS
            };
            run.take_if(|run| !is_short || !follows(run)).map(&mut close);
            if is_short {
                let (_, last, kernels) = run.get_or_insert((work, work, Total::default()));
                *last = work;
                kernels.add(Total { calls: 1, total_ns: work.span.duration_ns() });
            }
        }
        open.into_iter().flatten().for_each(&mut close);
        let mut chains: Vec<Chain> = chains.into_values().collect();
        chains.sort_by_key(|chain| (Reverse(chain.elapsed_ns), &self.profile.names[chain.first]));
        chains
    }
}
