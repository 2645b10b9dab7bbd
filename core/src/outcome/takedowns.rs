//! What a withdrawal or a purge does to entries, wherever they are listed.

use super::context::Context;
use super::deletion::record_deletion;
use super::entries;
use super::stories::{self, Changed};
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::identity::Keys;
use crate::model::ids::{EntryId, SourceId};
use crate::model::records::{DeleteReason, RecordType};
use crate::parse::ParsedItem;
use crate::politeness::publisher::Publishers;
use crate::politeness::withdrawal::{Occurrence, Withdrawal};
use crate::state::State;

fn change_requests<T>(state: &mut State, change: impl FnOnce(&mut Publishers) -> T) -> T {
    let before = state.publishers();
    let mut publishers = Publishers::clone(&before);
    let value = change(&mut publishers);
    if publishers != *before {
        state.publishers.put((), publishers.into());
    }
    value
}

/// From now on the article is not stored. The entries that are stored already must be looked for.
pub fn record(state: &mut State, withdrawal: &Withdrawal) {
    change_requests(state, |publishers| publishers.withdrawals.add(withdrawal));
}

/// Returns whether the article had been withdrawn.
pub fn lift(state: &mut State, like: &Withdrawal) -> bool {
    change_requests(state, |publishers| publishers.withdrawals.lift(like))
}

pub(super) fn occurrence(entry: &StoredEntry, keys: Keys) -> Occurrence {
    Occurrence { identity: identity(keys), ..Occurrence::of(entry) }
}

/// For an item that has no entry yet.
pub(super) fn occurrence_of_item(source: SourceId, item: &ParsedItem, article: Article) -> Occurrence {
    Occurrence { entry: source.entry(0), link: item.link(), article, identity: identity(item.keys) }
}

fn identity(keys: Keys) -> [u64; 2] {
    [keys.guid, keys.title_and_date]
}

fn stored_occurrence(state: &State, id: EntryId) -> Option<Occurrence> {
    let keys = state.fingerprints.get(&id).map(|known| known.keys);
    Some(occurrence(state.entries.get(&id)?, keys?))
}

fn extend_to_copies<'a>(state: &mut State, occurrences: impl Iterator<Item = &'a Occurrence>) {
    change_requests(state, |publishers| occurrences.for_each(|it| publishers.withdrawals.extend_to_copies_of(it)));
}

/// Deletes those of the entries that are banned, and returns them.
pub fn withdraw_stored(state: &mut State, context: &Context, ids: &[EntryId]) -> Vec<EntryId> {
    let publishers = state.publishers();
    let stored = ids.iter().filter_map(|id| stored_occurrence(state, *id));
    let banned: Vec<Occurrence> = stored.filter(|occurrence| publishers.bans(occurrence)).collect();
    extend_to_copies(state, banned.iter());
    let ids: Vec<EntryId> = banned.iter().map(|occurrence| occurrence.entry).collect();
    entries::delete(state, context, &ids, DeleteReason::Withdrawn);
    ids
}

/// Tells readers that entries which had merely expired are now withdrawn. Each is given with its deletion's `seq`.
pub fn withdraw_expired(state: &mut State, context: &Context, expired: &[(u64, Occurrence)]) {
    extend_to_copies(state, expired.iter().map(|(_, occurrence)| occurrence));
    for (seq, occurrence) in expired {
        record_deletion(state, context, occurrence.entry, RecordType::Entry, DeleteReason::Withdrawn);
        state.history.superseded_deletions.push(*seq);
    }
}

/// After entries have changed: withdraws those that turn out to be banned, and updates the stories of the others.
pub(super) fn follow_changes(state: &mut State, context: &Context, changed: &[Changed]) {
    if !changed.is_empty() && state.publishers().has_bans() {
        withdraw_stored(state, context, &Vec::from_iter(changed.iter().map(|entry| entry.id)));
    }
    stories::follow_changes(state, context, changed);
}
