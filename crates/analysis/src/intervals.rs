//! The one interval library.

use model::Span;

/// All of time, for a window that cuts nothing.
pub const ALWAYS: Span = Span { start_ns: i64::MIN / 2, end_ns: i64::MAX / 2 };

/// The part of `span` inside `window`, if it has any length.
#[inline]
pub fn clip(span: Span, window: Span) -> Option<Span> {
    let clipped = Span::new(span.start_ns.max(window.start_ns), span.end_ns.min(window.end_ns));
    (clipped.start_ns < clipped.end_ns).then_some(clipped)
}

#[inline]
pub fn overlap_ns(span: Span, window: Span) -> i64 {
    clip(span, window).map_or(0, Span::duration_ns)
}

/// The length of a union of spans that arrive in order of their starts.
#[derive(Clone, Copy, Debug)]
pub struct Union {
    pub covered_ns: i64,
    /// The latest end so far.
    pub reach_ns: i64,
}

impl Union {
    /// Nothing before `start_ns` counts.
    pub fn from(start_ns: i64) -> Self {
        Self { covered_ns: 0, reach_ns: start_ns }
    }

    /// Returns the uncovered gap before `span`, if there is one.
    #[inline]
    pub fn add(&mut self, span: Span) -> Option<Span> {
        let gap =
            (span.start_ns > self.reach_ns).then_some(Span::new(self.reach_ns, span.start_ns));
        self.covered_ns += (span.end_ns - span.start_ns.max(self.reach_ns)).max(0);
        self.reach_ns = self.reach_ns.max(span.end_ns);
        gap
    }
}

/// A union that answers how much of any span it covers.
#[derive(Clone, Debug, Default)]
pub struct IntervalSet {
    /// Disjoint and in order, each with the length of all before it.
    spans: Vec<(Span, i64)>,
}

impl IntervalSet {
    pub fn of(spans: impl IntoIterator<Item = Span>) -> Self {
        let mut sorted: Vec<Span> = spans.into_iter().collect();
        sorted.sort();
        let mut set = Self::default();
        for span in sorted {
            match set.spans.last_mut() {
                Some((last, _)) if span.start_ns <= last.end_ns => {
                    last.end_ns = last.end_ns.max(span.end_ns)
                }
                last => {
                    let before_ns =
                        last.map_or(0, |(last, before_ns)| *before_ns + last.duration_ns());
                    set.spans.push((span, before_ns));
                }
            }
        }
        set
    }

    #[inline]
    pub fn covered_ns(&self, span: Span) -> i64 {
        if self.spans.is_empty() {
            return 0;
        }
        (self.covered_before(span.end_ns) - self.covered_before(span.start_ns)).max(0)
    }

    fn covered_before(&self, time_ns: i64) -> i64 {
        let started = self.spans.partition_point(|(span, _)| span.start_ns < time_ns);
        self.spans[..started]
            .last()
            .map_or(0, |(span, before_ns)| before_ns + span.end_ns.min(time_ns) - span.start_ns)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn both_unions_agree_with_counting_nanoseconds(
            spans in prop::collection::vec((0..80_i64, 0..20_i64), 0..12),
            (from, length) in (0..100_i64, 0..100_i64),
        ) {
            let mut spans: Vec<Span> = spans.into_iter().map(|(start, ns)| Span::new(start, start + ns)).collect();
            spans.sort();
            let window = Span::new(from, from + length);
            let counted = (from..from + length).filter(|t| spans.iter().any(|s| (s.start_ns..s.end_ns).contains(t))).count();
            let mut union = Union::from(from);
            spans.iter().filter_map(|&span| clip(span, window)).for_each(|span| _ = union.add(span));
            prop_assert_eq!(union.covered_ns, counted as i64);
            prop_assert_eq!(IntervalSet::of(spans).covered_ns(window), counted as i64);
        }
    }
}
