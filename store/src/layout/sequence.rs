//! The sequence of changes that exports rest on. It holds the latest change of each record, in blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::whereabouts::Area;
use kibar_core::state::rows::StoredDeletion;
use kibar_core::time::Time;

use super::keys;
use super::rows::{Block, DeletionRange, StoredChange};
use super::tree::Tree;
use super::view::{Batch, View, flattened, in_groups, scan_backwards};
use crate::error::Result;
use crate::interface::{Change, Rows};

/// A block is rewritten whenever one of its records changes, so it is kept small.
const BLOCK_CHANGES: usize = 64;
const BLOCK_BYTES: usize = 32 * 1024;
/// About how many deletions one commit forgets.
const DELETIONS_FORGOTTEN: u64 = 10_000;

/// What one commit does to the sequence.
pub struct SequenceEdit {
    pub last_seq: u64,
    appended: Block,
    retracted: BTreeSet<u64>,
}

impl SequenceEdit {
    pub fn new(last_seq: u64) -> Self {
        Self { last_seq, appended: Block::new(), retracted: BTreeSet::new() }
    }

    /// Gives a change the next `seq`, and returns that.
    pub fn append(&mut self, change: StoredChange) -> u64 {
        self.last_seq += 1;
        self.appended.push((self.last_seq, change));
        self.last_seq
    }

    /// Takes a stored change out of the sequence, because a later one supersedes it.
    pub fn retract(&mut self, seq: u64) {
        self.retracted.insert(seq);
    }

    /// Retracts the oldest of the deletions up to a time, and returns the last `seq` among them.
    pub fn forget_deletions(&mut self, batch: &mut Batch, by: Time) -> Result<Option<u64>> {
        let mut horizon = None;
        let mut count = 0;
        for row in batch.tree.scan(&keys::deletions()) {
            let (key, DeletionRange { first, last, .. }) = row?;
            if key.time_at(0) > by || count >= DELETIONS_FORGOTTEN {
                break;
            }
            for change in stored_after(batch.tree, first - 1) {
                match change? {
                    (seq, _) if seq > last => break,
                    (seq, StoredChange::Delete(_)) => self.retract(seq),
                    _ => {}
                }
            }
            count += last - first + 1;
            horizon = horizon.max(Some(last));
            batch.delete(key);
        }
        Ok(horizon)
    }

    /// Returns the changes that were appended.
    pub fn write(mut self, batch: &mut Batch) -> Result<Block> {
        while let Some(seq) = self.retracted.pop_first() {
            let Some((last, mut block)) = block_with(batch.tree, seq)? else { break };
            block.retain(|(at, _)| *at != seq && !self.retracted.remove(at));
            batch.put_or_delete(keys::blocks().number(last), if block.is_empty() { None } else { Some(&block) })?;
        }
        let mut first = 0;
        let mut bytes = 0;
        for (place, (seq, change)) in self.appended.iter().enumerate() {
            bytes += approximate_bytes(change);
            let block = &self.appended[first..=place];
            if block.len() == BLOCK_CHANGES || bytes >= BLOCK_BYTES || *seq == self.last_seq {
                batch.put_borrowed(keys::blocks().number(*seq), &block)?;
                first = place + 1;
                bytes = 0;
            }
        }
        Ok(self.appended)
    }
}

pub fn approximate_bytes(change: &StoredChange) -> usize {
    if let StoredChange::Entry(entry) = change { entry.text_bytes() } else { 0 }
}

/// Returns the block that would hold `seq`, with the number in its key.
fn block_with(view: &impl View, seq: u64) -> Result<Option<(u64, Block)>> {
    let found = view.scan_from(&keys::blocks().number(seq)).next().transpose()?;
    Ok(found.map(|(key, block)| (key.number_at(0), block)))
}

