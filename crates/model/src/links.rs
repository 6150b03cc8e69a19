//! Finds the API call that started a piece of GPU work.

use crate::{Correlation, HostEventId, HostKind, Id, Profile, StreamId};

/// The API calls of each process, ordered by correlation. One call can own many dispatches, as a
/// graph launch does.
#[derive(Debug)]
pub struct Links {
    calls_by_process: Vec<Vec<(Correlation, HostEventId)>>,
}

impl Links {
    pub fn new(profile: &Profile) -> Self {
        let mut calls_by_process = vec![Vec::new(); profile.processes.len()];
        for (index, event) in profile.host_events.iter().enumerate() {
            if event.kind == HostKind::ApiCall && event.correlation != 0 {
                let process = profile.threads[event.thread].process;
                let call = (event.correlation, HostEventId::from_index(index));
                calls_by_process[process.index()].push(call);
            }
        }
        for calls in &mut calls_by_process {
            calls.sort();
            calls.dedup_by_key(|call| call.0);
        }
        Self { calls_by_process }
    }

    pub fn launching_call(
        &self,
        profile: &Profile,
        stream: StreamId,
        correlation: Correlation,
    ) -> Option<HostEventId> {
        let calls = &self.calls_by_process[profile.streams[stream].process.index()];
        // Correlations nearly always count up without gaps.
        let guess = correlation.checked_sub(calls.first()?.0)? as usize;
        let position = match calls.get(guess) {
            Some(call) if call.0 == correlation => guess,
            _ => calls.binary_search_by_key(&correlation, |call| call.0).ok()?,
        };
        Some(calls[position].1)
    }
}
