//! Turning a state's changes into one batch of keys: the rows, their indexes, the counts and the sequence.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::job::Sent;
use kibar_core::sources::fingerprint::Fingerprint;
use kibar_core::sources::source::Source;
use kibar_core::state::{State, Table};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_bytes::Bytes;

use super::chunks::{ChunkEdit, chunk_number};
use super::key::Key;
use super::rows::{Block, DeletionRange, Meta, Slot, StoredChange, WithSeq};
use super::sequence::SequenceEdit;
use super::tree::Tree;
use super::view::{Batch, View};
use super::{hosts, keys};
use crate::error::{Error, Result};

struct Commit<'a> {
    batch: Batch<'a>,
    sequence: SequenceEdit,
    meta: Meta,
}

/// What a commit has made of the store.
pub struct Written {
    pub meta: Meta,
    /// The changes that it has added to the sequence.
    pub appended: Block,
}

pub fn commit(tree: &Arc<dyn Tree>, meta: &Meta, state: &State) -> Result<Written> {
    let mut commit =
        Commit { batch: Batch::new(tree), sequence: SequenceEdit::new(meta.summary.seq), meta: meta.clone() };
    commit.icons(state)?;
    commit.sources(state)?;
    commit.subscriptions(state)?;
    commit.entries(state)?;
    commit.deletions(state)?;
    commit.stories(state)?;
    commit.hosts(state)?;
    commit.queue(state)?;
    commit.other_rows(state)?;

    let Commit { mut batch, sequence, meta: mut new_meta } = commit;
    new_meta.summary.seq = sequence.last_seq;
    let appended = sequence.write(&mut batch)?;
    new_meta.synced_commits += u64::from(state.effects.must_sync);
    if new_meta != *meta {
        batch.put(keys::meta(), &new_meta)?;
    }
    batch.apply()?;
    Ok(Written { meta: new_meta, appended })
}

/// Most of the keys that [`commit`] reads, for a back end that does better to fetch them together.
pub fn keys_to_be_read(state: &State) -> Vec<Vec<u8>> {
    let chunk_of = |id: &EntryId| keys::chunks(id.source_id()).number(chunk_number(*id));
    let mut read = Vec::new();
    read.extend(state.icons.changes().map(|change| keys::icon(change.key).bytes));
    read.extend(state.sources.changes().map(|change| keys::source(change.key).bytes));
    read.extend(state.subscriptions.changes().map(|change| keys::subscription(change.key).bytes));
    read.extend(state.entries.changes().map(|change| chunk_of(change.key).bytes));
    read.extend(state.fingerprints.changes().map(|change| chunk_of(change.key).bytes));
    read.extend(state.stories.changes().map(|change| keys::story(change.key).bytes));
    read.extend(state.hosts.changes().map(|change| keys::host(change.key).bytes));
    read.extend(state.queue.changes().map(|change| keys::queued(change.key).bytes));
    read
}

/// Follows one row that is made, changed or deleted in a count of such rows.
fn recount(count: &mut u64, existed: bool, exists: bool) {
    *count = (*count + u64::from(exists)).saturating_sub(u64::from(existed));
}

