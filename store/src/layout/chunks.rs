//! Fingerprints, stored in chunks, and the indexes that keep a poll from reading all of a source's chunks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::whereabouts::Lead;
use kibar_core::sources::fingerprint::Fingerprint;
use kibar_core::time::Time;

use super::key::Key;
use super::keys;
use super::rows::{Chunk, Slot};
use super::tree::Tree;
use super::view::{Batch, View, in_groups, scan_backwards};
use crate::error::Result;
use crate::interface::Rows;

const ENTRIES_PER_CHUNK: u64 = 64;
/// So many of a source's newest chunks have no index keys. Most sources never have more, and so cost no keys.
pub const UNINDEXED_CHUNKS: usize = 6;
/// Reading a chunk costs about as much as looking up this many keys in the index.
const KEYS_PER_CHUNK_READ: usize = 8;

pub type Found = Vec<(EntryId, Fingerprint)>;

pub fn chunk_number(id: EntryId) -> u64 {
    id.number / ENTRIES_PER_CHUNK
}

/// Reads fingerprints, and each chunk at most once.
pub struct ChunkReader<'a> {
    tree: &'a Arc<dyn Tree>,
    chunks: BTreeMap<(SourceId, u64), Chunk>,
    /// For each source whose newest chunks are being read: their numbers so far, and the rest of the scan.
    newest: BTreeMap<SourceId, NewestChunks>,
}

struct NewestChunks {
    numbers: Vec<u64>,
    older: std::iter::Fuse<Rows<(Key<Chunk>, Chunk)>>,
}

impl<'a> ChunkReader<'a> {
    pub fn new(tree: &'a Arc<dyn Tree>) -> Self {
        Self { tree, chunks: BTreeMap::new(), newest: BTreeMap::new() }
    }

