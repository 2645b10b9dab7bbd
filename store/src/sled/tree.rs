//! sled as an ordered map of bytes, with two things that it lacks: snapshots, and safety for large values.
//!
//! sled writes a page of more than 128 KB to a file of its own that it never syncs, and may then reuse the space of
//! the page's older version. A page holds 17 values at most, so no page grows that large if values are cut in parts.

use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex, RwLock, Weak};

use crate::error::{Error, Result};
use crate::interface::Rows;
use crate::layout::tree::{END, Pair, Tree, Writes};
use crate::layout::view::View;
use crate::lock::{locked, read_locked, write_locked};

const PART_BYTES: usize = 6 * 1024;
/// The first byte of the keys of all parts but a value's first.
const PARTS: u8 = END;
const PAIRS_PER_SNAPSHOT_READ: usize = 64;

pub struct SledTree {
    db: sled::Db,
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

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => error.into(),
            sled::Error::Corruption { .. } => Self::Damaged("a checksum in its files is wrong".into()),
            other => Self::Damaged(other.to_string()),
        }
    }
}

/// sled panics on some damaged files.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    let panicked = |_| Error::Damaged("sled cannot make sense of its files".into());
    Ok(catch_unwind(AssertUnwindSafe(work)).map_err(panicked)??)
}

impl SledTree {
    pub fn open(path: &Path, cache_bytes: u64) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { db: open_sled(path, cache_bytes)?, snapshots: RwLock::default() }))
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
        let Some(first) = guarded(|| self.db.get(key))? else { return Ok(None) };
        let (further_parts, start) = split_first_part(&first)?;
        let mut value = start.to_vec();
        for number in 0..further_parts {
            let part = guarded(|| self.db.get(part_key(key, number)))?;
            value.extend(&*part.ok_or_else(|| Error::Damaged("a part of a large value is missing".into()))?);
        }
        Ok(Some(value))
    }

    /// Removes what is left of the values that the writes replace, besides their first parts.
    fn remove_further_parts(&self, batch: &mut sled::Batch, writes: &Writes) -> Result<()> {
        let keys = Vec::from_iter(writes.keys());
        for neighbours in keys.chunk_by(|a, b| a[0] == b[0]) {
            // Most tables have no large value at all, which one look can tell.
            if guarded(|| self.db.scan_prefix([PARTS, neighbours[0][0]]).next().transpose())?.is_none() {
                continue;
            }
            for key in neighbours {
                let Some(old) = guarded(|| self.db.get(key))? else { continue };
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

    /// Hands all that is written to the operating system. On Linux this is not an fsync.
    pub fn flush(&self) -> Result<()> {
        guarded(|| self.db.flush()).map(drop)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.db.size_on_disk().unwrap_or_default()
    }
}

impl Tree for SledTree {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        match guarded(|| self.db.get(key))? {
            Some(first) => self.complete(key, &first),
            None => Ok(None),
        }
    }

    fn range(self: Arc<Self>, start: Vec<u8>, end: Vec<u8>, is_backwards: bool) -> Rows<Pair> {
        let mut pairs = self.db.range(start..end);
        let mut next_pair = move || -> Result<Option<Pair>> {
            loop {
                let pair = guarded(|| if is_backwards { pairs.next_back() } else { pairs.next() }.transpose())?;
                let Some((key, first)) = pair else { return Ok(None) };
                if let Some(value) = self.complete(&key, &first)? {
                    age_cache(&self.db, &key, value.len())?;
                    return Ok(Some((key.to_vec(), value)));
                }
            }
        };
        Box::new(std::iter::from_fn(move || next_pair().transpose()))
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
        guarded(|| self.db.apply_batch(batch))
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
    /// Reads a few keys from `start` on, so that writes wait only briefly, and moves `start` past them.
    fn read_some(&self, start: &mut Vec<u8>, end: &[u8]) -> Result<Writes> {
        let _no_writes = read_locked(&self.tree.snapshots);
        let mut keys = self.tree.db.range(start.as_slice()..end).keys();
        let mut found = Writes::new();
        let mut stop = end.to_vec();
        while let Some(key) = guarded(|| keys.next().transpose())? {
            if found.len() == PAIRS_PER_SNAPSHOT_READ {
                stop = key.to_vec();
                break;
            }
            let value = self.tree.assemble(&key)?;
            age_cache(&self.tree.db, &key, value.as_ref().map_or(0, Vec::len))?;
            found.insert(key.to_vec(), value);
        }
        let overwritten = locked(&self.overwritten);
        let bounds = (Bound::Included(start.as_slice()), Bound::Excluded(stop.as_slice()));
        found.extend(overwritten.range::<[u8], _>(bounds).map(|(key, old)| (key.clone(), old.clone())));
        *start = stop;
        Ok(found)
    }
}

/// Opens a sled database of any format.
pub fn open_sled(path: &Path, cache_bytes: u64) -> Result<sled::Db> {
    // A snapshot file that a kill left half written makes sled report corruption, though its log has everything.
    for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with("snap.") && name.ends_with(".generating")) {
            std::fs::remove_file(entry.path())?;
        }
    }
    wait_until_closed(path)?;
    guarded(|| sled::Config::new().path(path).cache_capacity(cache_bytes.max(1 << 20)).open())
}

/// sled's threads hold on to a database for a moment after it has been dropped.
pub fn wait_until_closed(path: &Path) -> Result<()> {
    if let Ok(file) = std::fs::File::open(path.join("db")) {
        file.lock()?;
    }
    Ok(())
}

/// Reads all of a database that has no parts, as format 1 had none.
pub fn plain_pairs(db: &sled::Db) -> impl Iterator<Item = Result<Pair>> {
    let mut pairs = db.iter();
    let mut next_pair = move || -> Result<Option<Pair>> {
        let Some((key, value)) = guarded(|| pairs.next().transpose())? else { return Ok(None) };
        age_cache(db, &key, value.len())?;
        Ok(Some((key.to_vec(), value.to_vec())))
    };
    std::iter::from_fn(move || next_pair().transpose())
}

/// sled evicts pages only after 64 accesses to one of its 256 cache shards, and a scan makes one access to each page,
/// however large. Looking large values up again keeps a long scan from holding gigabytes.
fn age_cache(db: &sled::Db, key: &[u8], value_bytes: usize) -> Result<()> {
    for _ in 0..(value_bytes / 1024).min(16) {
        guarded(|| db.contains_key(key))?;
    }
    Ok(())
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
