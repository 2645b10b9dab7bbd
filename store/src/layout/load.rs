//! Loading what a state is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::EntryId;
use kibar_core::state::rows::{QueuePlace, TimerId};
use kibar_core::state::{Selection, State, Table};
use serde::de::DeserializeOwned;

use super::chunks::ChunkReader;
use super::key::Key;
use super::tree::Tree;
use super::view::View;
use super::{keys, sequence};
use crate::error::Result;

pub fn load(tree: &Arc<dyn Tree>, state: &mut State) -> Result<()> {
    load_rows(tree, &mut state.run, |()| keys::run())?;
    load_rows(tree, &mut state.numbering, |()| keys::numbering())?;
    load_as(tree, &mut state.publishers, |()| keys::publishers(), Arc::new)?;
    load_as(tree, &mut state.sources, keys::source, |stored| stored.row)?;
    load_rows(tree, &mut state.addresses, keys::address)?;
    load_as(tree, &mut state.subscriptions, keys::subscription, |stored| stored.row)?;
    load_rows(tree, &mut state.subscribers, keys::subscriber)?;

    load_rows(tree, &mut state.webhook, |()| keys::webhook())?;
    load_rows(tree, &mut state.minutes, |()| keys::minutes())?;
    load_rows(tree, &mut state.children, keys::child)?;
    load_rows(tree, &mut state.remembered, keys::remembered)?;
    load_rows(tree, &mut state.hub_subscriptions, keys::hub_subscription)?;
    load_rows(tree, &mut state.pages, keys::page)?;
    load_rows(tree, &mut state.previews, keys::preview)?;
    load_rows(tree, &mut state.site_icons, |origin| keys::site_icon(origin))?;
    load_as(tree, &mut state.icons, keys::icon, |stored| stored.row)?;
    load_rows(tree, &mut state.icon_holders, keys::icon_holders)?;
    load_as(tree, &mut state.hosts, |name| keys::host(name), |stored| stored.state)?;
    load_rows(tree, &mut state.robots, keys::robots)?;
    load_as(tree, &mut state.robots_files, keys::robots_file, |file| file.into_vec())?;
    load_rows(tree, &mut state.queue, keys::queued)?;
    load_rows(tree, &mut state.timers, keys::timer)?;
    load_as(tree, &mut state.stories, keys::story, |stored| stored.row)?;
    load_rows(tree, &mut state.story_of, keys::story_of)?;
    load_rows(tree, &mut state.bookmarks, |()| keys::bookmarks())?;
    load_rows(tree, &mut state.model_budget, |()| keys::model_budget())?;
    load_entries(tree, &mut state.entries)?;

    let mut chunks = ChunkReader::new(tree);
    for id in state.fingerprints.missing() {
        if let Some(slot) = chunks.slot(id)? {
            state.fingerprints.load(id, slot.fingerprint);
        }
    }
    for selection in state.missing_selections() {
        load_selection(tree, &mut chunks, state, selection)?;
    }
    Ok(())
}

fn load_rows<K: Ord + Clone, V: DeserializeOwned>(
    tree: &Arc<dyn Tree>,
    table: &mut Table<K, V>,
    key_of: impl Fn(&K) -> Key<V>,
) -> Result<()> {
    load_as(tree, table, key_of, |row| row)
}

fn load_as<K: Ord + Clone, V, Stored: DeserializeOwned>(
    tree: &Arc<dyn Tree>,
    table: &mut Table<K, V>,
    key_of: impl Fn(&K) -> Key<Stored>,
    into_row: impl Fn(Stored) -> V,
) -> Result<()> {
    for key in table.missing() {
        if let Some(stored) = tree.get(&key_of(&key))? {
            table.load(key, into_row(stored));
        }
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
    state: &mut State,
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
                state.children.load((index, key.number_at(1)), child);
            }
        }
        Selection::SubscriptionsOf { source, limit } => {
            for row in tree.scan(&keys::subscriptions(source)).take(limit) {
                let (_, stored) = row?;
                state.subscriptions.load(stored.row.id, stored.row);
            }
        }
        Selection::SubscriptionsBy { reference, first, limit } => {
            let all = keys::subscriptions_by(&reference);
            for row in tree.scan_from(&keys::subscriber(&(reference.clone(), first))).take(limit) {
                let (key, id) = row?;
                if !key.bytes.starts_with(&all.bytes) {
                    break;
                }
                state.subscribers.load((reference.clone(), id.source_id()), id);
            }
        }
        Selection::Duplicates(original) => {
            for row in tree.scan(&keys::duplicates(original)) {
                let (_, id) = row?;
                if let Some(stored) = tree.get(&keys::source(&id))? {
                    state.sources.load(id, stored.row);
                }
            }
        }
        Selection::DueTimers { by, limit } => {
            for row in tree.scan(&keys::timers()).take(limit) {
                let (key, timer) = row?;
                if key.time_at(0) > by {
                    break;
                }
                state.timers.load(TimerId { at: key.time_at(0), digest: key.number_at(1) }, timer);
            }
        }
        Selection::Queue(host) => {
            for row in tree.scan(&keys::queues().name(&host)) {
                let (_, job) = row?;
                state.queue.load(QueuePlace::of(&host, &job), job);
            }
        }
    }
    for (id, fingerprint) in fingerprints {
        state.fingerprints.load(id, fingerprint);
    }
    Ok(())
}
