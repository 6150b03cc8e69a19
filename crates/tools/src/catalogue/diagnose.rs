//! `profile_diagnose`.

use analysis::activity::Activity;
use analysis::category::Category;
use analysis::grouping::Key;
use analysis::kernels::Group;
use analysis::timeline::View;
use model::Parts;
use report::diagnosis::{DiagnosisAnswer, MAX_BYTES, timeline_finding};
use report::finding::NextCall;
use report::kernels::KernelRow;
use report::timeline::{DeviceSplit, StepsView, trust_notes};
use report::units::{counted, duration, percent, share};
use report::{Budget, Note, notes_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::kernels::Overview;
use crate::loaded::Loaded;
use crate::{Call, Result};

const TOP_KERNELS: usize = 3;
const MAX_NOTES: usize = 4;
/// Queued time is no finding, but this much of it needs explaining.
const NOTEWORTHY_QUEUED_SHARE: f64 = 0.1;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// A profile file, or the folder of one run.
    pub path: String,
}

pub(super) fn profile_diagnose(
    call: &Call,
    Arguments { path }: Arguments,
) -> Result<DiagnosisAnswer> {
    let loaded = call.load(&path, Parts::ALL)?;
    Ok(within_budget(&loaded.derive(&path, |_| diagnose(&loaded, &path)), call.budget))
}

fn diagnose(loaded: &Loaded, path: &str) -> DiagnosisAnswer {
    let profile = &loaded.profile;
    let (overview, timeline) = (loaded.derive("", Overview::of), loaded.timeline());
    let mut answer = DiagnosisAnswer::default();
    let mut sentences = Vec::new();
    match timeline.as_deref().map(|activity| (activity, activity.busiest())) {
        Ok((activity, Some(device))) => add_timeline(
            &mut answer,
            &mut sentences,
            loaded,
            activity,
            &View { profile, activity, device },
            path,
        ),
        _ => sentences.push(overview.sentence(profile)),
    }
    answer.notes.extend(notes_of(profile, Parts::ALL));

    let row = |&(name, total)| {
        KernelRow::of(
            profile,
            &Group { key: Key::Kernel(name, None), total, distribution: None },
            overview.total.total_ns,
            false,
        )
    };
    answer.top_kernels = overview.by_name.iter().take(TOP_KERNELS).map(row).collect();
    let own = overview
        .by_name
        .iter()
        .find(|(name, _)| Category::unless_compute(&profile.names[*name]).is_none());
    if let Some(kernel) = own.map(row) {
        let share = kernel
            .share
            .map(|share| format!(", with {} of kernel time", percent(share)))
            .unwrap_or_default();
        sentences.push(format!("The leading compute kernel is {}{share}.", kernel.name));
        answer.next_call =
            Some(NextCall::new("profile_kernel", json!({ "path": path, "kernel": kernel.id })));
    }

    answer.findings.sort_by_key(|finding| std::cmp::Reverse(finding.recoverable_ns));
    let lead = match (answer.findings.first(), &answer.time) {
        (Some(first), time) => {
            let of_time = first.recoverable_ns.zip(time.as_ref()).map(|(ns, time)| format!(" of {}", duration(time.span_ns.max(ns) as f64)));
            Some(format!("The largest loss is {}{}.", first.title(), of_time.unwrap_or_default()))
        }
        (None, Some(time)) if share(time.compute_ns, time.span_ns) >= 0.9 => Some("Nothing holds the GPU up: only faster kernels will help.".into()),
        (None, Some(_)) => Some("The trace supports no finding; the notes and profile_timeline say what is known of the idle time.".into()),
        (None, None) => None,
    };
    answer.summary = lead.into_iter().chain(sentences).collect::<Vec<_>>().join(" ");
    answer
}

fn add_timeline(
    answer: &mut DiagnosisAnswer,
    sentences: &mut Vec<String>,
    loaded: &Loaded,
    activity: &Activity,
    view: &View,
    path: &str,
) {
    let state = loaded.steady_state(view);
    let time = DeviceSplit::of(view, state.breakdown.window, state.breakdown.split);
    answer.steps = StepsView::of(view, &state);
    answer.notes = trust_notes(view, state.steps.as_ref(), &state.breakdown);
    let losses = state.losses(view).into_iter().filter(|loss| !loss.is_tracer_artifact);
    answer.findings = losses.map(|loss| timeline_finding(view, &state, loss, path)).collect();

    let among = if activity.devices.len() > 1 {
        format!(", the busiest of {},", counted(activity.devices.len(), "GPU"))
    } else {
        String::new()
    };
    sentences.push(format!("{}{among} spends {}.", time.name, time.shares()));
    sentences
        .extend(answer.steps.as_ref().map(|steps| format!("The run has {}", steps.sentence())));
    let outside_ns = view.device.span.duration_ns()
        - analysis::intervals::overlap_ns(view.device.span, state.breakdown.window);
    if share(outside_ns, view.device.span.duration_ns()) >= 0.1 {
        sentences.push(format!(
            "Another {} before and after the steady steps is left out.",
            duration(outside_ns as f64)
        ));
    }
    let queued_ns: i64 = state
        .breakdown
        .of_cause(analysis::timeline::blame::IdleCause::Queued)
        .map(|blamed| blamed.ns)
        .sum();
    if share(queued_ns, time.span_ns) >= NOTEWORTHY_QUEUED_SHARE {
        answer.notes.push(Note::new("queued_gaps", format!(
            "{} of the time lies between kernels that were already launched, so the host is not to \
             blame: it is the GPU's own gap between short kernels, or a wait for work outside the trace.",
            percent(share(queued_ns, time.span_ns))
        )));
    }
    answer.time = Some(time);
}

/// Drops the kernel table first, then the smallest findings.
fn within_budget(whole: &DiagnosisAnswer, budget: Budget) -> DiagnosisAnswer {
    let mut whole = whole.clone();
    if budget == Budget::Agent && whole.notes.len() > MAX_NOTES {
        let rest = whole.notes.split_off(MAX_NOTES - 1).into_iter().map(|note| note.code);
        whole.notes.push(Note::new(
            "more_notes",
            format!(
                "Also: {}. profile_timeline gives them in full.",
                Vec::from_iter(rest).join(", ")
            ),
        ));
    }
    while !budget.allows(MAX_BYTES, &whole)
        && (whole.top_kernels.len() > 1 || whole.findings.len() > 1)
    {
        if whole.top_kernels.len() > 1 {
            whole.top_kernels.pop();
        } else {
            whole.findings.pop();
            *whole.omitted_findings.get_or_insert(0) += 1;
        }
    }
    whole
}
