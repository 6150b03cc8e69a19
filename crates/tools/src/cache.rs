//! The process-wide profile cache. Concurrent calls share one load.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use import::{Inventory, Job, Watch};
use model::Parts;

use crate::loaded::Loaded;
use crate::{Result, ToolError};

/// Bounds the number of tiny profiles too, and with it the time to look one up.
const MAX_ENTRIES: usize = 256;
/// A call waits this long for another load to finish before it is refused.
const LOAD_QUEUE_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug)]
pub struct CacheLimits {
    pub bytes: usize,
    pub concurrent_loads: usize,
}

impl Default for CacheLimits {
    fn default() -> Self {
        Self { bytes: 8_000_000_000, concurrent_loads: 8 }
    }
}

pub(crate) struct Cache {
    limits: CacheLimits,
    /// Most recently used last.
    entries: Mutex<Vec<Entry>>,
    load_ended: Condvar,
}

struct Entry {
    inventory: Arc<Inventory>,
    parts: Parts,
    state: State,
}

enum State {
    Loading(Arc<Watch>),
    Ready { loaded: Arc<Loaded>, bytes: usize },
}

impl Cache {
    pub fn new(limits: CacheLimits) -> Self {
        Self { limits, entries: Mutex::default(), load_ended: Condvar::new() }
    }

    pub fn get(
        &self,
        inventory: Inventory,
        parts: Parts,
        watch: &Arc<Watch>,
    ) -> Result<Arc<Loaded>> {
        let inventory = Arc::new(inventory);
        if let Some(loaded) = self.find_or_reserve(&inventory, parts, watch)? {
            return Ok(loaded);
        }
        let reservation = Reservation { cache: self, inventory: &inventory };
        let started = Instant::now();
        let profile = import::load(&inventory, &Job::new(parts, watch, self.limits.bytes))?;
        let bytes = profile.memory_bytes();
        tracing::info!(path = ?inventory.path(), bytes, elapsed = ?started.elapsed(), "loaded");

        let loaded = Arc::new(Loaded::new(profile));
        let state = State::Ready { loaded: loaded.clone(), bytes };
        self.insert(Entry { inventory: inventory.clone(), parts, state });
        drop(reservation);
        Ok(loaded)
    }

    pub fn max_bytes(&self) -> usize {
        self.limits.bytes
    }

    /// `None` means that this call now holds a place to load the profile itself.
    fn find_or_reserve(
        &self,
        inventory: &Arc<Inventory>,
        parts: Parts,
        watch: &Arc<Watch>,
    ) -> Result<Option<Arc<Loaded>>> {
        let mut queued_since = Instant::now();
        let mut entries = self.lock();
        entries.retain(|e| {
            e.is_loading() || e.inventory.path() != inventory.path() || e.inventory == *inventory
        });
        loop {
            watch.check()?;
            let serves =
                |entry: &Entry| entry.parts.contains(parts) && entry.inventory == *inventory;
            let ready = entries.iter().position(|entry| serves(entry) && !entry.is_loading());
            match ready
                .or_else(|| entries.iter().position(serves))
                .map(|at| (at, &entries[at].state))
            {
                Some((position, State::Ready { loaded, .. })) => {
                    let loaded = loaded.clone();
                    entries[position..].rotate_left(1);
                    return Ok(Some(loaded));
                }
                // If that load fails or is cancelled its entry goes, and this call takes over.
                Some((_, State::Loading(other))) => {
                    watch.follow(other);
                    queued_since = Instant::now();
                }
                None if entries.iter().filter(|e| e.is_loading()).count()
                    < self.limits.concurrent_loads =>
                {
                    entries.push(Entry {
                        inventory: inventory.clone(),
                        parts,
                        state: State::Loading(watch.clone()),
                    });
                    return Ok(None);
                }
                None if queued_since.elapsed() > LOAD_QUEUE_TIME => {
                    let limit = self.limits.concurrent_loads;
                    let message = format!(
                        "{limit} profiles are already loading (--max-loads). Try again shortly."
                    );
                    return Err(ToolError::new("busy", message));
                }
                None => {}
            }
            let waited = self.load_ended.wait_timeout(entries, POLL_INTERVAL);
            entries = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn insert(&self, new: Entry) {
        let mut entries = self.lock();
        let superseded = |e: &mut Entry| {
            !e.is_loading() && new.parts.contains(e.parts) && e.inventory == new.inventory
        };
        let mut dropped: Vec<Entry> = entries.extract_if(.., superseded).collect();
        entries.push(new);
        while entries.len() > MAX_ENTRIES
            || entries.iter().map(Entry::bytes).sum::<usize>() > self.limits.bytes
        {
            let Some(oldest) = entries.iter().position(|entry| !entry.is_loading()) else { break };
            dropped.push(entries.remove(oldest));
        }
        // Freeing gigabytes takes long enough to hold up other calls, so unlock first.
        drop(entries);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entry {
    fn is_loading(&self) -> bool {
        matches!(self.state, State::Loading(_))
    }

    fn bytes(&self) -> usize {
        match self.state {
            State::Loading(_) => 0,
            State::Ready { bytes, .. } => bytes,
        }
    }
}

/// Gives up the place however the load ends, a panic included.
struct Reservation<'a> {
    cache: &'a Cache,
    inventory: &'a Arc<Inventory>,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.cache
            .lock()
            .retain(|e| !(e.is_loading() && Arc::ptr_eq(&e.inventory, self.inventory)));
        self.cache.load_ended.notify_all();
    }
}
