//! Writes that land together or not at all, and the change sequence that exports rest on.

use std::collections::BTreeMap;

use kibar_core::politeness::publisher::Publishers;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{decode, encode};
use super::db::{Read, Store};
use super::keys::{self, Key};
use super::values::{Block, Change, Meta};
use crate::error::Result;

/// A block is rewritten whenever one of its records changes, so it is kept small.
const BLOCK_CHANGES: usize = 64;
const BLOCK_BYTES: usize = 32 * 1024;

/// Reads through a batch see its own writes.
pub struct Batch<'a> {
    store: &'a Store,
    pub meta: Meta,
    writes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    appended: BTreeMap<u64, Change>,
    /// The stored blocks that have been read: the lowest `seq` that each may hold, the block, and whether it changed.
    blocks: BTreeMap<u64, (u64, Block, bool)>,
    publishers: Option<Publishers>,
}

impl Read for Batch<'_> {
    fn get<V: DeserializeOwned>(&self, key: &Key<V>) -> Result<Option<V>> {
        match self.writes.get(&key.0) {
            Some(written) => written.as_ref().map(|bytes| decode(key, bytes)).transpose(),
            None => self.store.get(key),
        }
    }

    fn all<V: DeserializeOwned>(&self, prefix: &Key<V>) -> Result<Vec<(Key<V>, V)>> {
        let mut found = self.store.all(prefix)?;
        found.retain(|(key, _)| !self.writes.contains_key(&key.0));
        for (key, bytes) in self.writes.range(prefix.0.clone()..).take_while(|(key, _)| key.starts_with(&prefix.0)) {
            found.extend(
                bytes.as_ref().map(|bytes| decode(prefix, bytes)).transpose()?.map(|value| (Key::raw(&**key), value)),
            );
        }
        found.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0));
        Ok(found)
    }
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a Store) -> Self {
        let (writes, appended, blocks, publishers) = Default::default();
        Self { store, meta: store.meta(), writes, appended, blocks, publishers }
    }

    pub fn put<V: Serialize>(&mut self, key: Key<V>, value: &V) -> Result<()> {
        let bytes = encode(&key, value)?;
        self.writes.insert(key.0, Some(bytes));
        Ok(())
    }

    pub fn delete<V>(&mut self, key: Key<V>) {
        self.writes.insert(key.0, None);
    }

    pub fn delete_all<V: DeserializeOwned>(&mut self, prefix: &Key<V>) -> Result<()> {
        self.all(prefix)?.into_iter().for_each(|(key, _)| self.delete(key));
        Ok(())
    }

    pub fn put_publishers(&mut self, publishers: Publishers) -> Result<()> {
        self.put(keys::publishers(), &publishers)?;
        self.publishers = Some(publishers);
        Ok(())
    }

    /// Gives a change the next `seq`.
    pub fn append(&mut self, change: Change) -> u64 {
        self.meta.seq += 1;
        self.appended.insert(self.meta.seq, change);
        self.meta.seq
    }

    /// The stored block that would hold `seq`.
    fn block(&mut self, seq: u64) -> Result<Option<&mut (u64, Block, bool)>> {
        if self.blocks.range(seq..).next().is_none_or(|(_, (lowest, ..))| *lowest > seq) {
            let Some((key, block)) = self.store.block(seq)? else { return Ok(None) };
            self.blocks.entry(key).or_insert((block.first().map_or(key, |(first, _)| *first), block, false));
        }
        Ok(self.blocks.range_mut(seq..).next().map(|(_, block)| block))
    }

    pub fn change(&mut self, seq: u64) -> Result<Option<&Change>> {
        if self.appended.contains_key(&seq) {
            return Ok(self.appended.get(&seq));
        }
        Ok(self.block(seq)?.and_then(|(_, block, _)| block.iter().find(|(at, _)| *at == seq)).map(|(_, change)| change))
    }

    /// Takes a change out of the sequence, because a later one supersedes it.
    pub fn retract(&mut self, seq: u64) -> Result<Option<Change>> {
        if seq == 0 || self.appended.contains_key(&seq) {
            return Ok(self.appended.remove(&seq));
        }
        let Some((_, block, changed)) = self.block(seq)? else { return Ok(None) };
        let found = block.iter().position(|(at, _)| *at == seq);
        *changed |= found.is_some();
        Ok(found.map(|at| block.remove(at).1))
    }

    pub fn commit(mut self) -> Result<()> {
        for (key, (_, block, _)) in std::mem::take(&mut self.blocks).into_iter().filter(|(_, (.., changed))| *changed) {
            let key = keys::blocks().number(key);
            if block.is_empty() { self.delete(key) } else { self.put(key, &block)? }
        }
        let (mut appended, mut block, mut bytes) = (std::mem::take(&mut self.appended).into_iter(), Block::new(), 0);
        while let Some((seq, change)) = appended.next() {
            bytes += postcard::experimental::serialized_size(&change)?;
            block.push((seq, change));
            if block.len() == BLOCK_CHANGES || bytes >= BLOCK_BYTES || appended.len() == 0 {
                self.put(keys::blocks().number(seq), &std::mem::take(&mut block))?;
                bytes = 0;
            }
        }
        let meta = (*self.store.meta.borrow() != self.meta).then(|| self.meta.clone());
        if let Some(meta) = &meta {
            self.put(keys::meta(), meta)?;
        }
        if self.writes.is_empty() {
            return Ok(());
        }
        let mut batch = sled::Batch::default();
        for (key, value) in self.writes {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        self.store.db.apply_batch(batch)?;
        self.publishers.into_iter().for_each(|publishers| self.store.set_publishers(publishers));
        meta.into_iter().for_each(|meta| _ = self.store.meta.send_replace(meta));
        Ok(())
    }
}
