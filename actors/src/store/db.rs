//! The open database, and reading from it.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use kibar_core::model::ids::{EntryId, SourceId, StoryId};
use kibar_core::model::records::{Entry, Story};
use kibar_core::politeness::publisher::Publishers;
use kibar_core::sources::identity::Fingerprint;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::codec::decode;
use super::folder::Folder;
use super::keys::{self, Key};
use super::values::{Block, Change, Meta, StoryMark};
use crate::error::Result;

/// How many of a source's entries share one value of fingerprints.
pub const FINGERPRINTS_PER_CHUNK: u64 = 256;

type Pair = sled::Result<(sled::IVec, sled::IVec)>;

/// Any thread may read. Only the storage actor writes.
#[derive(Clone)]
pub struct Store(Arc<Open>);

pub struct Open {
    pub(super) db: sled::Db,
    /// As last committed. Watching it tells of every change.
    pub(super) meta: watch::Sender<Meta>,
    pub(super) publishers: RwLock<Arc<Publishers>>,
    flushed_seq: AtomicU64,
    // Last, so that the lock outlives the database.
    pub folder: Folder,
}

impl std::ops::Deref for Store {
    type Target = Open;
    fn deref(&self) -> &Open {
        &self.0
    }
}

/// Reading, from the store or from a batch that is being built.
pub trait Read {
    fn get<V: DeserializeOwned>(&self, key: &Key<V>) -> Result<Option<V>>;

    /// Everything under a short prefix.
    fn all<V: DeserializeOwned>(&self, prefix: &Key<V>) -> Result<Vec<(Key<V>, V)>>;

    /// A source's fingerprints, in the order in which its entries arrived.
    fn fingerprints(&self, source: SourceId) -> Result<Vec<Fingerprint>> {
        Ok(self.all(&keys::fingerprints(source))?.into_iter().flat_map(|(_, chunk)| chunk).collect())
    }

    fn fingerprint(&self, id: EntryId) -> Result<Option<Fingerprint>> {
        let chunk = self.get(&keys::fingerprints(id.source_id()).number(id.number / FINGERPRINTS_PER_CHUNK))?;
        Ok(chunk.into_iter().flatten().find(|known| known.number == id.number))
    }
}

impl Read for Store {
    fn get<V: DeserializeOwned>(&self, key: &Key<V>) -> Result<Option<V>> {
        self.db.get(&key.0)?.map(|bytes| decode(key, &bytes)).transpose()
    }

    fn all<V: DeserializeOwned>(&self, prefix: &Key<V>) -> Result<Vec<(Key<V>, V)>> {
        self.scan(prefix).collect()
    }
}

impl Store {
    pub fn open(folder: Folder, cache_bytes: u64) -> Result<Self> {
        folder.remove_torn_snapshots()?;
        let db = sled::Config::new().path(folder.database()).cache_capacity(cache_bytes.max(1 << 20)).open()?;
        let (meta, publishers, flushed_seq) = Default::default();
        let store = Self(Arc::new(Open { db, meta, publishers, flushed_seq, folder }));
        store.meta.send_replace(store.get(&keys::meta())?.unwrap_or_default());
        store.set_publishers(store.get(&keys::publishers())?.unwrap_or_default());
        Ok(store)
    }

