//! What a comparison needs to know about one run.

use std::collections::BTreeSet;

use model::{Dispatch, HashMap, Id, Launch, NameId, Profile, Span, Timing};
use rayon::prelude::*;

use crate::stats::{Sums, trimmed_mean};

/// At most this many of a kernel's first calls can be warm-up...
const WARM_UP_CALLS: usize = 3;
/// ...where it has enough calls to show what a normal one takes...
const WARM_UP_MIN_CALLS: u64 = 10;
/// ...and they exceed the normal call by this many standard deviations and this share.
const WARM_UP_DEVIATIONS: f64 = 4.0;
const WARM_UP_SHARE: f64 = 0.25;

/// Without timestamps, a kernel with this many calls is taken to be in the main loop.
const MIN_RECURRING_CALLS: f64 = 10.0;
const LOOP_SLICES: u32 = u8::BITS;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunSample {
    /// In name order.
    pub kernels: Vec<KernelSample>,
    pub incomplete: bool,
    pub timing: Timing,
    pub gpus: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KernelSample {
    pub name: String,
    pub calls: f64,
    /// The total without `warm_up_ns`.
    pub steady_ns: f64,
    /// What the first calls took beyond a normal call.
    pub warm_up_ns: f64,
    /// How much `steady_ns` would vary from sampling alone, in ns². Calls are compared only with
    /// others of the same launch configuration, so a fixed mix of sizes is not taken for noise.
    pub variance: f64,
    /// The total if every call took its configuration's trimmed mean, which rare slow calls do not
    /// move, and its variance.
    pub typical_ns: f64,
    pub typical_variance: f64,
    pub max_ns: f64,
    /// Whether it runs throughout the program's main loop, rather than in set-up.
    pub recurs: bool,
    /// Each configuration with the time spent in it, largest first.
    pub launches: Vec<(Launch, i64)>,
}

impl RunSample {
    pub fn of(profile: &Profile) -> Self {
        let mut configurations = vec![Calls::default(); profile.kernels.len()];
        for dispatch in &profile.dispatches {
            configurations[dispatch.kernel.index()].add(dispatch);
        }
        let trim = |calls: &mut Calls| {
            calls.typical = trimmed_mean(&mut std::mem::take(&mut calls.durations_ns))
        };
        configurations.par_iter_mut().for_each(trim);
        let mut by_name: HashMap<NameId, Vec<(Launch, &Calls)>> = HashMap::default();
        for ((_, kernel), calls) in profile.kernels.iter().zip(&configurations) {
            if calls.sums.count > 0 {
                by_name.entry(kernel.name).or_default().push((kernel.launch, calls));
            }
        }
        let count = |calls: &[(Launch, &Calls)]| calls.iter().map(|c| c.1.sums.count).sum::<u64>();
        let busiest =
            by_name.iter().max_by_key(|(name, calls)| (count(calls), &profile.names[**name]));
        let slices = busiest.map(|(name, _)| loop_slices(profile, *name)).unwrap_or_default();
        let loop_length = slices.iter().map(|mask| mask.count_ones()).max().unwrap_or(0);

        let sample = |(name, mut calls): (NameId, Vec<(Launch, &Calls)>)| {
            calls.sort_by_key(|(launch, calls)| (std::cmp::Reverse(calls.sums.total), *launch));
            let mut sample =
                KernelSample { name: profile.names[name].into(), ..Default::default() };
            calls.iter().for_each(|(launch, calls)| calls.add_to(&mut sample, *launch));
            sample.recurs = match profile.timing {
                Timing::Traced | Timing::Serialized => {
                    sample.calls >= 3.0 && 2 * slices[name.index()].count_ones() >= loop_length
                }
                _ => sample.calls >= MIN_RECURRING_CALLS,
            };
            sample
        };
        let mut kernels: Vec<KernelSample> = by_name.into_iter().map(sample).collect();
        kernels.extend(from_totals(profile));
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        let gpus =
            profile.kernel_devices().into_iter().filter_map(|id| profile.gpus.get(&id)?.label());
        Self {
            kernels,
            incomplete: profile.is_incomplete(),
            timing: profile.timing,
            gpus: gpus.map(String::from).collect(),
        }
    }

    pub fn total_ns(&self) -> f64 {
        self.kernels.iter().map(|kernel| kernel.steady_ns + kernel.warm_up_ns).sum()
    }
}

fn from_totals(profile: &Profile) -> impl Iterator<Item = KernelSample> {
    let mut by_name: HashMap<&str, KernelSample> = HashMap::default();
    for total in &profile.kernel_totals {
        let sample = by_name.entry(profile.name_of(total.kernel)).or_default();
        sample.calls += total.calls as f64;
        sample.steady_ns += total.total_ns as f64;
        sample.variance += total.calls as f64 * total.deviation_ns.unwrap_or(0.0).powi(2);
        sample.max_ns = sample.max_ns.max(total.max_ns.unwrap_or(total.total_ns) as f64);
    }
    by_name.into_iter().map(|(name, sample)| KernelSample {
        name: name.into(),
        recurs: sample.calls >= MIN_RECURRING_CALLS,
        ..sample
    })
}

/// For each name, the eighths of the main loop in which it ran. The loop is taken to last from the
/// first to the last call of the kernel with the most calls, on the first host.
fn loop_slices(profile: &Profile, busiest: NameId) -> Vec<u8> {
    let names: Vec<NameId> = profile.kernels.iter().map(|(_, kernel)| kernel.name).collect();
    let hosts: Vec<_> =
        profile.streams.iter().map(|(_, s)| profile.devices[s.device].host).collect();
    let first_host = hosts.iter().min();
    let starts = || {
        let local =
            profile.dispatches.iter().filter(|d| Some(&hosts[d.stream.index()]) == first_host);
        local.map(|dispatch| (names[dispatch.kernel.index()], dispatch.span.start_ns))
    };
    let own = starts().filter(|(name, _)| *name == busiest).map(|(_, at)| Span::new(at, at));
    let window = own.reduce(Span::hull).unwrap_or_default();
    let slices_per_ns = f64::from(LOOP_SLICES) / (window.duration_ns() as f64 + 1.0);
    let mut slices = vec![0; profile.names.len()];
    for (name, at) in starts().filter(|(_, at)| (window.start_ns..=window.end_ns).contains(at)) {
        let slice = ((at - window.start_ns) as f64 * slices_per_ns) as u32;
        slices[name.index()] |= 1 << slice.min(LOOP_SLICES - 1);
    }
    slices
}

/// The calls of one launch configuration.
#[derive(Clone)]
struct Calls {
    sums: Sums,
    max_ns: i64,
    durations_ns: Vec<i64>,
    /// The trimmed mean and its variance.
    typical: (f64, f64),
    earliest: [Span; WARM_UP_CALLS],
}

impl Default for Calls {
    fn default() -> Self {
        let never = Span::new(i64::MAX, i64::MAX);
        Self {
            sums: Sums::default(),
            max_ns: 0,
            durations_ns: Vec::new(),
            typical: (0.0, 0.0),
            earliest: [never; WARM_UP_CALLS],
        }
    }
}

impl Calls {
    #[inline]
    fn add(&mut self, dispatch: &Dispatch) {
        let duration_ns = dispatch.span.duration_ns();
        self.sums.add(duration_ns);
        self.durations_ns.push(duration_ns);
        self.max_ns = self.max_ns.max(duration_ns);
        if dispatch.span < self.earliest[WARM_UP_CALLS - 1] {
            self.earliest[WARM_UP_CALLS - 1] = dispatch.span;
            self.earliest.sort();
        }
    }

    fn add_to(&self, sample: &mut KernelSample, launch: Launch) {
        let count = self.sums.count as f64;
        let steady = self.without_warm_up();
        let steady_ns = steady.mean() * count;
        sample.calls += count;
        sample.steady_ns += steady_ns;
        if steady.count < self.sums.count {
            sample.warm_up_ns += self.sums.total as f64 - steady_ns;
        }
        sample.variance += count * steady.variance();
        sample.typical_ns += count * self.typical.0;
        sample.typical_variance += count.powi(2) * self.typical.1;
        sample.max_ns = sample.max_ns.max(self.max_ns as f64);
        sample.launches.push((launch, self.sums.total as i64));
    }

    fn without_warm_up(&self) -> Sums {
        if self.sums.count < WARM_UP_MIN_CALLS {
            return self.sums;
        }
        let first = self.earliest.map(Span::duration_ns);
        let later = self.sums.without(&first);
        let allowance =
            (WARM_UP_DEVIATIONS * later.variance().sqrt()).max(WARM_UP_SHARE * later.mean());
        let slow = first.iter().take_while(|&&ns| ns as f64 > later.mean() + allowance).count();
        self.sums.without(&first[..slow])
    }
}