/// Returns the entries that are stored under these numbers. Each block is read once.
pub fn entries_at(view: &impl View, mut seqs: BTreeSet<u64>) -> Result<BTreeMap<u64, StoredEntry>> {
    let mut entries = BTreeMap::new();
    while let Some(first) = seqs.pop_first() {
        let Some((_, block)) = block_with(view, first)? else { continue };
        for (seq, change) in block {
            if let StoredChange::Entry(entry) = change
                && (seq == first || seqs.remove(&seq))
            {
                entries.insert(seq, *entry);
            }
        }
    }
    Ok(entries)
}

pub fn stored_after(view: &impl View, seq: u64) -> Rows<(u64, StoredChange)> {
    let blocks = view.scan_from(&keys::blocks().number(seq.saturating_add(1)));
    Box::new(blocks.flat_map(move |block| match block {
        Ok((_, block)) => block.into_iter().filter(|(at, _)| *at > seq).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

pub fn stored_before(tree: &Arc<dyn Tree>, seq: u64) -> Rows<(u64, StoredChange)> {
    let end = keys::blocks().number(seq);
    let blocks = tree.scan_from(&end).take(1).chain(scan_backwards(tree, keys::blocks(), end.bytes));
    Box::new(blocks.flat_map(move |block| match block {
        Ok((_, block)) => block.into_iter().rev().filter(|(at, _)| *at < seq).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

/// The deletions that are kept, oldest first. With `within`, those are skipped that are known to lie in other areas.
pub fn kept_deletions(tree: &Arc<dyn Tree>, within: Option<BTreeSet<Area>>) -> Rows<(u64, StoredDeletion)> {
    let ranges = tree.scan(&keys::deletions());
    let tree = tree.clone();
    Box::new(ranges.flat_map(move |range| -> Rows<(u64, StoredDeletion)> {
        let DeletionRange { first, last, areas } = match range {
            Ok((_, range)) => range,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        if areas.zip(within.as_ref()).is_some_and(|(areas, within)| areas.is_disjoint(within)) {
            return Box::new(std::iter::empty());
        }
        let changes =
            stored_after(&tree, first - 1).take_while(move |change| !matches!(change, Ok((seq, _)) if *seq > last));
        Box::new(changes.filter_map(|change| match change {
            Ok((seq, StoredChange::Delete(delete))) => Some(Ok((seq, delete))),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }))
    }))
}

/// Gives each change its row. One whose row has changed again meanwhile is left out.
pub fn with_rows(tree: &Arc<dyn Tree>, changes: Rows<(u64, StoredChange)>) -> Rows<(u64, Change)> {
    let tree = tree.clone();
    flattened(in_groups(changes, |(_, change)| approximate_bytes(change)).map(move |group| {
        let group = group?;
        let rows: Vec<_> = tree.together(|tree| group.iter().map(|(seq, it)| row_of(tree, *seq, it)).collect())?;
        let with_row = |((seq, stored), row)| match stored {
            StoredChange::Source(id) => Some((seq, Change::Source(id))),
            StoredChange::Entry(entry) => Some((seq, Change::Entry(entry))),
            StoredChange::Delete(delete) => Some((seq, Change::Delete(delete.into_record()))),
            _ => Some(seq).zip(row),
        };
        Ok(group.into_iter().zip(rows).filter_map(with_row).collect())
    }))
}

/// For a change whose record lies outside the sequence.
fn row_of(tree: &Arc<dyn Tree>, seq: u64, change: &StoredChange) -> Result<Option<Change>> {
    Ok(match change {
        StoredChange::Icon(id) => tree.get(&keys::icon(id))?.filter(|it| it.seq == seq).map(|it| Change::Icon(it.row)),
        StoredChange::Subscription(id) => {
            tree.get(&keys::subscription(id))?.filter(|it| it.seq == seq).map(|it| Change::Subscription(it.row))
        }
        StoredChange::Story(id) => {
            tree.get(&keys::story(id))?.filter(|it| it.seq == seq).map(|it| Change::Story(it.row.into()))
        }
        StoredChange::Source(_) | StoredChange::Entry(_) | StoredChange::Delete(_) => None,
    })
}
