//! Typed reads and writes over the tree.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{decode, encode};
use super::key::Key;
use super::tree::{END, Pair, Tree, Writes};
use crate::error::Result;
use crate::interface::Rows;

const GROUP_ROWS: usize = 256;
const GROUP_BYTES: usize = 256 << 10;
const LARGE_BATCH_KEYS: usize = 4096;
const LARGE_BATCH_BYTES: usize = 4 << 20;

/// Something that can be read: the tree as it changes, or a snapshot of it.
pub trait View {
    fn get_bytes(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    fn pairs(&self, start: Vec<u8>, end: Vec<u8>) -> Rows<Pair>;

    /// Lets many reads share their trips to a server. `read` may be run several times, and only its last result counts.
    fn together<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        read(self)
    }

    fn all(&self) -> Rows<Pair> {
        self.pairs(Vec::new(), vec![END])
    }

    fn get<V: DeserializeOwned>(&self, key: &Key<V>) -> Result<Option<V>> {
        self.get_bytes(&key.bytes)?.map(|bytes| decode(key, &bytes)).transpose()
    }

    fn contains<V>(&self, key: &Key<V>) -> Result<bool> {
        Ok(self.get_bytes(&key.bytes)?.is_some())
    }

    /// The rows under a prefix, in order.
    fn scan<V: DeserializeOwned + 'static>(&self, prefix: &Key<V>) -> Rows<(Key<V>, V)> {
        Box::new(self.pairs(prefix.bytes.clone(), prefix.end()).map(decode_pair))
    }

    /// The rows from `start` to the end of its table.
    fn scan_from<V: DeserializeOwned + 'static>(&self, start: &Key<V>) -> Rows<(Key<V>, V)> {
        Box::new(self.pairs(start.bytes.clone(), start.whole_table().end()).map(decode_pair))
    }

    fn first<V: DeserializeOwned + 'static>(&self, prefix: &Key<V>) -> Result<Option<(Key<V>, V)>> {
        self.scan(prefix).next().transpose()
    }
}

impl View for Arc<dyn Tree> {
    fn get_bytes(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.value(key)
    }

    fn pairs(&self, start: Vec<u8>, end: Vec<u8>) -> Rows<Pair> {
        self.clone().range(start, end, false)
    }

    fn together<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let mut value = None;
        self.read_together(self, &mut |tree| read(tree).map(|read| value = Some(read)))?;
        Ok(value.expect("it has been read at least once"))
    }
}

/// The rows in groups, for [`View::together`]. The first are small, since many readers want only a few rows.
pub fn in_groups<T: Send + 'static>(mut rows: Rows<T>, bytes_of: fn(&T) -> usize) -> Rows<Vec<T>> {
    let mut most = 1;
    Box::new(std::iter::from_fn(move || {
        most = GROUP_ROWS.min(4 * most);
        let mut group = Vec::new();
        let mut bytes = 0;
        while group.len() < most && bytes < GROUP_BYTES {
            match rows.next() {
                Some(Ok(row)) => {
                    bytes += bytes_of(&row);
                    group.push(row);
                }
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            }
        }
        (!group.is_empty()).then_some(Ok(group))
    }))
}

/// The rows of all the groups.
pub fn flattened<T: Send + 'static>(groups: impl Iterator<Item = Result<Vec<T>>> + Send + 'static) -> Rows<T> {
    Box::new(groups.flat_map(|group| match group {
        Ok(rows) => rows.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

/// The rows from `start` up to but not including `end`, backwards.
pub fn scan_backwards<V: DeserializeOwned + 'static>(
    tree: &Arc<dyn Tree>,
    start: Key<V>,
    end: Vec<u8>,
) -> Rows<(Key<V>, V)> {
    Box::new(tree.clone().range(start.bytes, end, true).map(decode_pair))
}

fn decode_pair<V: DeserializeOwned>(pair: Result<Pair>) -> Result<(Key<V>, V)> {
    let (key, bytes) = pair?;
    let key = Key::raw(key);
    let value = decode(&key, &bytes)?;
    Ok((key, value))
}

/// Writes that land together or not at all. Reads from its tree do not see them before that.
pub struct Batch<'a> {
    pub tree: &'a Arc<dyn Tree>,
    writes: Writes,
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(tree: &'a Arc<dyn Tree>) -> Self {
        Self { tree, writes: Writes::new(), bytes: 0 }
    }

    pub fn put<V: Serialize>(&mut self, key: Key<V>, value: &V) -> Result<()> {
        self.put_borrowed(key, value)
    }

    /// As [`Self::put`], for a value that is encoded as a `V` is but borrows its content.
    pub fn put_borrowed<V>(&mut self, key: Key<V>, value: &impl Serialize) -> Result<()> {
        let bytes = encode(&key, value)?;
        self.put_bytes(key.bytes, bytes);
        Ok(())
    }

    pub fn put_bytes(&mut self, key: Vec<u8>, bytes: Vec<u8>) {
        self.bytes += bytes.len();
        self.writes.insert(key, Some(bytes));
    }

    pub fn delete<V>(&mut self, key: Key<V>) {
        self.writes.insert(key.bytes, None);
    }

    pub fn put_or_delete<V: Serialize>(&mut self, key: Key<V>, value: Option<&V>) -> Result<()> {
        match value {
            Some(value) => self.put(key, value)?,
            None => self.delete(key),
        }
        Ok(())
    }

    /// Deletes the stored keys under a prefix.
    pub fn delete_all<V>(&mut self, prefix: &Key<V>) -> Result<()> {
        for pair in self.tree.pairs(prefix.bytes.clone(), prefix.end()) {
            self.writes.insert(pair?.0, None);
        }
        Ok(())
    }

    /// For filling a database that nobody uses yet: writes what it holds once that is much.
    pub fn apply_if_large(&mut self) -> Result<()> {
        if self.writes.len() >= LARGE_BATCH_KEYS || self.bytes >= LARGE_BATCH_BYTES { self.apply() } else { Ok(()) }
    }

    /// Writes what it holds, and is then empty.
    pub fn apply(&mut self) -> Result<()> {
        self.bytes = 0;
        self.tree.apply(std::mem::take(&mut self.writes))
    }
}
