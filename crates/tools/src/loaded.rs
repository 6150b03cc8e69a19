//! A profile in memory, with the results already derived from it.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use analysis::activity::Activity;
use analysis::diagnosis::SteadyState;
use analysis::timeline::View;
use model::{Profile, Timing};

/// The least recently used result is forgotten beyond this many.
const MAX_RESULTS: usize = 32;

type Slot = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

pub(crate) struct Loaded {
    pub profile: Profile,
    /// Nearly as large as the profile, and needed by most results, so it is never forgotten.
    activity: OnceLock<Arc<Activity>>,
    results: Mutex<VecDeque<(std::any::TypeId, String, Slot)>>,
}

impl Loaded {
    pub fn new(profile: Profile) -> Self {
        Self { profile, activity: OnceLock::new(), results: Mutex::default() }
    }

    pub fn activity(&self) -> Arc<Activity> {
        once(&self.activity, || Arc::new(Activity::of(&self.profile)))
    }

    /// The activity, or why its gaps mean nothing.
    pub fn timeline(&self) -> Result<Arc<Activity>, &'static str> {
        match self.profile.timing {
            Timing::Traced => Some(self.activity())
                .filter(|activity| !activity.devices.is_empty())
                .ok_or("The profile holds no GPU work."),
            Timing::Serialized => Err(
                "A counter run has no timeline: its kernels ran one at a time. Record a plain trace; \
                                       capture_plan with the goal `timeline` gives the command.",
            ),
            _ => Err(
                "The profile has no timestamps, so it has no timeline. capture_plan with the goal `timeline` gives the command.",
            ),
        }
    }

    pub fn steady_state(&self, view: &View) -> Arc<SteadyState> {
        self.derive(&format!("{:?}", view.device.id), |_| SteadyState::of(view))
    }

    /// Computes a result once. `key` must hold everything besides the profile that it depends on.
    pub fn derive<T: Any + Send + Sync>(
        &self,
        key: &str,
        compute: impl FnOnce(&Profile) -> T,
    ) -> Arc<T> {
        let kind = std::any::TypeId::of::<T>();
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let known = results.iter().position(|result| result.0 == kind && result.1 == key);
        let result = known.and_then(|position| results.remove(position));
        let result = result.unwrap_or_else(|| (kind, key.into(), Slot::default()));
        let slot = result.2.clone();
        results.push_front(result);
        results.truncate(MAX_RESULTS);
        drop(results);

        let result = once(&slot, || Arc::new(compute(&self.profile)));
        result.downcast().unwrap_or_else(|_| unreachable!("slots are keyed by type"))
    }
}

/// Concurrent calls wait for one computation. It uses rayon, whose threads must never wait here:
/// the computation could be waiting for them.
fn once<T: Clone>(slot: &OnceLock<T>, compute: impl FnOnce() -> T) -> T {
    debug_assert!(rayon::current_thread_index().is_none());
    slot.get_or_init(compute).clone()
}