    pub fn meta(&self) -> Meta {
        self.meta.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Meta> {
        self.meta.subscribe()
    }

    pub fn publishers(&self) -> Arc<Publishers> {
        self.publishers.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn set_publishers(&self, publishers: Publishers) {
        *self.publishers.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(publishers);
    }

    /// The values under a prefix, in order. A scan is no snapshot.
    pub fn scan<V: DeserializeOwned>(
        &self,
        prefix: &Key<V>,
    ) -> impl DoubleEndedIterator<Item = Result<(Key<V>, V)>> + use<V> {
        self.db.scan_prefix(&prefix.0).map(self.decoder())
    }

    /// The values from `start` on whose keys have the same first byte.
    pub fn scan_from<V: DeserializeOwned>(&self, start: &Key<V>) -> impl Iterator<Item = Result<(Key<V>, V)>> + use<V> {
        self.db.range(start.0.clone()..vec![start.0[0] + 1]).map(self.decoder())
    }

    /// The values before `end` whose keys have the same first byte, backwards.
    pub fn scan_before<V: DeserializeOwned>(&self, end: &Key<V>) -> impl Iterator<Item = Result<(Key<V>, V)>> + use<V> {
        self.db.range(vec![end.0[0]]..end.0.clone()).rev().map(self.decoder())
    }

    fn decoder<V: DeserializeOwned>(&self) -> impl Fn(Pair) -> Result<(Key<V>, V)> + use<V> {
        let store = self.clone();
        move |pair| {
            let (key, bytes) = store.scanned(pair)?;
            let key = Key::raw(&*key);
            decode(&key, &bytes).map(|value| (key, value))
        }
    }

    /// sled evicts pages only after 64 accesses to one of its 256 cache shards, and a scan makes one access to each
    /// page, however large. Looking large values up again keeps a long scan from holding gigabytes.
    pub(super) fn scanned(&self, pair: Pair) -> Pair {
        let (key, bytes) = pair?;
        for _ in 0..(bytes.len() / 1024).min(16) {
            self.db.contains_key(&key)?;
        }
        Ok((key, bytes))
    }

    pub fn first<V: DeserializeOwned>(&self, prefix: &Key<V>) -> Result<Option<(Key<V>, V)>> {
        self.scan(prefix).next().transpose()
    }

    pub fn count<V>(&self, prefix: &Key<V>) -> usize {
        self.db.scan_prefix(&prefix.0).count()
    }

    /// In order, the sources that are or once were at a host or below it. A host's actor owns no other.
    pub fn sources_near(&self, owner: &str) -> Result<BTreeSet<SourceId>> {
        self.scan(&keys::urls_within(owner.trim_start_matches("*."))).map(|found| Ok(found?.1)).collect()
    }

    /// The block that would hold the change with this `seq`.
    pub(super) fn block(&self, seq: u64) -> Result<Option<(u64, Block)>> {
        let found = self.scan_from(&keys::blocks().number(seq)).next().transpose()?;
        Ok(found.map(|(key, block)| (key.first_number(), block)))
    }

    /// The changes after `seq`, in order.
    pub fn changes_after(&self, seq: u64) -> impl Iterator<Item = Result<(u64, Change)>> + use<> {
        self.scan_from(&keys::blocks().number(seq.saturating_add(1))).flat_map(move |block| match block {
            Ok((_, block)) => block.into_iter().filter(|(at, _)| *at > seq).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    /// The changes before `seq`, backwards.
    pub fn changes_before(&self, seq: u64) -> impl Iterator<Item = Result<(u64, Change)>> + use<> {
        let end = keys::blocks().number(seq);
        self.scan_from(&end).take(1).chain(self.scan_before(&end)).flat_map(move |block| match block {
            Ok((_, block)) => block.into_iter().rev().filter(|(at, _)| *at < seq).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    pub fn change(&self, seq: u64) -> Result<Option<Change>> {
        Ok(self
            .block(seq)?
            .and_then(|(_, block)| block.into_iter().find(|(at, _)| *at == seq))
            .map(|(_, change)| change))
    }

    pub fn entry(&self, seq: u64) -> Result<Option<Entry>> {
        Ok(if let Some(Change::Entry(entry)) = self.change(seq)? { Some(*entry) } else { None })
    }

    /// It may move while it is looked for, and is then looked for again.
    pub fn entry_by_id(&self, id: EntryId) -> Result<Option<Entry>> {
        let mut tried = None;
        while let Some(known) = self.fingerprint(id)?.filter(|known| tried.replace(known.seq) != Some(known.seq)) {
            if let Some(entry) = self.entry(known.seq)? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    pub fn story(&self, id: StoryId) -> Result<Option<(Story, StoryMark)>> {
        let Some(mark) = self.get(&keys::story(id))? else { return Ok(None) };
        Ok(if let Some(Change::Story(story)) = self.change(mark.seq)? { Some((story, mark)) } else { None })
    }

    /// Brings all that is committed to the disk.
    pub fn flush(&self) -> Result<()> {
        let seq = self.meta.borrow().seq;
        self.db.flush()?;
        // On Linux, sled's flush is not an fsync.
        File::open(self.folder.database().join("db"))?.sync_data()?;
        self.flushed_seq.fetch_max(seq, Ordering::Relaxed);
        Ok(())
    }

    /// Makes sure that a change outlives a crash, before a consumer hears of it.
    pub(super) fn flush_through(&self, seq: u64) -> Result<()> {
        if seq > self.flushed_seq.load(Ordering::Relaxed) { self.flush() } else { Ok(()) }
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.db.size_on_disk().unwrap_or_default()
    }
}
