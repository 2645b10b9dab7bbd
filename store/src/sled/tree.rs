//! sled as an ordered map of bytes, with two things that it lacks: snapshots, and safety for large values.
//!
//! sled writes a page of more than 128 KB to a file of its own that it never syncs, and may then reuse the space of
//! the page's older version. A page holds 17 values at most, so no page grows that large if values are cut in parts.

use std::ops::Bound;
use std::path::Path;
use std::sync::{Arc, Mutex, RwLock, Weak};

use sled::IVec;

use super::files::{Files, age_cache};
use crate::error::{Error, Result};
use crate::interface::Rows;
use crate::layout::tree::{END, Pair, Tree, Writes};
use crate::layout::view::View;
use crate::lock::{locked, read_locked, write_locked};

const PART_BYTES: usize = 6 * 1024;
/// The first byte of the keys of all parts but a value's first.
const PARTS: u8 = END;
/// A scan reads this many pairs at most in one step. It begins with one, which is all that many scans want.
const PAIRS_PER_STEP: usize = 64;

pub struct SledTree {
    files: Files,
    /// For each open snapshot, what the keys that have been written since then held before.
    /// A write holds this lock throughout, so a reader that holds it sees no write half done.
    snapshots: RwLock<Vec<Weak<Mutex<Writes>>>>,
}

/// The tree as it was at one moment. It costs memory for what is overwritten while it lives.
#[derive(Clone)]
pub struct Snapshot {
    tree: Arc<SledTree>,
    overwritten: Arc<Mutex<Writes>>,
}

impl SledTree {
    pub fn open(path: &Path, cache_bytes: u64) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { files: Files::open(path, cache_bytes)?, snapshots: RwLock::default() }))
    }

    /// Returns the whole value, given its first part as it was a moment ago.
    fn complete(&self, key: &[u8], first: &[u8]) -> Result<Option<Vec<u8>>> {
        let (further_parts, start) = split_first_part(first)?;
        if further_parts == 0 {
            return Ok(Some(start.to_vec()));
        }
        let _no_writes = read_locked(&self.snapshots);
        self.assemble(key)
    }

    /// The caller must keep writes out.
    fn assemble(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(first) = self.files.with(|db| db.get(key))? else { return Ok(None) };
        let (further_parts, start) = split_first_part(&first)?;
        let mut value = start.to_vec();
        for number in 0..further_parts {
            let part = self.files.with(|db| db.get(part_key(key, number)))?;
            value.extend(&*part.ok_or_else(|| Error::Damaged("a part of a large value is missing".into()))?);
        }
        Ok(Some(value))
    }

    /// Returns the first parts of up to `count` values from one end of a range, and moves that end past them.
    fn first_parts(
        &self,
        start: &mut Vec<u8>,
        end: &mut Vec<u8>,
        is_backwards: bool,
        count: usize,
    ) -> Result<Vec<(IVec, IVec)>> {
        let pairs = self.files.with(|db| {
            let mut range = db.range(start.as_slice()..end.as_slice());
            let pairs: Vec<_> = std::iter::from_fn(|| if is_backwards { range.next_back() } else { range.next() })
                .take(count)
                .collect::<sled::Result<_>>()?;
            pairs.iter().try_for_each(|(key, first)| age_cache(db, key, first.len()))?;
            Ok(pairs)
        })?;
        match pairs.get(count - 1) {
            Some((last, _)) if is_backwards => *end = last.to_vec(),
            Some((last, _)) => *start = [last, &[0][..]].concat(),
            None => start.clone_from(end),
        }
        Ok(pairs)
    }

    fn read_step(
        &self,
        start: &mut Vec<u8>,
        end: &mut Vec<u8>,
        is_backwards: bool,
        count: usize,
    ) -> Result<Vec<Result<Pair>>> {
        let mut pairs = Vec::new();
        for (key, first) in self.first_parts(start, end, is_backwards, count)? {
            pairs.extend(self.complete(&key, &first)?.map(|value| Ok((key.to_vec(), value))));
        }
        Ok(pairs)
    }

    /// Puts the database at `copy`, which holds what `snapshot` does, in this one's place. It is first given all that has
    /// been written since, and `swap` is called when both are closed. Writes wait meanwhile.
    pub fn replace_with(&self, copy: Arc<Self>, snapshot: &Snapshot, swap: impl FnOnce() -> Result<()>) -> Result<()> {
        let _no_writes = write_locked(&self.snapshots);
        let mut since = Writes::new();
        for key in locked(&snapshot.overwritten).keys() {
            since.insert(key.clone(), self.assemble(key)?);
        }
        copy.apply(since)?;
        copy.flush_then(|| Ok(()))?;
        drop(copy);
        self.files.replace(swap)
    }

    /// Removes what is left of the values that the writes replace, besides their first parts.
    fn remove_further_parts(&self, batch: &mut sled::Batch, writes: &Writes) -> Result<()> {
        let keys = Vec::from_iter(writes.keys());
        for neighbours in keys.chunk_by(|a, b| a[0] == b[0]) {
            // Most tables have no large value at all, which one look can tell.
            if self.files.with(|db| db.scan_prefix([PARTS, neighbours[0][0]]).next().transpose())?.is_none() {
                continue;
            }
            for key in neighbours {
                let Some(old) = self.files.with(|db| db.get(key))? else { continue };
                for number in 0..split_first_part(&old)?.0 {
                    batch.remove(part_key(key, number));
                }
            }
        }
        Ok(())
    }

    pub fn snapshot(self: &Arc<Self>) -> Snapshot {
        let overwritten = Arc::default();
        write_locked(&self.snapshots).push(Arc::downgrade(&overwritten));
        Snapshot { tree: self.clone(), overwritten }
    }

    /// Hands all that is written to the operating system, which on Linux is not an fsync, and then calls `sync`.
    pub fn flush_then(&self, sync: impl FnOnce() -> Result<()>) -> Result<()> {
        self.files.with(|db| Ok(db.flush().map_err(Error::from).and_then(|_| sync())))?
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.files.with(|db| db.size_on_disk()).unwrap_or_default()
    }
}

