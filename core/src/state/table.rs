//! The rows of one kind that a decision has been given, has changed, or has asked for in vain.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

pub struct Table<K, V> {
    /// What the store holds. `None` means that it is known to hold nothing.
    loaded: BTreeMap<K, Option<V>>,
    /// `None` is a deletion.
    changed: BTreeMap<K, Option<V>>,
    missing: RefCell<BTreeSet<K>>,
}

/// One row that is to be written or deleted.
pub struct RowChange<'a, K, V> {
    pub key: &'a K,
    /// `None` if the row is new, or was not read before it was changed.
    pub before: Option<&'a V>,
    /// `None` if the row is deleted.
    pub after: Option<&'a V>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { loaded: BTreeMap::new(), changed: BTreeMap::new(), missing: RefCell::default() }
    }
}

impl<K: Ord + Clone, V> Table<K, V> {
    /// Returns the row as it now stands. A row that has not been loaded reads as absent, and is noted as missing.
    pub fn get(&self, key: &K) -> Option<&V> {
        match self.changed.get(key).or_else(|| self.loaded.get(key)) {
            Some(row) => row.as_ref(),
            None => {
                self.missing.borrow_mut().insert(key.clone());
                None
            }
        }
    }

    pub fn put(&mut self, key: K, row: V) {
        self.changed.insert(key, Some(row));
    }

    pub fn delete(&mut self, key: K) {
        self.changed.insert(key, None);
    }

    /// Returns the rows in a range that are loaded or changed, in order. It asks the store for nothing.
    pub fn in_memory(&self, range: impl RangeBounds<K> + Clone) -> Vec<(&K, &V)> {
        let unchanged = self.loaded.range(range.clone()).filter(|(key, _)| !self.changed.contains_key(key));
        let rows = unchanged.chain(self.changed.range(range));
        let mut rows: Vec<_> = rows.filter_map(|(key, row)| Some((key, row.as_ref()?))).collect();
        rows.sort_by_key(|(key, _)| *key);
        rows
    }

    /// For a store: takes in a stored row. A row that is already loaded stays as it is.
    pub fn load(&mut self, key: K, row: V) {
        self.loaded.entry(key).or_insert(Some(row));
    }

    /// For a store: the keys that are to be loaded, in order.
    pub fn missing(&self) -> Vec<K> {
        self.missing.borrow().iter().cloned().collect()
    }

    /// For a store: what is to be committed, in the order of the keys.
    pub fn changes(&self) -> impl Iterator<Item = RowChange<'_, K, V>> {
        self.changed.iter().map(|(key, after)| {
            let before = self.loaded.get(key).and_then(Option::as_ref);
            RowChange { key, before, after: after.as_ref() }
        })
    }
}

/// What a [`State`](super::State) does to all of its tables alike.
pub(super) trait AnyTable {
    fn has_missing(&self) -> bool;

    /// Notes that the store does not hold the rows that are still missing.
    fn mark_missing_as_absent(&mut self);

    fn discard_changes(&mut self);

    #[cfg(test)]
    fn keep_changes(&mut self);
}

impl<K: Ord, V> AnyTable for Table<K, V> {
    fn has_missing(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    fn mark_missing_as_absent(&mut self) {
        for key in self.missing.take() {
            self.loaded.entry(key).or_insert(None);
        }
    }

    fn discard_changes(&mut self) {
        self.changed.clear();
    }

    #[cfg(test)]
    fn keep_changes(&mut self) {
        self.loaded.append(&mut self.changed);
    }
}
