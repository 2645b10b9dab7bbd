//! The rows of one kind that a decision has been given, has changed, or has asked for in vain.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::sync::Arc;

/// What a decision gets for a row that the store has not been asked for yet. A row that the store lacks is `Ok(None)`.
#[derive(Debug, PartialEq)]
pub struct NotLoaded(pub(super) ());

pub type Loaded<T> = Result<T, NotLoaded>;

/// As `collect`, but it goes on after a row that is not loaded, so that all the steps' rows are loaded in one trip.
pub fn all<T>(steps: impl IntoIterator<Item = Loaded<T>>) -> Loaded<Vec<T>> {
    Vec::from_iter(steps).into_iter().collect()
}

/// Some rows are large, so each lies behind a pointer and is never moved.
pub struct Table<K, V> {
    /// What the store holds. `None` means that it is known to hold nothing.
    loaded: BTreeMap<K, Option<Arc<V>>>,
    /// `None` is a deletion.
    changed: BTreeMap<K, Option<Arc<V>>>,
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
    /// Returns the row as it now stands.
    pub fn get(&self, key: &K) -> Loaded<Option<&V>> {
        if let Some(row) = self.changed.get(key).or_else(|| self.loaded.get(key)) {
            return Ok(row.as_deref());
        }
        self.missing.borrow_mut().insert(key.clone());
        Err(NotLoaded(()))
    }

    pub fn cloned(&self, key: &K) -> Loaded<Option<V>>
    where
        V: Clone,
    {
        Ok(self.get(key)?.cloned())
    }

    /// Succeeds if all these rows are loaded. A loop that reads them one by one would take a trip for each.
    pub fn prefetch<'a>(&self, keys: impl IntoIterator<Item = &'a K>) -> Loaded<()>
    where
        K: 'a,
    {
        all(keys.into_iter().map(|key| self.get(key).map(drop))).map(drop)
    }

    pub fn put(&mut self, key: K, row: V) {
        self.changed.insert(key, Some(Arc::new(row)));
    }

    pub fn delete(&mut self, key: K) {
        self.changed.insert(key, None);
    }

    /// Returns the rows in a range that are loaded or changed, in order. It asks the store for nothing.
    pub fn in_memory(&self, range: impl RangeBounds<K> + Clone) -> Vec<(&K, &V)> {
        let unchanged = self.loaded.range(range.clone()).filter(|(key, _)| !self.changed.contains_key(key));
        let rows = unchanged.chain(self.changed.range(range));
        let mut rows: Vec<_> = rows.filter_map(|(key, row)| Some((key, row.as_deref()?))).collect();
        rows.sort_by_key(|(key, _)| *key);
        rows
    }

    /// For a store: takes in a stored row. A row that is already loaded stays as it is.
    pub fn load(&mut self, key: K, row: V) {
        self.load_shared(key, Arc::new(row));
    }

    pub fn load_shared(&mut self, key: K, row: Arc<V>) {
        self.loaded.entry(key).or_insert(Some(row));
    }

    /// For a store: the stored rows, without a copy being made.
    pub fn into_loaded(self) -> impl Iterator<Item = Arc<V>> {
        self.loaded.into_values().flatten()
    }

    /// For a store: the keys that are to be loaded, in order.
    pub fn missing(&self) -> Vec<K> {
        self.missing.borrow().iter().cloned().collect()
    }

    /// For a store: what is to be committed, in the order of the keys.
    pub fn changes(&self) -> impl Iterator<Item = RowChange<'_, K, V>> {
        self.changed.iter().map(|(key, after)| {
            let before = self.loaded.get(key).and_then(Option::as_deref);
            RowChange { key, before, after: after.as_deref() }
        })
    }
}

impl<V: Clone + Default> Table<(), V> {
    /// Returns the one row, which has its default until it is first written.
    pub fn value(&self) -> Loaded<V> {
        Ok(self.cloned(&())?.unwrap_or_default())
    }
}

/// What a [`State`](super::State) does to all of its tables alike.
pub(super) trait AnyTable {
    fn has_missing(&self) -> bool;

    /// Notes that the store does not hold the rows that are still missing.
    fn end_loading(&mut self);

    fn discard_changes(&mut self);

    #[cfg(test)]
    fn keep_changes(&mut self);
}

impl<K: Ord, V> AnyTable for Table<K, V> {
    fn has_missing(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    fn end_loading(&mut self) {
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
