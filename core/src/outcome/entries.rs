//! The end of an entry's life: it is no longer listed, and then it is deleted.

use std::collections::BTreeSet;

use super::context::Context;
use super::stories;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, SourceId};
use crate::model::records::{DeleteReason, RecordType};
use crate::model::tombstone::Tombstone;
use crate::sources::fingerprint::Fingerprint;
use crate::sources::source::Source;
use crate::state::effects::Followup;
use crate::state::rows::{ArticlePage, StoredDeletion};
use crate::state::{Loaded, Selection, WritesEntries, WritesPages, all};
use crate::time::Time;
use crate::urls;

/// More deletions than this are spread over several commits, so that memory and the wait for others stay bounded.
const DELETIONS_PER_COMMIT: usize = 1000;

pub(super) fn unlist(
    state: &mut impl WritesEntries,
    context: &Context,
    ids: impl IntoIterator<Item = EntryId>,
) -> Loaded<()> {
    let mut kept_from = Vec::new();
    for id in ids {
        let Some(mut known) = state.fingerprints.cloned(&id)? else { continue };
        known.unlist(context.wall, context.config.storage.keep.0);
        kept_from.extend(known.kept_from());
        state.fingerprints_mut().put(id, known);
    }
    if let Some(earliest) = kept_from.into_iter().min() {
        state.effects().follow(Followup::SweepAt(expiry_time(context, earliest)));
    }
    Ok(())
}

/// Marks all that these documents of a source list as no longer listed.
pub(super) fn unlist_documents(
    state: &mut impl WritesEntries,
    context: &Context,
    source: SourceId,
    documents: &BTreeSet<u64>,
) -> Loaded<()> {
    if documents.is_empty() {
        return Ok(());
    }
    all(documents.iter().map(|&document| state.select(Selection::ListedEntries { source, document })))?;
    let is_dropped = |known: &Fingerprint| known.listed_in.is_some_and(|document| documents.contains(&document));
    let dropped = state.fingerprints_of(source).into_iter().filter(|(_, known)| is_dropped(known));
    let ids: Vec<EntryId> = dropped.map(|(id, _)| *id).collect();
    unlist(state, context, ids)
}

/// Returns the monotonic time at which an unlisted entry expires. One that is overdue gets a time long past.
pub(super) fn expiry_time(context: &Context, kept_from: Time) -> Time {
    match (kept_from + context.config.storage.keep.0).if_after(context.wall) {
        Some(at) => context.now + at.since(context.wall),
        None => Time::default(),
    }
}

/// Deletes some of the entries whose time has come.
pub(super) fn expire(state: &mut impl WritesEntries, context: &Context) -> Loaded<()> {
    let keep = context.config.storage.keep.0;
    let kept_from_by = context.wall - keep;
    state.select(Selection::UnlistedEntries { kept_from_by, limit: DELETIONS_PER_COMMIT })?;
    let is_due = |known: &Fingerprint| known.kept_from().is_some_and(|from| from <= kept_from_by);
    let due = state.fingerprints.in_memory(..).into_iter().filter(|(_, known)| is_due(known));
    let due: Vec<(EntryId, Fingerprint)> = due.map(|(id, known)| (*id, *known)).collect();
    let mut expired = Vec::new();
    for (id, mut known) in due {
        // `keep` may have been shortened since the entry was unlisted, so its time is worked out again.
        if let Some(unlisted) = known.unlisted {
            known.unlist(unlisted.since, keep);
        }
        if is_due(&known) {
            expired.push(id);
        } else {
            state.fingerprints_mut().put(id, known);
        }
    }
    delete(state, context, &expired, DeleteReason::Expired)
}

/// Withdraws the entries that their own feed says are deleted (RFC 6721), and has the source remember them.
pub(super) fn apply_tombstones(
    state: &mut impl WritesEntries,
    context: &Context,
    source: &mut Source,
    tombstones: &[Tombstone],
) -> Loaded<()> {
    if tombstones.is_empty() {
        return Ok(());
    }
    let keys = tombstones.iter().map(|tombstone| tombstone.guid).collect();
    state.select(Selection::EntriesWithKeys { source: source.id, keys })?;
    let mut named = Vec::new();
    for (id, known) in state.fingerprints_of(source.id) {
        named.extend(tombstones.iter().find(|tombstone| tombstone.guid == known.keys.guid).map(|it| (*id, it)));
    }
    state.entries.prefetch(named.iter().map(|(id, _)| id))?;
    let mut deleted = Vec::new();
    for (id, tombstone) in named {
        if state.entries.get(&id)?.is_some_and(|entry| tombstone.covers(entry.fields.last_change())) {
            deleted.push(id);
        }
    }
    source.reading.tombstones.remember(tombstones);
    delete(state, context, &deleted, DeleteReason::Withdrawn)
}

/// Deletes some of a source's entries, and returns whether none is left.
pub(super) fn delete_some(
    state: &mut impl WritesEntries,
    context: &Context,
    source: SourceId,
    reason: DeleteReason,
) -> Loaded<bool> {
    state.select(Selection::NewestEntries { source, count: DELETIONS_PER_COMMIT + 1 })?;
    let ids: Vec<EntryId> = state.fingerprints_of(source).into_iter().map(|(id, _)| *id).collect();
    let kept = ids.len().saturating_sub(DELETIONS_PER_COMMIT);
    delete(state, context, &ids[kept..], reason)?;
    Ok(kept == 0)
}

pub(super) fn delete(
    state: &mut impl WritesEntries,
    context: &Context,
    ids: &[EntryId],
    reason: DeleteReason,
) -> Loaded<()> {
    all(ids.iter().map(|&id| {
        let mut deletion = StoredDeletion::new(id, RecordType::Entry, reason);
        if reason == DeleteReason::Expired
            && let Some(entry) = state.entries.get(&id)?
        {
            deletion.link.clone_from(&entry.fields.url);
            deletion.article = entry.article;
        }
        if reason == DeleteReason::Withdrawn {
            forget_page_of(state, id)?;
        }
        state.effects().record_deletion(deletion, context.now);
        state.entries_mut().delete(id);
        state.fingerprints_mut().delete(id);
        Ok(())
    }))?;
    stories::follow_deletions(state, context, ids, reason)
}

/// What was read from a withdrawn entry's page goes with it.
fn forget_page_of(state: &mut impl WritesPages, id: EntryId) -> Loaded<()> {
    let Some(url) = state.entries.get(&id)?.and_then(StoredEntry::link) else { return Ok(()) };
    let key = urls::page_key(&url);
    match state.pages.get(&key)? {
        Some(ArticlePage::Waiting { entries, article_for, .. })
            if entries.iter().map(|(entry, _)| entry).chain(article_for).any(|other| *other != id) => {}
        Some(_) => state.pages_mut().delete(key),
        None => {}
    }
    Ok(())
}
