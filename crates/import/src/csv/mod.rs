//! The CSV files of rocprofv3, `rocpd convert`, rocprof v1 and v2, and rocprof-compute.
//!
//! Columns are bound by name, since their order and spelling differ between versions.

mod activity;
mod columns;
mod dispatches;
mod header;
mod passes;
mod rows;
pub(crate) mod stalls;
mod system;
mod totals;

use model::{Note, Parts, Profile, Span, Timing};
use rayon::prelude::*;

use crate::executions::Origin;
use crate::run::Piece;
use crate::{InputFile, Job, Result};
use dispatches::{DispatchTable, Times};
pub(crate) use header::{Content, Header};
pub(crate) use system::System;

/// The tables of one process, or of one rocprof-compute workload. The first speaks for them.
pub(crate) type Tables<'a> = [(&'a InputFile, Header)];

struct Context<'a> {
    job: &'a Job<'a>,
    system: &'a System,
    /// The process id that the file names begin with.
    pid: Option<i64>,
    by_pid: bool,
    wants_counters: bool,
}

/// The header of a table that holds part of a profile.
pub(crate) fn recognize(file: &InputFile, head: &[u8]) -> Option<Header> {
    Header::find(head).filter(|header| {
        header.content != Content::KernelTotals
            || totals::are_of_kernels(&file.name(), &head[header.end..])
    })
}

impl Header {
    pub fn has_counters(&self) -> bool {
        self.content == Content::Dispatches && dispatches::has_counters(self)
    }
}

pub(crate) fn load(
    tables: &Tables,
    mut system: System,
    is_workload: bool,
    job: &Job,
) -> Result<Piece> {
    let with =
        |content: Content| tables.iter().filter(move |(_, header)| header.content == content);
    for (file, header) in
        with(Content::Agents).chain(with(Content::SystemInfo)).chain(with(Content::Roofline))
    {
        system.add_table(file, header)?;
    }
    let (main, _) = &tables[0];
    let has_clock = tables
        .iter()
        .any(|(_, header)| header.content == Content::Dispatches && !header.has_counters());
    let context = Context {
        job,
        system: &system,
        pid: main.name().split('_').next().and_then(|prefix| prefix.parse().ok()),
        // Each pass of a workload is another process, and rocprofv2's other tables name none.
        by_pid: !is_workload
            && with(Content::HostEvents).chain(with(Content::Activity)).next().is_none(),
        // Cycle counts are the only check on a workload's times when it has no timestamps.csv.
        wants_counters: job.parts.counters || (is_workload && !has_clock),
    };

    // With a plain trace at hand, counter tables add nothing to the kernel times.
    let is_needed = |(_, header): &&(_, Header)| {
        !(is_workload && has_clock && header.has_counters()) || job.parts.counters
    };
    let sources: Vec<_> = with(Content::Dispatches).filter(is_needed).collect();
    let read = |(file, header): &&(&InputFile, Header)| {
        dispatches::read(file, header, is_workload, &context)
    };
    let read: Vec<Result<DispatchTable>> = sources.par_iter().map(read).collect();
    let read =
        sources.iter().map(|source| source.0).zip(read).map(|(file, table)| Ok((file, table?)));
    let read: Vec<_> = read.collect::<Result<_>>()?;
    let counters = read.iter().flat_map(|(_, table)| table.counters.clone()).collect();
    let mut profile = join(read, is_workload);

    let needs_kernels = sources.is_empty();
    for (file, header) in tables {
        match header.content {
            Content::Activity if needs_kernels || job.parts.activity => {
                activity::mixed(file, header, needs_kernels, &context, &mut profile)?
            }
            Content::KernelTotals if needs_kernels => {
                totals::read(file, header, &context, &mut profile)?
            }
            Content::HostEvents if job.parts.activity => {
                activity::host_events(file, header, &context, &mut profile)?
            }
            Content::Copies if job.parts.activity => {
                activity::copies(file, header, &context, &mut profile)?
            }
            Content::Allocations if job.parts.activity => {
                activity::allocations(file, header, &context, &mut profile)?
            }
            _ => {}
        }
    }
    profile.describe_gpus(|number| system.gpu(number));

    let observed = Origin::observed(main, &profile);
    // Two files with the same first and last dispatch are copies of one recording.
    let guid = observed.lifetime.map(|_| {
        format!("{} {:?}", profile.dispatches.len(), profile.dispatches.first().map(|d| d.span))
    });
    let origin = Origin {
        guid,
        counted: profile.timing != Timing::Traced && !sources.is_empty(),
        counters,
        ..observed
    };
    Piece::finish(profile, origin, job)
}

