//! Turns a device's steady state into findings that never claim the same time twice.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::timeline::blame::{Blamed, IdleCause, Unknown};
use crate::timeline::steps::Steps;
use crate::timeline::{Breakdown, View};

/// A smaller share of the steady state is within what any healthy program loses.
pub const MIN_SHARE: f64 = 0.03;
/// Short gaps suggest slow launching only if they take this share.
const MIN_INFERRED_SHARE: f64 = 0.10;
/// Host time is not trusted if the Python tracer may account for this share of it.
const MAX_TRACER_SHARE: f64 = 0.25;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    DataLoading,
    HostSync,
    HostWork,
    LaunchOverhead,
    Allocation,
    StartUp,
    UnexplainedIdle,
    ExposedCopy,
    ExposedCommunication,
    Straggler,
    LdsBankConflicts,
    UncoalescedAccess,
    AtomicContention,
    LowOccupancy,
    SmallGrid,
    RegisterSpills,
    Divergence,
}

pub const HOST_KINDS: [(Kind, IdleCause); 6] = [
    (Kind::DataLoading, IdleCause::DataLoading),
    (Kind::HostSync, IdleCause::HostSync),
    (Kind::HostWork, IdleCause::HostWork),
    (Kind::LaunchOverhead, IdleCause::LaunchOverhead),
    (Kind::Allocation, IdleCause::Allocation),
    (Kind::StartUp, IdleCause::StartUp),
];

/// The part of a run that is diagnosed: its steady steps, or all of it.
#[derive(Clone, Debug)]
pub struct SteadyState {
    pub steps: Option<Steps>,
    pub breakdown: Breakdown,
}

/// Time that a fix could win back.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub kind: Kind,
    pub ns: i64,
    /// It rests on the sizes of gaps alone.
    pub is_inferred: bool,
    /// The Python tracer may have caused it, so it is no finding.
    pub is_tracer_artifact: bool,
}

impl SteadyState {
    pub fn of(view: &View) -> Self {
        let steps = Steps::find(view);
        let window = steps.as_ref().map_or(view.device.span, Steps::steady_window);
        Self { breakdown: view.breakdown(window), steps }
    }

    pub fn step_count(&self) -> usize {
        self.steps.as_ref().map_or(1, |steps| steps.steady().len())
    }

    pub fn unknown_ns(&self, reason: Unknown) -> i64 {
        self.breakdown
            .idle
            .iter()
            .filter(|blamed| blamed.reason == Some(reason))
            .map(|blamed| blamed.ns)
            .sum()
    }

    /// The slow step that holds most of a loss, which then is a stall and not a cost of every step.
    pub fn step_with_most_of(&self, view: &View, loss: Loss) -> Option<u64> {
        let (step, cause) = (*self.steps.as_ref()?.slow().first()?, loss.kind.idle_cause()?);
        let in_step_ns: i64 =
            view.breakdown(step.span).of_cause(cause).map(|blamed| blamed.ns).sum();
        (3 * in_step_ns > 2 * loss.ns).then_some(step.number)
    }

    /// The losses large enough to matter, largest first.
    pub fn losses(&self, view: &View) -> Vec<Loss> {
        let mut losses = self.all_losses(view);
        losses.retain(|loss| {
            loss.ns > 0 && loss.ns as f64 >= MIN_SHARE * self.breakdown.split.span_ns as f64
        });
        losses.sort_by_key(|loss| (std::cmp::Reverse(loss.ns), loss.kind));
        losses
    }

    pub fn all_losses(&self, view: &View) -> Vec<Loss> {
        let split = self.breakdown.split;
        let plain = |kind, ns| Loss { kind, ns, is_inferred: false, is_tracer_artifact: false };
        let mut losses = vec![
            plain(Kind::ExposedCopy, split.exposed_copy_ns),
            plain(Kind::ExposedCommunication, split.exposed_comm_ns),
        ];
        for (kind, cause) in HOST_KINDS {
            let sum =
                |value: fn(&Blamed) -> i64| self.breakdown.of_cause(cause).map(value).sum::<i64>();
            let (ns, tracer_ns) = (sum(|blamed| blamed.ns), sum(|blamed| blamed.tracer_ns));
            losses.push(Loss {
                is_tracer_artifact: tracer_ns as f64 > MAX_TRACER_SHARE * ns as f64,
                ..plain(kind, ns)
            });
        }

        // With launch records, a gap without one only shows where tracing began.
        if !view.device.has_launch_records() && !view.profile.truncated {
            let short_ns = self.unknown_ns(Unknown::ShortGap);
            if short_ns as f64 >= MIN_INFERRED_SHARE * split.span_ns as f64 {
                losses.push(Loss { is_inferred: true, ..plain(Kind::LaunchOverhead, short_ns) });
            }
            losses.push(plain(Kind::UnexplainedIdle, self.unknown_ns(Unknown::LongGap)));
        }
        // Steps without GPU records make every gap around them suspect.
        let has_holes = self.steps.as_ref().is_some_and(|steps| {
            steps.empty > 0
                && steps
                    .steady()
                    .windows(2)
                    .any(|pair| pair[0].span.end_ns != pair[1].span.start_ns)
        });
        losses.retain(|loss| {
            !(has_holes || lacks_most_launches(view, self.breakdown.window))
                || matches!(loss.kind, Kind::ExposedCopy | Kind::ExposedCommunication)
        });

        losses
    }
}

/// Whether API calls were recorded, but for under half of the work: the trace is an excerpt or lost records.
pub fn lacks_most_launches(view: &View, window: model::Span) -> bool {
    let work = view.device.work_starting_in(window);
    view.device.has_launch_records()
        && 2 * work.iter().filter(|work| work.launch.is_some()).count() < work.len()
}

impl Kind {
    pub fn name(self) -> String {
        serde_json::to_value(self)
            .ok()
            .and_then(|name| name.as_str().map(String::from))
            .unwrap_or_default()
    }

    pub fn is_inside_a_kernel(self) -> bool {
        self >= Self::LdsBankConflicts
    }

    pub fn idle_cause(self) -> Option<IdleCause> {
        HOST_KINDS.iter().find(|entry| entry.0 == self).map(|entry| entry.1)
    }
}
