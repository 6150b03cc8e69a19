//! Makes one counter pass out of a table's rows, and checks its times.

use model::{CounterPass, CounterValue, Dispatch, HashMap, Profile, Span};

use super::dispatches::DispatchTable;

/// Cycles per nanosecond that no GPU shows, even summed over its dies and with the fixed cost of
/// counting spread over the shortest kernel.
const IMPOSSIBLE_CYCLES_PER_NS: f64 = 500.0;

/// Joins the chunks in `profile.counter_passes`, in which a dispatch can recur. With the same times
/// it is the same execution, whose values add up over hardware instances. With other times it is
/// another pass: its values are averaged, and the pass of median duration gives the times.
pub(super) fn unify(profile: &mut Profile, ids: &mut Vec<i64>) -> CounterPass {
    let mut rows = CounterPass::default();
    for chunk in std::mem::take(&mut profile.counter_passes) {
        let first = rows.dispatches.len() as u32;
        rows.dispatches.extend(chunk.dispatches);
        rows.values.extend(
            chunk
                .values
                .into_iter()
                .map(|value| CounterValue { dispatch: first + value.dispatch, ..value }),
        );
    }

    let mut known = HashMap::default();
    let mut unified: Vec<(Dispatch, i64, Vec<Span>)> = Vec::new();
    let place = |(row, (dispatch, &id)): (usize, (&Dispatch, &i64))| {
        let key =
            (dispatch.kernel, dispatch.stream, if id == i64::MIN { Err(row) } else { Ok(id) });
        let position = *known.entry(key).or_insert_with(|| {
            unified.push((*dispatch, id, Vec::new()));
            unified.len() - 1
        });
        let spans = &mut unified[position].2;
        let pass = spans.iter().rposition(|span| *span == dispatch.span).unwrap_or_else(|| {
            spans.push(dispatch.span);
            spans.len() - 1
        });
        (position as u32, pass)
    };
    let places: Vec<(u32, usize)> =
        rows.dispatches.iter().zip(&*ids).enumerate().map(place).collect();

    let place_of = |value: &CounterValue| places[value.dispatch as usize];
    rows.values.sort_by_key(|value| (place_of(value).0, value.counter, place_of(value).1));
    let same_counter = |a: &CounterValue, b: &CounterValue| {
        (place_of(a).0, a.counter) == (place_of(b).0, b.counter)
    };
    let values = rows.values.chunk_by(same_counter).map(|values| {
        let passes = values.chunk_by(|a, b| place_of(a).1 == place_of(b).1).count();
        let value = values.iter().map(|value| value.value).sum::<f64>() / passes as f64;
        CounterValue { dispatch: place_of(&values[0]).0, counter: values[0].counter, value }
    });
    let values = values.collect();

    *ids = unified.iter().map(|entry| entry.1).collect();
    let with_median_span = |(dispatch, _, mut spans): (Dispatch, i64, Vec<Span>)| {
        spans.sort_by_key(|span| span.end_ns.saturating_sub(span.start_ns));
        Dispatch { span: spans[spans.len() / 2], ..dispatch }
    };
    CounterPass {
        dispatches: unified.into_iter().map(with_median_span).collect(),
        values,
        cycles_are_summed: true,
    }
}

/// Gives a table the times of the same dispatches in `clock`, and returns how many rows had the
/// times of another dispatch. rocprof-compute copies times by row position, which goes wrong when
/// a pass has fewer rows.
pub(super) fn take_times(table: &mut DispatchTable, clock: &DispatchTable) -> usize {
    let Some(timed) = clock.profile.counter_passes.first() else { return 0 };
    let by_id: HashMap<i64, &Dispatch> = clock.ids.iter().copied().zip(&timed.dispatches).collect();
    let id_by_span: HashMap<Span, i64> =
        timed.dispatches.iter().map(|d| d.span).zip(clock.ids.iter().copied()).collect();
    let Profile { counter_passes, names, kernels, .. } = &mut table.profile;
    let Some(pass) = counter_passes.first_mut() else { return 0 };
    let twin = |dispatch: &Dispatch, id: i64, offset: i64| {
        by_id.get(&id.wrapping_add(offset)).filter(|twin| {
            clock.profile.name_of(twin.kernel) == &names[kernels[dispatch.kernel].name]
        })
    };
    // Some versions count dispatches from 0 in one file and from 1 in another.
    let matches = |offset| {
        pass.dispatches
            .iter()
            .zip(&table.ids)
            .filter(|(d, id)| twin(d, **id, offset).is_some())
            .count()
    };
    let offset = [-1, 1, 0].into_iter().max_by_key(|&offset| matches(offset)).unwrap_or(0);

    let mut misplaced = 0;
    for (dispatch, &id) in pass.dispatches.iter_mut().zip(&table.ids) {
        let is_misplaced =
            id_by_span.get(&dispatch.span).is_some_and(|&owner| owner != id.wrapping_add(offset));
        misplaced += usize::from(is_misplaced);
        match twin(dispatch, id, offset) {
            Some(twin) => dispatch.span = twin.span,
            None if is_misplaced => dispatch.span = Span::default(),
            None => {}
        }
    }
    misplaced
}

/// Whether most of the counted cycles belong to dispatches whose durations cannot hold them.
pub(super) fn cycles_contradict_times(profile: &Profile) -> bool {
    let (Some(pass), Some(active)) =
        (profile.counter_passes.first(), profile.names.find("GRBM_GUI_ACTIVE"))
    else {
        return false;
    };
    let (mut all, mut impossible) = (0.0, 0.0);
    for value in pass.values.iter().filter(|value| value.counter == active) {
        let span = pass.dispatches[value.dispatch as usize].span;
        all += value.value;
        if value.value
            > IMPOSSIBLE_CYCLES_PER_NS * span.end_ns.saturating_sub(span.start_ns).max(2000) as f64
        {
            impossible += value.value;
        }
    }
    impossible > all / 2.0 && pass.dispatches.len() > 1
}
