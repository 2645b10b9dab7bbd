//! The end of an entry's life: it is no longer listed, and then it is deleted.

use std::collections::BTreeSet;

use super::context::Context;
use super::deletion::keep_deletion;
use super::stories;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, SourceId};
use crate::model::records::{DeleteReason, RecordType};
use crate::sources::fingerprint::Fingerprint;
use crate::state::effects::Followup;
use crate::state::rows::{Page, StoredDeletion};
use crate::state::{Selection, State};
use crate::time::Time;
use crate::urls;

/// More deletions than this are spread over several commits, so that memory and the wait for others stay bounded.
pub(super) const DELETIONS_PER_COMMIT: usize = 1000;

pub(super) fn unlist(state: &mut State, context: &Context, ids: impl IntoIterator<Item = EntryId>) {
    let mut earliest: Option<Time> = None;
    for id in ids {
        let Some(mut known) = state.fingerprints.get(&id).copied() else { continue };
        known.unlist(context.wall, context.config.storage.keep.0);
        earliest = earliest.into_iter().chain(known.kept_from()).min();
        state.fingerprints.put(id, known);
    }
    state.effects.followups.extend(earliest.map(|kept_from| Followup::SweepAt(expiry_time(context, kept_from))));
}

/// Marks all that these documents of a source list as no longer listed.
pub(super) fn unlist_documents(state: &mut State, context: &Context, source: SourceId, documents: &BTreeSet<u64>) {
    if documents.is_empty() {
        return;
    }
    for &document in documents {
        state.select(Selection::ListedEntries { source, document });
    }
    let is_dropped = |known: &Fingerprint| known.listed_in.is_some_and(|document| documents.contains(&document));
    let dropped = state.fingerprints_of(source).into_iter().filter(|(_, known)| is_dropped(known));
    let ids: Vec<EntryId> = dropped.map(|(id, _)| *id).collect();
    unlist(state, context, ids);
}

/// Returns the monotonic time at which an unlisted entry expires. One that is overdue gets a time long past.
pub(super) fn expiry_time(context: &Context, kept_from: Time) -> Time {
    match (kept_from + context.config.storage.keep.0).if_after(context.wall) {
        Some(at) => context.now + at.since(context.wall),
        None => Time::default(),
    }
}

/// Deletes some of the entries whose time has come.
pub(super) fn expire(state: &mut State, context: &Context) {
    let keep = context.config.storage.keep.0;
    let kept_from_by = context.wall - keep;
    state.select(Selection::UnlistedEntries { kept_from_by, limit: DELETIONS_PER_COMMIT });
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
            state.fingerprints.put(id, known);
        }
    }
    delete(state, context, &expired, DeleteReason::Expired);
}

/// Deletes some of a source's entries, and returns whether none is left.
pub(super) fn delete_some(state: &mut State, context: &Context, source: SourceId, reason: DeleteReason) -> bool {
    if !state.select(Selection::NewestEntries { source, count: DELETIONS_PER_COMMIT + 1 }) {
        return false;
    }
    let ids: Vec<EntryId> = state.fingerprints_of(source).into_iter().map(|(id, _)| *id).collect();
    let kept = ids.len().saturating_sub(DELETIONS_PER_COMMIT);
    delete(state, context, &ids[kept..], reason);
    kept == 0
}

pub(super) fn delete(state: &mut State, context: &Context, ids: &[EntryId], reason: DeleteReason) {
    for &id in ids {
        let mut deletion = StoredDeletion::new(id, RecordType::Entry, reason);
        if reason == DeleteReason::Expired
            && let Some(entry) = state.entries.get(&id)
        {
            deletion.link.clone_from(&entry.fields.url);
            deletion.article = entry.article;
        }
        keep_deletion(state, context, deletion);
        if reason == DeleteReason::Withdrawn {
            forget_page_of(state, id);
        }
        state.entries.delete(id);
        state.fingerprints.delete(id);
    }
    stories::follow_deletions(state, context, ids, reason);
}

/// What was read from a withdrawn entry's page goes with it.
fn forget_page_of(state: &mut State, id: EntryId) {
    let Some(url) = state.entries.get(&id).and_then(StoredEntry::link) else { return };
    let key = urls::page_key(&url);
    match state.pages.get(&key) {
        Some(Page::Waiting { entries, .. }) if entries.iter().any(|(other, _)| *other != id) => {}
        Some(_) => state.pages.delete(key),
        None => {}
    }
}