    fn chunk(&mut self, source: SourceId, number: u64) -> Result<&Chunk> {
        Ok(match self.chunks.entry((source, number)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.tree.get(&keys::chunks(source).number(number))?.unwrap_or_default()),
        })
    }

    /// Returns the number of a source's newest chunk, or with an `age` above zero that of an older one.
    fn by_age(&mut self, source: SourceId, age: usize) -> Result<Option<u64>> {
        let newest = self.newest.entry(source).or_insert_with(|| NewestChunks {
            numbers: Vec::new(),
            older: scan_backwards(self.tree, keys::chunks(source), keys::chunks(source).end()).fuse(),
        });
        while newest.numbers.len() <= age {
            let Some((key, chunk)) = newest.older.next().transpose()? else { return Ok(None) };
            newest.numbers.push(key.number_at(1));
            self.chunks.insert((source, key.number_at(1)), chunk);
        }
        Ok(Some(newest.numbers[age]))
    }

    /// Returns the numbers of so many of the newest chunks, and whether the source has more.
    fn newest_chunks(&mut self, source: SourceId, count: usize) -> Result<(BTreeSet<u64>, bool)> {
        let mut numbers = BTreeSet::new();
        for age in 0..count {
            let Some(number) = self.by_age(source, age)? else { return Ok((numbers, false)) };
            numbers.insert(number);
        }
        Ok((numbers, self.by_age(source, count)?.is_some()))
    }

    fn indexed_under(&self, prefix: &Key<()>) -> Result<Vec<u64>> {
        self.tree.scan(prefix).map(|row| Ok(row?.0.number_at(2))).collect()
    }

    fn collect(
        &mut self,
        source: SourceId,
        numbers: impl IntoIterator<Item = u64>,
        is_wanted: impl Fn(&Fingerprint) -> bool,
    ) -> Result<Found> {
        let mut found = Found::new();
        for number in numbers {
            let slots = self.chunk(source, number)?.slots.iter().filter(|slot| is_wanted(&slot.fingerprint));
            found.extend(slots.map(|slot| (source.entry(slot.number), slot.fingerprint)));
        }
        Ok(found)
    }

    pub fn slot(&mut self, id: EntryId) -> Result<Option<Slot>> {
        let chunk = self.chunk(id.source_id(), chunk_number(id))?;
        Ok(chunk.slots.iter().find(|slot| slot.number == id.number).copied())
    }

    pub fn listed_in(&mut self, source: SourceId, document: u64) -> Result<Found> {
        let (mut numbers, has_more) = self.newest_chunks(source, UNINDEXED_CHUNKS)?;
        if has_more {
            numbers.extend(self.indexed_under(&keys::chunks_listed_in(source, document))?);
        }
        self.collect(source, numbers, |known| known.listed_in == Some(document))
    }

    pub fn with_keys(&mut self, source: SourceId, digests: &[u64]) -> Result<Found> {
        let digests: HashSet<u64> = digests.iter().copied().collect();
        let worth_reading = UNINDEXED_CHUNKS + digests.len() / KEYS_PER_CHUNK_READ;
        let (mut numbers, has_more) = self.newest_chunks(source, worth_reading)?;
        if has_more {
            for &digest in &digests {
                numbers.extend(self.indexed_under(&keys::chunks_with_key(source, digest))?);
            }
        }
        self.collect(source, numbers, |known| known.keys.digests().any(|digest| digests.contains(&digest)))
    }

    pub fn newest(&mut self, source: SourceId, count: usize) -> Result<Found> {
        let mut found = Found::new();
        let mut age = 0;
        while found.len() < count
            && let Some(number) = self.by_age(source, age)?
        {
            found.extend(self.collect(source, [number], |_| true)?);
            age += 1;
        }
        Ok(found)
    }

    pub fn up_to(&self, last: EntryId, count: usize) -> Result<Found> {
        let source = last.source_id();
        let end = keys::chunks(source).number(chunk_number(last)).end();
        let mut found = Found::new();
        for row in scan_backwards(self.tree, keys::chunks(source), end) {
            let slots = row?.1.slots.into_iter().filter(|slot| slot.number <= last.number);
            found.extend(slots.map(|slot| (source.entry(slot.number), slot.fingerprint)));
            if found.len() >= count {
                break;
            }
        }
        Ok(found)
    }

    pub fn unlisted(&mut self, kept_from_by: Time, limit: usize) -> Result<Found> {
        let mut found = Found::new();
        for row in self.tree.scan(&keys::chunks_with_unlisted()) {
            let (key, ()) = row?;
            if key.time_at(0) > kept_from_by || found.len() >= limit {
                break;
            }
            let is_wanted = |known: &Fingerprint| known.kept_from().is_some_and(|from| from <= kept_from_by);
            found.extend(self.collect(SourceId { number: key.number_at(1) }, [key.number_at(2)], is_wanted)?);
        }
        Ok(found)
    }
}

/// Returns the entries that any of the leads points to.
pub fn follow_leads(tree: &Arc<dyn Tree>, leads: &BTreeSet<Lead>) -> Result<BTreeSet<EntryId>> {
    let mut found = BTreeSet::new();
    for area in BTreeSet::from_iter(leads.iter().map(|lead| lead.area())) {
        let leads = Vec::from_iter(leads.iter().filter(|lead| lead.area() == area));
        let is_wanted = |slot: &&Slot| leads.iter().any(|lead| lead.points_to(slot.whereabouts, slot.fingerprint.date));
        for rows in in_groups(tree.scan(&keys::chunks_in(area)), |_| 0) {
            let rows = rows?;
            found.extend(tree.together(|tree| {
                let mut found = Vec::new();
                for (key, ()) in &rows {
                    let source = SourceId { number: key.number_at(1) };
                    let chunk = tree.get(&keys::chunks(source).number(key.number_at(2)))?.unwrap_or_default();
                    found.extend(chunk.slots.iter().filter(is_wanted).map(|slot| source.entry(slot.number)));
                }
                Ok(found)
            })?);
        }
    }
    Ok(found)
}

/// Changes to one source's chunks.
pub struct ChunkEdit {
    pub source: SourceId,
    chunks: BTreeMap<u64, EditedChunk>,
}

struct EditedChunk {
    before: Chunk,
    after: Chunk,
}

