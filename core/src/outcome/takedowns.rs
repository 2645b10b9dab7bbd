//! What a withdrawal or a purge does to entries, wherever they are listed.

use std::collections::BTreeSet;

use super::context::Context;
use super::stories::{self, Changed};
use super::{entries, sitemaps, sources};
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::identity::Keys;
use crate::model::ids::{EntryId, SourceId};
use crate::model::records::{DeleteReason, RecordType};
use crate::model::whereabouts::{Area, Lead};
use crate::parse::ParsedItem;
use crate::politeness::publisher::Publishers;
use crate::politeness::withdrawal::{Occurrence, Withdrawal, Withdrawals, leads_to};
use crate::state::rows::{ArticlePage, StoredDeletion};
use crate::state::{Loaded, Tables, WritesEntries, WritesPublishers, WritesSitemaps, WritesSources, all};
use crate::text::digest;
use crate::urls;

fn change_withdrawals<T>(state: &mut impl WritesPublishers, change: impl FnOnce(&mut Withdrawals) -> T) -> T {
    let mut publishers = Publishers::clone(&state.publishers);
    let value = change(&mut publishers.withdrawals);
    if publishers != *state.publishers {
        state.set_publishers(publishers);
    }
    value
}

/// From now on the article is not stored. An entry that is named goes at once, and is returned. The others must be
/// looked for by the leads that this leaves.
pub fn record(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    withdrawal: &Withdrawal,
) -> Loaded<Vec<EntryId>> {
    change_withdrawals(state, |withdrawals| {
        withdrawals.add(withdrawal);
        withdrawals.leads.extend(withdrawal.url.iter().flat_map(|url| leads_to(url, None)));
        withdrawals.leads.extend(withdrawal.entry.map(|entry| Lead::All(Area::of_source(entry.source_id()))));
    });
    state.effects().must_sync = true;
    withdraw_stored(state, context, withdrawal.entry.as_slice())
}

/// Notes that these leads have been followed to their end.
pub fn close_leads(state: &mut impl WritesPublishers, followed: &BTreeSet<Lead>) {
    change_withdrawals(state, |withdrawals| withdrawals.leads.retain(|lead| !followed.contains(lead)));
}

/// Returns whether the article had been withdrawn. The sources that have listed it are read whole at their next poll.
pub fn lift(state: &mut (impl WritesPublishers + WritesSources + WritesSitemaps), like: &Withdrawal) -> Loaded<bool> {
    let Some(listers) = change_withdrawals(state, |withdrawals| withdrawals.lift(like)) else { return Ok(false) };
    all(listers.into_iter().map(|id| {
        sources::change(state, id, |source| {
            source.reading.validators.clear();
            source.revision += 1;
        })?;
        sitemaps::clear_validators(state, id)
    }))?;
    Ok(true)
}

pub(super) fn occurrence(entry: &StoredEntry, keys: Keys) -> Occurrence {
    Occurrence { identity: identity(keys), ..Occurrence::of(entry) }
}

/// Whether an item that has no entry is banned.
pub(super) fn keeps_out(
    state: &mut impl WritesPublishers,
    source: SourceId,
    item: &ParsedItem,
    article: Article,
) -> bool {
    let post = item.title().map(digest).zip(item.date());
    let occurrence =
        Occurrence { entry: source.entry(0), link: item.link(), article, identity: identity(item.keys), post };
    if state.publishers.withdrawals.cover(&occurrence) {
        change_withdrawals(state, |withdrawals| withdrawals.note_lister(&occurrence));
    }
    state.publishers.bans(&occurrence)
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

/// The link that an entry's page names as the article's own.
fn canonical_link(state: &Tables, occurrence: &Occurrence) -> Loaded<Option<String>> {
    let Some(link) = &occurrence.link else { return Ok(None) };
    let Some(ArticlePage::Read(facts)) = state.pages.get(&urls::page_key(link))? else { return Ok(None) };
    Ok(facts.canonical.clone())
}

/// Only a site's own source says what title and date its article has. Otherwise a stranger's feed could list a
/// withdrawn link under the title of another article, and so take that one down.
fn as_far_as_vouched(state: &Tables, occurrence: &Occurrence) -> Loaded<Occurrence> {
    let source = state.sources.get(&occurrence.entry.source_id())?;
    let is_own = source
        .zip(occurrence.link.as_ref())
        .is_some_and(|(source, link)| urls::owners_domain(&source.url) == urls::owners_domain(link));
    Ok(Occurrence { post: occurrence.post.filter(|_| is_own), ..occurrence.clone() })
}

/// Returns how many of the entries a withdrawal would cover, with their copies among them.
pub fn count_covered(state: &Tables, withdrawal: &Withdrawal, ids: &BTreeSet<EntryId>) -> Loaded<usize> {
    let stored = Vec::from_iter(all(ids.iter().map(|id| stored_occurrence(state, id)))?.into_iter().flatten());
    let mut withdrawals = Withdrawals::default();
    withdrawals.add(withdrawal);
    stored.iter().for_each(|occurrence| withdrawals.extend_to_copies_of(occurrence));
    Ok(stored.iter().filter(|occurrence| withdrawals.cover(occurrence)).count())
}

/// Returns those of the entries that are banned.
pub fn banned(state: &Tables, ids: &[EntryId]) -> Loaded<Vec<Occurrence>> {
    let stored = all(ids.iter().map(|id| stored_occurrence(state, id)))?.into_iter().flatten();
    Ok(stored.filter(|occurrence| state.publishers.bans(occurrence)).collect())
}

/// Deletes those of the entries that are banned, and returns them.
pub fn withdraw_stored(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    ids: &[EntryId],
) -> Loaded<Vec<EntryId>> {
    let banned = banned(state, ids)?;
    let originals = all(banned.iter().map(|occurrence| canonical_link(state, occurrence)))?;
    let vouched = all(banned.iter().map(|occurrence| as_far_as_vouched(state, occurrence)))?;
    extend_to_copies(state, vouched.iter());
    let leads = originals.iter().flatten().filter_map(|link| Lead::to_article(link, None));
    change_withdrawals(state, |withdrawals| withdrawals.leads.extend(leads));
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
