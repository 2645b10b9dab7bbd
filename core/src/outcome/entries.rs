//! The end of an entry's life: it is no longer listed, and then it is deleted.

use std::collections::BTreeSet;

use super::context::Context;
use super::deletion::record_deletion;
use super::{pages, stories};
use crate::model::ids::{EntryId, SourceId};
use crate::model::records::{DeleteReason, RecordType};
use crate::sources::identity::Fingerprint;
use crate::state::effects::Followup;
use crate::state::{Selection, State};
use crate::time::Time;

/// More deletions than this are spread over several commits, so that memory and the wait for others stay bounded.
pub(super) const DELETIONS_PER_COMMIT: usize = 1000;

pub(super) fn unlist(state: &mut State, context: &Context, ids: impl IntoIterator<Item = EntryId>) {
    let mut oldest: Option<Time> = None;
    for id in ids {
        let Some(known) = state.fingerprints.get(&id).copied() else { continue };
        oldest = Some(oldest.map_or(known.first_seen, |oldest| oldest.min(known.first_seen)));
        state.fingerprints.put(id, Fingerprint { listed_in: None, ..known });
    }
    state.effects.followups.extend(oldest.map(|first_seen| Followup::SweepAt(expiry_time(context, first_seen))));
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
pub(super) fn expiry_time(context: &Context, first_seen: Time) -> Time {
    match (first_seen + context.config.storage.keep.0).if_after(context.wall) {
        Some(at) => context.now + at.since(context.wall),
        None => Time::default(),
    }
}

/// The **expiry** rule: deletes some of the entries that are older than `storage.keep` and no longer listed.
pub(super) fn expire(state: &mut State, context: &Context) {
    let first_seen_by = context.wall - context.config.storage.keep.0;
    state.select(Selection::UnlistedEntries { first_seen_by, limit: DELETIONS_PER_COMMIT });
    let is_expired = |known: &Fingerprint| known.listed_in.is_none() && known.first_seen <= first_seen_by;
    let expired = state.fingerprints.in_memory(..).into_iter().filter(|(_, known)| is_expired(known));
    let ids: Vec<EntryId> = expired.map(|(id, _)| *id).collect();
    for id in ids {
        delete(state, context, id, DeleteReason::Expired);
    }
}

/// Deletes some of a source's entries, and returns whether none is left.
pub(super) fn delete_some(state: &mut State, context: &Context, source: SourceId, reason: DeleteReason) -> bool {
    if !state.select(Selection::NewestEntries { source, count: DELETIONS_PER_COMMIT + 1 }) {
        return false;
    }
    let ids: Vec<EntryId> = state.fingerprints_of(source).into_iter().map(|(id, _)| *id).collect();
    let kept = ids.len().saturating_sub(DELETIONS_PER_COMMIT);
    for &id in &ids[kept..] {
        delete(state, context, id, reason);
    }
    kept == 0
}

fn delete(state: &mut State, context: &Context, id: EntryId, reason: DeleteReason) {
    record_deletion(state, context, id, RecordType::Entry, reason);
    stories::leave_story(state, context, id, reason);
    if reason == DeleteReason::Withdrawn {
        pages::forget_page_of(state, id);
    }
    state.entries.delete(id);
    state.fingerprints.delete(id);
}
