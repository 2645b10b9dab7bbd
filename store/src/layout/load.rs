//! Loading the rows that a decision has asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::sources::source::Source;
use kibar_core::state::rows::{QueuePlace, TimerId};
use kibar_core::state::{Selection, Table, Tables};
use serde::de::DeserializeOwned;

use super::chunks::ChunkReader;
use super::key::Key;
use super::rows::WithSeq;
use super::tables::{PlainTables, visit_plain};
use super::tree::Tree;
use super::view::View;
use super::{keys, sequence};
use crate::error::Result;

pub fn load(tree: &Arc<dyn Tree>, tables: &mut Tables) -> Result<()> {
    visit_plain(tables, &mut Loader(tree))?;
    for id in tables.sources.missing() {
        load_source(tree, tables, id)?;
    }
    load_exported(tree, &mut tables.subscriptions, keys::subscription)?;
    load_exported(tree, &mut tables.icons, keys::icon)?;
    load_exported(tree, &mut tables.stories, keys::story)?;
    load_entries(tree, &mut tables.entries)?;
    let mut chunks = ChunkReader::new(tree);
    for id in tables.fingerprints.missing() {
        if let Some(slot) = chunks.slot(id)? {
            tables.fingerprints.load(id, slot.fingerprint);
        }
    }
    for selection in tables.selections.missing() {
        load_selection(tree, &mut chunks, tables, selection)?;
    }
    Ok(())
}

struct Loader<'a>(&'a Arc<dyn Tree>);

impl PlainTables for Loader<'_> {
    fn visit<K: Ord + Clone, V: DeserializeOwned>(
        &mut self,
        table: &mut Table<K, V>,
        key_of: impl Fn(&K) -> Key<V>,
    ) -> Result<()> {
        for key in table.missing() {
            if let Some(row) = self.0.get(&key_of(&key))? {
                table.load(key, row);
            }
        }
        Ok(())
    }
}

fn load_exported<K: Ord + Clone, V: DeserializeOwned>(
    tree: &Arc<dyn Tree>,
    table: &mut Table<K, V>,
    key_of: impl Fn(&K) -> Key<WithSeq<V>>,
) -> Result<()> {
    for key in table.missing() {
        if let Some(stored) = tree.get(&key_of(&key))? {
            table.load(key, stored.row);
        }
    }
    Ok(())
}

/// Joins a source's two rows.
pub fn source(tree: &Arc<dyn Tree>, id: SourceId) -> Result<Option<Source>> {
    let rows = tree.get(&keys::source(&id))?.zip(tree.get(&keys::schedule(&id))?);
    Ok(rows.map(|(stored, schedule)| Source { schedule, ..stored.row }))
}

fn load_source(tree: &Arc<dyn Tree>, tables: &mut Tables, id: SourceId) -> Result<()> {
    if let Some(source) = source(tree, id)? {
        tables.sources.load(id, source);
    }
    Ok(())
}

/// An entry moves when it changes, so one that is not where its slot said is looked for again.
fn load_entries(tree: &Arc<dyn Tree>, table: &mut Table<EntryId, StoredEntry>) -> Result<()> {
    let mut wanted = table.missing();
    let mut tried = BTreeSet::new();
    while !wanted.is_empty() {
        let mut chunks = ChunkReader::new(tree);
        let mut places = BTreeMap::new();
        for id in wanted {
            places.extend(chunks.slot(id)?.filter(|slot| tried.insert(slot.seq)).map(|slot| (slot.seq, id)));
        }
        for (seq, entry) in sequence::entries_at(tree, places.keys().copied().collect())? {
            places.remove(&seq);
            table.load(entry.id, entry);
        }
        wanted = places.into_values().collect();
    }
    Ok(())
}

fn load_selection(
    tree: &Arc<dyn Tree>,
    chunks: &mut ChunkReader,
    tables: &mut Tables,
    selection: Selection,
) -> Result<()> {
    let mut fingerprints = Vec::new();
    match selection {
        Selection::ListedEntries { source, document } => fingerprints = chunks.listed_in(source, document)?,
        Selection::EntriesWithKeys { source, keys } => fingerprints = chunks.with_keys(source, &keys)?,
        Selection::NewestEntries { source, count } => fingerprints = chunks.newest(source, count)?,
        Selection::EntriesUpTo { last, count } => fingerprints = chunks.up_to(last, count)?,
        Selection::UnlistedEntries { kept_from_by, limit } => fingerprints = chunks.unlisted(kept_from_by, limit)?,
        Selection::Children(index) => {
            for row in tree.scan(&keys::children(index)) {
                let (key, child) = row?;
                tables.children.load((index, key.number_at(1)), child);
            }
        }
        Selection::SubscriptionsOf { source, limit } => {
            for row in tree.scan(&keys::subscriptions(source)).take(limit) {
                let (_, stored) = row?;
                tables.subscriptions.load(stored.row.id, stored.row);
            }
        }
        Selection::SubscriptionsBy { reference, first, limit } => {
            let all = keys::subscriptions_by(&reference);
            for row in tree.scan_from(&keys::subscriber(&(reference.clone(), first))).take(limit) {
                let (key, id) = row?;
                if !key.bytes.starts_with(&all.bytes) {
                    break;
                }
                tables.subscribers.load((reference.clone(), id.source_id()), id);
            }
        }
        Selection::Duplicates(original) => {
            for row in tree.scan(&keys::duplicates(original)) {
                load_source(tree, tables, row?.1)?;
            }
        }
        Selection::DueTimers { by, limit } => {
            for row in tree.scan(&keys::timers()).take(limit) {
                let (key, timer) = row?;
                if key.time_at(0) > by {
                    break;
                }
                tables.timers.load(TimerId { at: key.time_at(0), digest: key.number_at(1) }, timer);
            }
        }
        Selection::FirstQueued(host, lane) => {
            if let Some((_, job)) = tree.first(&keys::lane(&host, lane))? {
                tables.queue.load(QueuePlace::of(&host, &job), job);
            }
        }
        Selection::Queue(host) => {
            for row in tree.scan(&keys::queues().name(&host)) {
                let (_, job) = row?;
                tables.queue.load(QueuePlace::of(&host, &job), job);
            }
        }
    }
    for (id, fingerprint) in fingerprints {
        tables.fingerprints.load(id, fingerprint);
    }
    Ok(())
}
