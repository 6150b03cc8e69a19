//! Which parts of a profile a question needs.

/// Kernel names, times and devices are always loaded; each further part costs more to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parts {
    /// Launch shapes, registers, LDS and scratch.
    pub launches: bool,
    /// Streams, copies, allocations, host events and the links between them.
    pub activity: bool,
    pub counters: bool,
}

impl Parts {
    pub const KERNELS: Self = Self { launches: false, activity: false, counters: false };
    pub const LAUNCHES: Self = Self { launches: true, ..Self::KERNELS };
    pub const ACTIVITY: Self = Self { activity: true, ..Self::KERNELS };
    pub const COUNTERS: Self = Self { counters: true, ..Self::KERNELS };
    pub const ALL: Self = Self { launches: true, activity: true, counters: true };

    pub const fn with(self, other: Self) -> Self {
        Self {
            launches: self.launches || other.launches,
            activity: self.activity || other.activity,
            counters: self.counters || other.counters,
        }
    }

    pub fn contains(self, other: Self) -> bool {
        self.with(other) == self
    }
}