impl Commit<'_> {
    /// Writes or deletes a row that exports carry, and returns whether it was there before. It keeps its place in
    /// the sequence unless it is new or `is_changed_for_readers`.
    fn exported_row<V: Serialize>(
        &mut self,
        key: Key<WithSeq<V>>,
        row: Option<&V>,
        change: StoredChange,
        is_changed_for_readers: bool,
    ) -> Result<bool> {
        let old_seq = self.batch.tree.get(&Key::<WithSeq<IgnoredAny>>::raw(key.bytes.clone()))?.map(|old| old.seq);
        let kept_seq = old_seq.filter(|_| row.is_some() && !is_changed_for_readers);
        if let Some(seq) = old_seq.filter(|_| kept_seq.is_none()) {
            self.sequence.retract(seq);
        }
        match row {
            Some(row) => {
                let seq = kept_seq.unwrap_or_else(|| self.sequence.append(change));
                self.batch.put_borrowed(key, &WithSeq { seq, row })?;
            }
            None => self.batch.delete(key),
        }
        Ok(old_seq.is_some())
    }

    fn icons(&mut self, state: &State) -> Result<()> {
        for change in state.icons.changes() {
            let existed =
                self.exported_row(keys::icon(change.key), change.after, StoredChange::Icon(*change.key), true)?;
            recount(&mut self.meta.summary.counts.icons, existed, change.after.is_some());
        }
        Ok(())
    }

    fn sources(&mut self, state: &State) -> Result<()> {
        for change in state.sources.changes() {
            let id = *change.key;
            let is_changed = change.before.map(Source::record) != change.after.map(Source::record);
            let existed = self.exported_row(keys::source(&id), change.after, StoredChange::Source(id), is_changed)?;
            if existed && change.before.is_none() {
                return Err(Error::Failed(format!("source {id} was changed without having been read")));
            }
            if is_changed {
                self.index_source(id, change.before, change.after)?;
            }
        }
        Ok(())
    }

    fn subscriptions(&mut self, state: &State) -> Result<()> {
        for change in state.subscriptions.changes() {
            let id = *change.key;
            self.exported_row(keys::subscription(&id), change.after, StoredChange::Subscription(id), true)?;
        }
        self.rows(&state.subscribers, keys::subscriber)
    }

    fn index_source(&mut self, id: SourceId, before: Option<&Source>, after: Option<&Source>) -> Result<()> {
        let counts = &mut self.meta.summary.counts;
        if let Some(before) = before {
            counts.count_source(before, false);
            if before.is_in_trouble() {
                self.batch.delete(keys::troubled_source(id));
            }
            if let Some(original) = before.same_as() {
                self.batch.delete(keys::duplicates(original).number(id.number));
            }
        }
        if let Some(after) = after {
            counts.count_source(after, true);
            if after.is_in_trouble() {
                self.batch.put(keys::troubled_source(id), &id)?;
            }
            if let Some(original) = after.same_as() {
                self.batch.put(keys::duplicates(original).number(id.number), &id)?;
            }
        }
        Ok(())
    }

    /// An entry lies in the sequence, and the slot with its fingerprint says where.
    fn entries(&mut self, state: &State) -> Result<()> {
        #[derive(Default)]
        struct Update {
            seq: Option<u64>,
            /// `Some(None)` deletes the entry.
            fingerprint: Option<Option<Fingerprint>>,
        }
        let mut updates = BTreeMap::<EntryId, Update>::new();
        for entry in state.entries.changes().filter_map(|change| change.after) {
            let seq = self.sequence.append(StoredChange::Entry(Box::new(entry.clone())));
            updates.entry(entry.id).or_default().seq = Some(seq);
        }
        for change in state.fingerprints.changes() {
            updates.entry(*change.key).or_default().fingerprint = Some(change.after.copied());
        }

        let mut edits = BTreeMap::<SourceId, ChunkEdit>::new();
        for (id, update) in updates {
            let edit = edits.entry(id.source_id()).or_insert_with(|| ChunkEdit::new(id.source_id()));
            let old = edit.take(self.batch.tree, id)?;
            let fingerprint = update.fingerprint.unwrap_or(old.map(|old| old.fingerprint));
            if let Some(old) = old.filter(|_| update.seq.is_some() || fingerprint.is_none()) {
                self.sequence.retract(old.seq);
            }
            match (fingerprint, update.seq.or(old.map(|old| old.seq))) {
                (Some(fingerprint), Some(seq)) => {
                    edit.insert(self.batch.tree, Slot { number: id.number, seq, fingerprint })?
                }
                (None, _) if update.seq.is_none() => {}
                _ => return Err(Error::Failed(format!("entry {id} and its fingerprint were not made together"))),
            }
            recount(&mut self.meta.summary.counts.entries, old.is_some(), fingerprint.is_some());
        }
        edits.into_values().try_for_each(|edit| edit.write(&mut self.batch))
    }

    fn deletions(&mut self, state: &State) -> Result<()> {
        if let Some(by) = state.history.forget_deletions_by
            && let Some(last) = self.sequence.forget_deletions(&mut self.batch, by)?
        {
            self.meta.summary.horizon = self.meta.summary.horizon.max(last);
        }
        state.history.superseded_deletions.iter().for_each(|seq| self.sequence.retract(*seq));
        // An icon's id comes from its content, so one commit can delete it and bring it back.
        let icons = state.icons.changes().filter(|change| change.after.is_some());
        let kept_icons: HashSet<String> = icons.map(|change| change.key.to_string()).collect();
        let first = self.sequence.last_seq + 1;
        let mut latest = None;
        for (delete, at) in state.history.deletions.iter().filter(|(delete, _)| !kept_icons.contains(&delete.id)) {
            self.sequence.append(StoredChange::Delete(delete.clone()));
            latest = latest.max(Some(*at));
        }
        let Some(at) = latest else { return Ok(()) };
        self.batch.put(keys::deletions().time(at).number(first), &DeletionRange { first, last: self.sequence.last_seq })
    }

    fn stories(&mut self, state: &State) -> Result<()> {
        for change in state.stories.changes() {
            let id = *change.key;
            let is_changed = change.before.map(|story| story.record()) != change.after.map(|story| story.record());
            let existed = self.exported_row(keys::story(&id), change.after, StoredChange::Story(id), is_changed)?;
            recount(&mut self.meta.summary.counts.stories, existed, change.after.is_some());
        }
        Ok(())
    }

    fn hosts(&mut self, state: &State) -> Result<()> {
        let mut requests = BTreeMap::<&str, Vec<&Sent>>::new();
        for (host, sent) in &state.history.requests {
            requests.entry(host).or_default().push(sent);
        }
        for change in state.hosts.changes() {
            let name = change.key.as_str();
            match change.after {
                Some(host) => hosts::write(&mut self.batch, name, host, &requests.remove(name).unwrap_or_default())?,
                None => hosts::delete(&mut self.batch, name)?,
            }
        }
        let hidden = &state.history.hidden_urls;
        for host in BTreeSet::from_iter(hidden.iter().map(|(host, _)| host)) {
            hosts::hide_urls(&mut self.batch, host, &Vec::from_iter(hidden.iter().map(|(_, url)| url)))?;
        }
        self.rows(&state.robots, keys::robots)?;
        for change in state.robots_files.changes() {
            match change.after {
                Some(file) => self.batch.put_borrowed(keys::robots_file(change.key), &Bytes::new(file))?,
                None => self.batch.delete(keys::robots_file(change.key)),
            }
        }
        Ok(())
    }

    fn queue(&mut self, state: &State) -> Result<()> {
        for change in state.queue.changes() {
            let key = keys::queued(change.key);
            recount(&mut self.meta.summary.counts.waiting, self.batch.tree.contains(&key)?, change.after.is_some());
            self.batch.put_or_delete(key, change.after)?;
        }
        Ok(())
    }

    fn other_rows(&mut self, state: &State) -> Result<()> {
        for change in state.publishers.changes() {
            self.batch.put_or_delete(keys::publishers(), change.after.map(Arc::as_ref))?;
            self.meta.publisher_changes += 1;
        }
        for change in state.children.changes().filter(|change| change.before.is_none() || change.after.is_none()) {
            let (index, child) = change.key;
            self.batch
                .put_or_delete(keys::indexes_with_child(*child).number(index.number), change.after.map(|_| index))?;
        }
        self.rows(&state.webhook, |()| keys::webhook())?;
        self.rows(&state.minutes, |()| keys::minutes())?;
        self.rows(&state.run, |()| keys::run())?;
        self.rows(&state.numbering, |()| keys::numbering())?;
        self.rows(&state.addresses, keys::address)?;
        self.rows(&state.children, keys::child)?;
        self.rows(&state.remembered, keys::remembered)?;
        self.rows(&state.hub_subscriptions, keys::hub_subscription)?;
        self.rows(&state.pages, keys::page)?;
        self.rows(&state.previews, keys::preview)?;
        self.rows(&state.site_icons, |origin| keys::site_icon(origin))?;
        self.rows(&state.icon_holders, keys::icon_holders)?;
        self.rows(&state.timers, keys::timer)?;
        self.rows(&state.story_of, keys::story_of)?;
        self.rows(&state.bookmarks, |()| keys::bookmarks())?;
        self.rows(&state.model_budget, |()| keys::model_budget())
    }

    fn rows<K: Ord + Clone, V: Serialize>(&mut self, table: &Table<K, V>, key_of: impl Fn(&K) -> Key<V>) -> Result<()> {
        table.changes().try_for_each(|change| self.batch.put_or_delete(key_of(change.key), change.after))
    }
}