/// Takes the kernel times from the best table, and the counters from all.
fn join(mut tables: Vec<(&InputFile, DispatchTable)>, is_workload: bool) -> Profile {
    let length = |table: &DispatchTable| table.profile.dispatches.len() + table.ids.len();
    tables.sort_by_key(|(_, table)| {
        (
            table.times != Times::Exact,
            !table.counters.is_empty(),
            std::cmp::Reverse((length(table), table.counters.len())),
        )
    });
    let mut tables = tables.into_iter();
    let Some((file, mut timed)) = tables.next() else { return Profile::default() };
    let mut others: Vec<_> = tables.collect();

    let mut notes = Vec::new();
    let is_clock = is_workload && timed.counters.is_empty() && timed.times == Times::Exact;
    for (other_file, other) in &mut others {
        let misplaced = if is_clock { passes::take_times(other, &timed) } else { 0 };
        if misplaced > 0 {
            let message = format!(
                "{misplaced} rows of {} carry the times of other dispatches, as does any summary made \
                 from it. Times were taken from {} by dispatch id.",
                other_file.name(),
                file.name()
            );
            notes.push(Note::new("times_misplaced", message).about(Parts::COUNTERS));
        }
        if !is_clock && other.times != Times::Exact {
            forget_times(&mut other.profile);
        }
    }
    match timed.times {
        Times::Rounded => notes.push(rounded_note(file)),
        Times::Absent => notes.push(Note::new(
            "no_durations",
            format!("{} has no timestamps, so durations are unknown.", file.label()),
        )),
        Times::Exact if is_workload && passes::cycles_contradict_times(&timed.profile) => {
            timed.times = Times::Absent;
            notes.push(Note::new("times_misplaced", format!(
                "The durations in {} are far too short for its cycle counts: they are those of other \
                 dispatches, and are not used. Pass the workload folder with its timestamps.csv.",
                file.label()
            )));
        }
        Times::Exact => {}
    }

    let mut profile = timed.profile;
    if timed.times != Times::Exact {
        forget_times(&mut profile);
    }
    if let Some(pass) = profile.counter_passes.pop() {
        profile.take_times_from(&pass.dispatches);
        profile.counter_passes.extend((!timed.counters.is_empty()).then_some(pass));
    }
    let lifetime = profile
        .dispatches
        .iter()
        .map(|dispatch| dispatch.span)
        .reduce(Span::hull)
        .unwrap_or_default();
    let overlaps = |dispatch: &model::Dispatch| {
        dispatch.span.start_ns <= lifetime.end_ns && lifetime.start_ns <= dispatch.span.end_ns
    };
    let counted_meanwhile = others
        .iter()
        .flat_map(|(_, other)| &other.profile.counter_passes)
        .any(|pass| pass.dispatches.iter().any(overlaps));
    if is_workload || counted_meanwhile || !timed.counters.is_empty() {
        profile.timing = profile.timing.max(Timing::Serialized);
    }
    others.into_iter().for_each(|(_, other)| profile.absorb_counters(other.profile));
    notes.into_iter().for_each(|note| profile.note(note));
    profile
}

fn forget_times(profile: &mut Profile) {
    profile.timing = Timing::Unknown;
    let counted = profile.counter_passes.iter_mut().flat_map(|pass| &mut pass.dispatches);
    profile
        .dispatches
        .iter_mut()
        .chain(counted)
        .for_each(|dispatch| dispatch.span = Span::default());
}

fn rounded_note(file: &InputFile) -> Note {
    let message = format!(
        "The timestamps in {} were rounded to a few digits, as a spreadsheet does (8.1097E+14), so \
         they give no durations. Use the file as the profiler wrote it.",
        file.label()
    );
    Note::new("timestamps_rounded", message)
}
