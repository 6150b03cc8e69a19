//! A profile in memory, with the results already derived from it.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use model::Profile;

/// The least recently used result is forgotten beyond this many.
const MAX_RESULTS: usize = 32;

type Slot = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

pub(crate) struct Loaded {
    pub profile: Profile,
    results: Mutex<VecDeque<(std::any::TypeId, String, Slot)>>,
}

impl Loaded {
    pub fn new(profile: Profile) -> Self {
        Self { profile, results: Mutex::default() }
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

        let result = slot.get_or_init(|| Arc::new(compute(&self.profile))).clone();
        result.downcast().unwrap_or_else(|_| unreachable!("slots are keyed by type"))
    }
}
