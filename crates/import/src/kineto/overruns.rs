//! Cuts back durations that run far past the next event of their stream.
//!
//! On some ROCm systems a few completion timestamps arrive seconds late, and those few then
//! dominate every total. A stream runs its work in order, so the next start bounds the true end.
//! Overlap on one stream can also be real, as with the branches of a graph, so an event is cut only
//! if it swallows the next one and is far longer than its own kind usually is.

use std::hash::Hash;

use model::{HashMap, Id, Note, Parts, Profile, Span};

/// An overrun lasts this many times longer than the room before the next event, and than usual.
const OVERRUN_FACTOR: i64 = 4;
/// With nothing to compare it to, it must last this many times longer than that room.
const LONE_OVERRUN_FACTOR: i64 = 10;
/// A kernel that overlaps in every one of this many calls really runs alongside the others.
const HABITUAL_CALLS: usize = 3;

pub(super) fn clip(profile: &mut Profile) {
    let mut by_stream = vec![Vec::new(); profile.streams.len()];
    let kernels = profile.dispatches.iter().map(|d| (d.stream, d.span));
    for (stream, span) in kernels.chain(profile.transfers.iter().map(|t| (t.stream, t.span))) {
        by_stream[stream.index()].push(span);
    }
    let mut suspects = HashMap::default();
    for (stream, mut spans) in by_stream.into_iter().enumerate() {
        spans.sort();
        for pair in spans.windows(2) {
            let room_ns = pair[1].start_ns - pair[0].start_ns;
            if room_ns > 0
                && pair[0].end_ns >= pair[1].end_ns
                && pair[0].duration_ns() / OVERRUN_FACTOR > room_ns
            {
                suspects.insert((stream, pair[0]), room_ns);
            }
        }
    }
    if suspects.is_empty() {
        return;
    }

    let Profile { dispatches, transfers, kernels, .. } = profile;
    let dispatches =
        dispatches.iter_mut().map(|d| (kernels[d.kernel].name, d.stream.index(), &mut d.span));
    let transfers = transfers.iter_mut().map(|t| (t.kind, t.stream.index(), &mut t.span));
    let clipped = [
        ("kernel", clip_kinds(dispatches, &suspects), Parts::KERNELS),
        ("copy", clip_kinds(transfers, &suspects), Parts::ACTIVITY),
    ];
    for (noun, (count, removed_ns), about) in clipped.into_iter().filter(|entry| entry.1.0 > 0) {
        let message = format!(
            "{count} {noun} duration(s) ran far past the next event on their stream, a known fault \
             of the profiler. They were cut back to that event's start, by {:.3} ms in all.",
            removed_ns as f64 / 1e6
        );
        profile.note(Note::new("duration_overrun", message).about(about));
    }
}

/// Returns how many events were cut, and by how much.
fn clip_kinds<'a, Kind: Hash + Eq>(
    events: impl Iterator<Item = (Kind, usize, &'a mut Span)>,
    suspects: &HashMap<(usize, Span), i64>,
) -> (u64, i64) {
    #[derive(Default)]
    struct Calls<'a> {
        usual_ns: Vec<i64>,
        suspects: Vec<(&'a mut Span, i64)>,
    }
    let mut kinds: HashMap<Kind, Calls> = HashMap::default();
    for (kind, stream, span) in events {
        let calls = kinds.entry(kind).or_default();
        match suspects.get(&(stream, *span)) {
            Some(&room_ns) => calls.suspects.push((span, room_ns)),
            None => calls.usual_ns.push(span.duration_ns()),
        }
    }
    let (mut count, mut removed_ns) = (0, 0_i64);
    for Calls { mut usual_ns, suspects } in kinds.into_values() {
        usual_ns.sort_unstable();
        let is_habitual = suspects.len() >= HABITUAL_CALLS && suspects.len() > usual_ns.len();
        for (span, room_ns) in suspects.into_iter().filter(|_| !is_habitual) {
            let is_overrun = match usual_ns.get(usual_ns.len() / 2) {
                Some(&usual_ns) => span.duration_ns() / OVERRUN_FACTOR > usual_ns,
                None => span.duration_ns() / LONE_OVERRUN_FACTOR > room_ns,
            };
            if is_overrun {
                count += 1;
                removed_ns = removed_ns.saturating_add(span.duration_ns() - room_ns);
                span.end_ns = span.start_ns + room_ns;
            }
        }
    }
    (count, removed_ns)
}
