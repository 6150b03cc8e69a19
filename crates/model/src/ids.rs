//! Typed ids, and the tables that hand them out.

use std::hash::Hash;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Index;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// A position in one of a profile's tables. It means nothing in another profile.
pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                // Importers refuse a profile long before a table has 2^32 rows.
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}

ids!(NameId, KernelId, ProcessId, ThreadId, DeviceId, StreamId, InputsId, HostEventId);

/// Stores each distinct value once, in order of first appearance.
#[derive(Debug)]
pub struct Table<I, T> {
    values: IndexSet<T, RandomState>,
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { values: IndexSet::default(), id: PhantomData }
    }
}

impl<I: Id, T: Hash + Eq> Table<I, T> {
    #[inline]
    pub fn intern(&mut self, value: T) -> I {
        I::from_index(self.values.insert_full(value).0)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.values.iter().enumerate().map(|(index, value)| (I::from_index(index), value))
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.values.len() * (size_of::<T>() + 2 * size_of::<usize>())
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}

/// Every piece of text in a profile.
#[derive(Debug, Default)]
pub struct Names {
    table: Table<NameId, Box<str>>,
    text_bytes: usize,
    longest_bytes: usize,
}

impl Names {
    #[inline]
    pub fn intern(&mut self, text: &str) -> NameId {
        if let Some(id) = self.find(text) {
            return id;
        }
        self.text_bytes += text.len();
        self.longest_bytes = self.longest_bytes.max(text.len());
        self.table.intern(text.into())
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<NameId> {
        self.table.values.get_index_of(text).map(NameId::from_index)
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (NameId, &str)> {
        self.table.iter().map(|(id, text)| (id, &**text))
    }

    pub fn longest_bytes(&self) -> usize {
        self.longest_bytes
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.text_bytes + self.table.memory_bytes()
    }
}

impl Index<NameId> for Names {
    type Output = str;

    #[inline]
    fn index(&self, id: NameId) -> &str {
        &self.table[id]
    }
}
