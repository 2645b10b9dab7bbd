//! Turning a state's changes into one batch of keys: the rows, their indexes, the counts and the sequence.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::whereabouts::Whereabouts;
use kibar_core::politeness::host::HostState;
use kibar_core::sources::fingerprint::Fingerprint;
use kibar_core::sources::source::Source;
use kibar_core::state::{RowChange, State, Table};
use kibar_core::time::Time;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::chunks::{ChunkEdit, chunk_number};
use super::key::Key;
use super::rows::{Block, DeletionRange, Meta, Slot, StoredChange, WithSeq};
use super::sequence::SequenceEdit;
use super::tables::{PlainTables, visit_plain};
use super::tree::Tree;
use super::view::{Batch, View};
use super::{journal, keys};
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

pub fn commit(tree: &Arc<dyn Tree>, meta: &Meta, state: &mut State) -> Result<Written> {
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
    commit.journals(state)?;
    commit.children(state)?;
    visit_plain(&mut state.tables, &mut commit)?;
    if state.has_changed_publishers() {
        commit.batch.put(keys::publishers(), &state.publishers)?;
        commit.meta.publisher_changes += 1;
    }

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
    read.extend(state.sources.changes().filter(is_rewritten).map(|change| keys::source(change.key).bytes));
    read.extend(state.subscriptions.changes().map(|change| keys::subscription(change.key).bytes));
    read.extend(state.entries.changes().map(|change| chunk_of(change.key).bytes));
    read.extend(state.fingerprints.changes().map(|change| chunk_of(change.key).bytes));
    read.extend(state.stories.changes().map(|change| keys::story(change.key).bytes));
    for (host, sent) in &state.effects.history.requests {
        read.push(keys::run_of(host, &sent.url).bytes);
        // Any request may end a run, which then becomes a line of the open page.
        read.push(keys::open_page(host).bytes);
    }
    read.extend(state.queue.changes().map(|change| keys::queued(change.key).bytes));
    read
}

