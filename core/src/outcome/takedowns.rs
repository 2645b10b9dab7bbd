//! What a withdrawal or a purge does to entries, wherever they are listed.

use super::context::Context;
use super::entries;
use super::stories::{self, Changed};
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::identity::Keys;
use crate::model::ids::{EntryId, SourceId};
use crate::model::records::{DeleteReason, RecordType};
use crate::parse::ParsedItem;
use crate::politeness::publisher::Publishers;
use crate::politeness::withdrawal::{Occurrence, Withdrawal, Withdrawals};
use crate::state::rows::StoredDeletion;
use crate::state::{Loaded, Tables, WritesEntries, WritesPublishers, all};

fn change_withdrawals<T>(state: &mut impl WritesPublishers, change: impl FnOnce(&mut Withdrawals) -> T) -> T {
    let mut publishers = Publishers::clone(&state.publishers);
    let value = change(&mut publishers.withdrawals);
    if publishers != *state.publishers {
        state.set_publishers(publishers);
    }
    value
}

/// From now on the article is not stored. The entries that are stored already must be looked for.
pub fn record(state: &mut impl WritesPublishers, withdrawal: &Withdrawal) {
    change_withdrawals(state, |withdrawals| withdrawals.add(withdrawal));
}

/// Returns whether the article had been withdrawn.
pub fn lift(state: &mut impl WritesPublishers, like: &Withdrawal) -> bool {
    change_withdrawals(state, |withdrawals| withdrawals.lift(like))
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

fn stored_occurrence(state: &Tables, id: &EntryId) -> Loaded<Option<Occurrence>> {
    let known = state.fingerprints.get(id);
    Ok(state.entries.get(id)?.zip(known?).map(|(entry, known)| occurrence(entry, known.keys)))
}

fn extend_to_copies<'a>(state: &mut impl WritesPublishers, occurrences: impl Iterator<Item = &'a Occurrence>) {
    change_withdrawals(state, |withdrawals| occurrences.for_each(|it| withdrawals.extend_to_copies_of(it)));
}

/// Deletes those of the entries that are banned, and returns them.
pub fn withdraw_stored(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    ids: &[EntryId],
) -> Loaded<Vec<EntryId>> {
    let stored = all(ids.iter().map(|id| stored_occurrence(state, id)))?.into_iter().flatten();
    let banned: Vec<Occurrence> = stored.filter(|occurrence| state.publishers.bans(occurrence)).collect();
    extend_to_copies(state, banned.iter());
    let ids: Vec<EntryId> = banned.iter().map(|occurrence| occurrence.entry).collect();
    entries::delete(state, context, &ids, DeleteReason::Withdrawn)?;
    Ok(ids)
}

/// Tells readers that entries which had merely expired are now withdrawn. Each is given with its deletion's `seq`.
pub fn withdraw_expired(state: &mut impl WritesPublishers, context: &Context, expired: &[(u64, Occurrence)]) {
    extend_to_copies(state, expired.iter().map(|(_, occurrence)| occurrence));
    for (seq, occurrence) in expired {
        let deletion = StoredDeletion::new(occurrence.entry, RecordType::Entry, DeleteReason::Withdrawn);
        state.effects().record_deletion(deletion, context.now);
        state.effects().history.superseded_deletions.push(*seq);
    }
}

/// After entries have changed: withdraws those that turn out to be banned, and updates the stories of the others.
pub(super) fn follow_changes(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    changed: &[Changed],
) -> Loaded<()> {
    if !changed.is_empty() && state.publishers.has_bans() {
        withdraw_stored(state, context, &Vec::from_iter(changed.iter().map(|entry| entry.id)))?;
    }
    stories::follow_changes(state, context, changed)
}