impl EditedChunk {
    fn new(chunk: Chunk) -> Self {
        Self { before: chunk.clone(), after: chunk }
    }
}

impl ChunkEdit {
    pub fn new(source: SourceId) -> Self {
        Self { source, chunks: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    /// Takes an entry's slot out of its chunk.
    pub fn take(&mut self, tree: &Arc<dyn Tree>, id: EntryId) -> Result<Option<Slot>> {
        let slots = self.slots_around(tree, id)?;
        Ok(slots.binary_search_by_key(&id.number, |slot| slot.number).ok().map(|place| slots.remove(place)))
    }

    /// The entry must have no slot.
    pub fn insert(&mut self, tree: &Arc<dyn Tree>, slot: Slot) -> Result<()> {
        let slots = self.slots_around(tree, self.source.entry(slot.number))?;
        slots.insert(slots.partition_point(|other| other.number < slot.number), slot);
        Ok(())
    }

    fn slots_around(&mut self, tree: &Arc<dyn Tree>, id: EntryId) -> Result<&mut Vec<Slot>> {
        let number = chunk_number(id);
        let edited = match self.chunks.entry(number) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(EditedChunk::new(tree.get(&keys::chunks(self.source).number(number))?.unwrap_or_default()))
            }
        };
        Ok(&mut edited.after.slots)
    }

    pub fn write(mut self, batch: &mut Batch) -> Result<()> {
        // A chunk with the number zero is the first of its source, and makes no other older.
        if self.chunks.iter().any(|(number, edited)| *number > 0 && edited.before.slots.is_empty()) {
            self.index_older_chunks(batch.tree)?;
        }
        for (number, EditedChunk { before, after }) in self.chunks {
            if before == after {
                continue;
            }
            let old_keys = index_keys(self.source, number, &before);
            let new_keys = index_keys(self.source, number, &after);
            for key in old_keys.difference(&new_keys) {
                batch.delete(Key::<()>::raw(key.clone()));
            }
            for key in new_keys.difference(&old_keys) {
                batch.put(Key::raw(key.clone()), &())?;
            }
            let chunk = if after.slots.is_empty() { None } else { Some(&after) };
            batch.put_or_delete(keys::chunks(self.source).number(number), chunk)?;
        }
        Ok(())
    }

    fn index_older_chunks(&mut self, tree: &Arc<dyn Tree>) -> Result<()> {
        let all = keys::chunks(self.source);
        for row in scan_backwards(tree, keys::chunks(self.source), all.end()).take(UNINDEXED_CHUNKS) {
            let (key, chunk) = row?;
            self.chunks.entry(key.number_at(1)).or_insert_with(|| EditedChunk::new(chunk));
        }
        let remaining = self.chunks.values_mut().rev().filter(|edited| !edited.after.slots.is_empty());
        for edited in remaining.skip(UNINDEXED_CHUNKS) {
            edited.after.is_indexed = true;
        }
        Ok(())
    }
}

/// All the keys that lead to a chunk.
pub fn index_keys(source: SourceId, number: u64, chunk: &Chunk) -> BTreeSet<Vec<u8>> {
    let mut index = BTreeSet::new();
    let fingerprints = || chunk.slots.iter().map(|slot| &slot.fingerprint);
    if let Some(oldest) = fingerprints().filter_map(Fingerprint::kept_from).min() {
        index.insert(keys::chunks_with_unlisted().time(oldest).number(source.number).number(number).bytes);
    }
    let areas = BTreeSet::from_iter(chunk.slots.iter().flat_map(|slot| slot.whereabouts.areas()));
    index.extend(areas.into_iter().map(|area| keys::chunks_in(area).number(source.number).number(number).bytes));
    if !chunk.is_indexed {
        return index;
    }
    for known in fingerprints() {
        index.extend(known.keys.digests().map(|digest| keys::chunks_with_key(source, digest).number(number).bytes));
        index.extend(known.listed_in.map(|document| keys::chunks_listed_in(source, document).number(number).bytes));
    }
    index
}