/// Whether more of a source has changed than its schedule.
fn is_rewritten(change: &RowChange<SourceId, Source>) -> bool {
    change.before.zip(change.after).is_none_or(|(before, after)| !before.is_same_besides_schedule(after))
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
        let kept_seq = if row.is_some() && !is_changed_for_readers { old_seq } else { None };
        if let (Some(seq), None) = (old_seq, kept_seq) {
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
            let schedule = change.after.map(|source| &source.schedule);
            if schedule != change.before.map(|source| &source.schedule) {
                self.batch.put_or_delete(keys::schedule(&id), schedule)?;
            }
            if !is_rewritten(&change) {
                continue;
            }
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
        Ok(())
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
            whereabouts: Option<Whereabouts>,
            /// `Some(None)` deletes the entry.
            fingerprint: Option<Option<Fingerprint>>,
        }
        let mut updates = BTreeMap::<EntryId, Update>::new();
        for entry in state.entries.changes().filter_map(|change| change.after) {
            let seq = self.sequence.append(StoredChange::Entry(Box::new(entry.clone())));
            let whereabouts = Some(Whereabouts::of(entry.fields.url.as_deref(), entry.article));
            updates.insert(entry.id, Update { seq: Some(seq), whereabouts, fingerprint: None });
        }
        for change in state.fingerprints.changes() {
            updates.entry(*change.key).or_default().fingerprint = Some(change.after.copied());
        }

        let mut edits = BTreeMap::<SourceId, ChunkEdit>::new();
        for (id, update) in updates {
            let edit = edits.entry(id.source_id()).or_insert_with(|| ChunkEdit::new(id.source_id()));
            let old = edit.take(self.batch.tree, id)?;
            let fingerprint = update.fingerprint.unwrap_or(old.map(|old| old.fingerprint));
            if let Some(old) = old
                && (update.seq.is_some() || fingerprint.is_none())
            {
                self.sequence.retract(old.seq);
            }
            match (fingerprint, update.seq.or(old.map(|old| old.seq))) {
                (Some(fingerprint), Some(seq)) => {
                    let whereabouts = update.whereabouts.or(old.map(|old| old.whereabouts)).unwrap_or_default();
                    edit.insert(self.batch.tree, Slot { number: id.number, seq, fingerprint, whereabouts })?
                }
                (None, _) if update.seq.is_none() => {}
                _ => return Err(Error::Failed(format!("entry {id} and its fingerprint were not made together"))),
            }
            recount(&mut self.meta.summary.counts.entries, old.is_some(), fingerprint.is_some());
        }
        edits.into_values().try_for_each(|edit| edit.write(&mut self.batch))
    }

    fn deletions(&mut self, state: &State) -> Result<()> {
        if let Some(by) = state.effects.history.forget_deletions_by
            && let Some(last) = self.sequence.forget_deletions(&mut self.batch, by)?
        {
            self.meta.summary.horizon = self.meta.summary.horizon.max(last);
        }
        state.effects.history.superseded_deletions.iter().for_each(|seq| self.sequence.retract(*seq));
        // An icon's id comes from its content, so one commit can delete it and bring it back.
        let icons = state.icons.changes().filter(|change| change.after.is_some());
        let kept_icons: HashSet<String> = icons.map(|change| change.key.to_string()).collect();
        let first = self.sequence.last_seq + 1;
        let mut latest = None;
        for (delete, at) in
            state.effects.history.deletions.iter().filter(|(delete, _)| !kept_icons.contains(&delete.id))
        {
            self.sequence.append(StoredChange::Delete(delete.clone()));
            latest = latest.max(Some(*at));
        }
        let Some(at) = latest else { return Ok(()) };
        let areas = Some(state.effects.history.deletions.iter().flat_map(|(delete, _)| delete.areas()).collect());
        self.batch.put(
            keys::deletions().time(at).number(first),
            &DeletionRange { first, last: self.sequence.last_seq, areas },
        )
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

    /// Keeps the index of troubled hosts, and deletes what belongs to a host with it.
    fn hosts(&mut self, state: &State) -> Result<()> {
        for change in state.hosts.changes() {
            let name = change.key.as_str();
            let troubled_until = |host: Option<&HostState>| host?.troubled_until().if_after(Time::default());
            if troubled_until(change.after) != troubled_until(change.before) {
                self.batch.put_or_delete(keys::troubled_host(name), troubled_until(change.after).as_ref())?;
            }
            if change.after.is_none() {
                journal::delete(&mut self.batch, name)?;
                self.batch.delete_all(&keys::robots_of(name))?;
                self.batch.delete_all(&keys::robots_files_of(name))?;
            }
        }
        Ok(())
    }

    fn journals(&mut self, state: &State) -> Result<()> {
        let history = &state.effects.history;
        let mut hidden = by_host(&history.hidden_urls);
        for (host, requests) in by_host(&history.requests) {
            journal::update(&mut self.batch, host, &requests, &hidden.remove(host).unwrap_or_default())?;
        }
        for (host, urls) in hidden {
            journal::update(&mut self.batch, host, &[], &urls)?;
        }
        history.forget_runs_by.iter().try_for_each(|(host, by)| journal::forget_runs(&mut self.batch, host, *by))
    }

    /// Keeps the count of the jobs that wait.
    fn queue(&mut self, state: &State) -> Result<()> {
        for change in state.queue.changes() {
            let existed = self.batch.tree.contains(&keys::queued(change.key))?;
            recount(&mut self.meta.summary.counts.waiting, existed, change.after.is_some());
        }
        Ok(())
    }

    /// Keeps the index that finds a child by its URL.
    fn children(&mut self, state: &State) -> Result<()> {
        for change in state.children.changes().filter(|change| change.before.is_none() || change.after.is_none()) {
            let (index, child) = change.key;
            let key = keys::indexes_with_child(*child).number(index.number);
            self.batch.put_or_delete(key, change.after.and(Some(index)))?;
        }
        Ok(())
    }
}

impl PlainTables for Commit<'_> {
    fn visit<K: Ord + Clone, V: Serialize>(
        &mut self,
        table: &mut Table<K, V>,
        key_of: impl Fn(&K) -> Key<V>,
    ) -> Result<()> {
        table.changes().try_for_each(|change| self.batch.put_or_delete(key_of(change.key), change.after))
    }
}

fn by_host<T>(items: &[(String, T)]) -> BTreeMap<&str, Vec<&T>> {
    let mut by_host = BTreeMap::<&str, Vec<&T>>::new();
    for (host, item) in items {
        by_host.entry(host).or_default().push(item);
    }
    by_host
}
