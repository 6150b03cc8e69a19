//! When a GPU is idle and who caused it. docs/methods.md gives the definitions.

pub mod blame;
pub mod details;
mod sequence;
pub mod steps;

use std::collections::BTreeMap;

use model::{Profile, Span};

use crate::activity::{Activity, Class, DeviceActivity};
use crate::intervals::{Union, clip};
use blame::{Blamed, IdleCause};

/// One device of one profile.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub profile: &'a Profile,
    pub activity: &'a Activity,
    pub device: &'a DeviceActivity,
}

/// The four parts add up to `span_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeSplit {
    pub span_ns: i64,
    pub compute_ns: i64,
    pub exposed_comm_ns: i64,
    pub exposed_copy_ns: i64,
    pub idle_ns: i64,
    /// All communication, hidden or not.
    pub comm_ns: i64,
}

/// A window of a device's time, wholly accounted for.
#[derive(Clone, Debug)]
pub struct Breakdown {
    pub window: Span,
    pub split: TimeSplit,
    /// Adds up to `split.idle_ns`. Largest first.
    pub idle: Vec<Blamed>,
}

/// A use of a device's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    Compute,
    ExposedCommunication,
    ExposedCopy,
    Idle(IdleCause),
}

/// Nanoseconds per step.
pub type Accounts = BTreeMap<Account, f64>;

impl View<'_> {
    /// Among the activity's devices: the number that answers give and the `device` argument takes.
    pub fn position(&self) -> usize {
        self.activity
            .devices
            .iter()
            .position(|device| device.id == self.device.id)
            .unwrap_or_default()
    }

    pub fn split(&self, window: Span) -> TimeSplit {
        let [mut compute, mut with_comm, mut all, mut comm] = [Union::from(window.start_ns); 4];
        for work in self.device.work_around(window) {
            let Some(span) = clip(work.span, window) else { continue };
            match work.class {
                Class::Compute => _ = (compute.add(span), with_comm.add(span)),
                Class::Communication => _ = (comm.add(span), with_comm.add(span)),
                Class::Copy => {}
            }
            all.add(span);
        }
        TimeSplit {
            span_ns: window.duration_ns(),
            compute_ns: compute.covered_ns,
            exposed_comm_ns: with_comm.covered_ns - compute.covered_ns,
            exposed_copy_ns: all.covered_ns - with_comm.covered_ns,
            idle_ns: window.duration_ns() - all.covered_ns,
            comm_ns: comm.covered_ns,
        }
    }

    pub fn breakdown(&self, window: Span) -> Breakdown {
        let (split, mut idle) = rayon::join(|| self.split(window), || blame::tally(self, window));
        let queued_ns = split.idle_ns - idle.iter().map(|blamed| blamed.ns).sum::<i64>();
        idle.extend((queued_ns > 0).then(|| Blamed::queued(queued_ns)));
        idle.sort_by(|a, b| {
            (b.ns, a.cause, &a.name, &a.source).cmp(&(a.ns, b.cause, &b.name, &b.source))
        });
        Breakdown { window, split, idle }
    }
}

impl Breakdown {
    pub fn of_cause(&self, cause: IdleCause) -> impl Iterator<Item = &Blamed> + Clone {
        self.idle.iter().filter(move |blamed| blamed.cause == cause)
    }

    pub fn accounts(&self, steps: usize) -> Accounts {
        let TimeSplit { compute_ns, exposed_comm_ns, exposed_copy_ns, .. } = self.split;
        let busy = [
            (Account::Compute, compute_ns),
            (Account::ExposedCommunication, exposed_comm_ns),
            (Account::ExposedCopy, exposed_copy_ns),
        ];
        let mut accounts = Accounts::new();
        for (account, ns) in busy
            .into_iter()
            .chain(self.idle.iter().map(|blamed| (Account::Idle(blamed.cause), blamed.ns)))
        {
            *accounts.entry(account).or_default() += ns as f64 / steps.max(1) as f64;
        }
        accounts
    }
}

impl Account {
    pub fn of(class: Class) -> Self {
        match class {
            Class::Compute => Self::Compute,
            Class::Communication => Self::ExposedCommunication,
            Class::Copy => Self::ExposedCopy,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::ExposedCommunication => "exposed_communication",
            Self::ExposedCopy => "exposed_copy",
            Self::Idle(cause) => cause.name(),
        }
    }
}

/// How each account changed from `before` to `after`, largest change first.
pub fn changes(before: &Accounts, after: &Accounts) -> Vec<(Account, f64)> {
    let mut deltas = after.clone();
    before.iter().for_each(|(account, ns)| *deltas.entry(*account).or_default() -= ns);
    let mut deltas: Vec<_> = deltas.into_iter().collect();
    deltas.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    deltas
}