impl Tree for SledTree {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        match self.files.with(|db| db.get(key))? {
            Some(first) => self.complete(key, &first),
            None => Ok(None),
        }
    }

    fn range(self: Arc<Self>, mut start: Vec<u8>, mut end: Vec<u8>, is_backwards: bool) -> Rows<Pair> {
        let mut count = 1;
        let next_step = move || {
            if start >= end {
                return None;
            }
            let step = self.read_step(&mut start, &mut end, is_backwards, count);
            count = (2 * count).min(PAIRS_PER_STEP);
            Some(step.unwrap_or_else(|error| {
                end.clear();
                vec![Err(error)]
            }))
        };
        Box::new(std::iter::from_fn(next_step).flatten())
    }

    fn apply(&self, writes: Writes) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let mut snapshots = write_locked(&self.snapshots);
        snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        for snapshot in snapshots.iter().filter_map(Weak::upgrade) {
            let mut overwritten = locked(&snapshot);
            for key in writes.keys() {
                if !overwritten.contains_key(key) {
                    overwritten.insert(key.clone(), self.assemble(key)?);
                }
            }
        }
        let mut batch = sled::Batch::default();
        self.remove_further_parts(&mut batch, &writes)?;
        for (key, value) in writes {
            match value {
                Some(value) => insert_in_parts(&mut batch, key, &value),
                None => batch.remove(key),
            }
        }
        self.files.with(|db| db.apply_batch(batch))
    }
}

impl View for Snapshot {
    fn get_bytes(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let _no_writes = read_locked(&self.tree.snapshots);
        let old = locked(&self.overwritten).get(key).cloned();
        old.map_or_else(|| self.tree.assemble(key), Ok)
    }

    fn pairs(&self, mut start: Vec<u8>, end: Vec<u8>) -> Rows<Pair> {
        let snapshot = self.clone();
        let pages = std::iter::from_fn(move || {
            if start >= end {
                return None;
            }
            Some(match snapshot.read_some(&mut start, &end) {
                Ok(pairs) => pairs.into_iter().filter_map(|(key, value)| Some(Ok((key, value?)))).collect(),
                Err(error) => {
                    start.clone_from(&end);
                    vec![Err(error)]
                }
            })
        });
        Box::new(pages.flatten())
    }
}

impl Snapshot {
    /// Undoes all that has been written since it was taken.
    #[cfg(feature = "kills")]
    pub fn roll_back(self) -> Result<()> {
        let overwritten = locked(&self.overwritten).clone();
        self.tree.apply(overwritten)
    }
    /// Reads a few keys from `start` on, so that writes wait only briefly, and moves `start` past them.
    fn read_some(&self, start: &mut Vec<u8>, end: &[u8]) -> Result<Writes> {
        let _no_writes = read_locked(&self.tree.snapshots);
        let mut stop = start.clone();
        let mut found = Writes::new();
        for (key, _) in self.tree.first_parts(&mut stop, &mut end.to_vec(), false, PAIRS_PER_STEP)? {
            found.insert(key.to_vec(), self.tree.assemble(&key)?);
        }
        let overwritten = locked(&self.overwritten);
        let bounds = (Bound::Included(start.as_slice()), Bound::Excluded(stop.as_slice()));
        found.extend(overwritten.range::<[u8], _>(bounds).map(|(key, old)| (key.clone(), old.clone())));
        *start = stop;
        Ok(found)
    }
}

fn insert_in_parts(batch: &mut sled::Batch, key: Vec<u8>, value: &[u8]) {
    let (start, rest) = value.split_at(value.len().min(PART_BYTES));
    for (number, part) in (0..).zip(rest.chunks(PART_BYTES)) {
        batch.insert(part_key(&key, number), part);
    }
    let further_parts = rest.len().div_ceil(PART_BYTES) as u32;
    batch.insert(key, [&further_parts.to_be_bytes(), start].concat());
}

/// Returns how many further parts there are, and the start of the value.
fn split_first_part(first: &[u8]) -> Result<(u32, &[u8])> {
    let (count, start) = first.split_first_chunk().ok_or_else(|| Error::Damaged("a value is too short".into()))?;
    Ok((u32::from_be_bytes(*count), start))
}

fn part_key(key: &[u8], number: u32) -> Vec<u8> {
    [&[PARTS], key, &number.to_be_bytes()].concat()
}
