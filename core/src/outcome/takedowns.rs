//! What a withdrawal or a purge does to entries, wherever they are listed.

use std::collections::BTreeSet;

use url::Url;

use super::context::Context;
use super::stories::{self, Changed};
use super::{entries, sitemaps, sources};
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::identity::Keys;
use crate::model::ids::EntryId;
use crate::model::records::{DeleteReason, RecordType};
use crate::model::whereabouts::{Area, Lead};
use crate::parse::ParsedItem;
use crate::politeness::publisher::Publishers;
use crate::politeness::withdrawal::{NOT_STORED, Occurrence, Trust, Withdrawal, Withdrawals, leads_to};
use crate::sources::source::Source;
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
    with_keys(Occurrence::of(entry), keys)
}

/// Whether an item that has no entry is banned. A withdrawal learns once from each source how that lists the article.
pub(super) fn keeps_out(
    state: &mut impl WritesPublishers,
    source: &Source,
    item: &ParsedItem,
    article: Article,
) -> bool {
    let title = item.title().map(digest);
    let listed = Occurrence {
        entry: source.id.entry(NOT_STORED),
        link: item.link(),
        article,
        identity: [0; 2],
        title,
        date: item.date(),
    };
    let occurrence = with_keys(listed, item.keys);
    if state.publishers.withdrawals.has_new_lister(&occurrence) {
        let trust = Trust { is_listed_by_its_site: is_on_its_site(&source.url, &occurrence), ..Trust::default() };
        change_withdrawals(state, |withdrawals| withdrawals.extend_to_copies_of(&occurrence, trust));
    }
    state.publishers.bans(&occurrence)
}

fn with_keys(occurrence: Occurrence, keys: Keys) -> Occurrence {
    // A feed that lists two items with one title and date has shown that those make no copies.
    let has_a_twin = keys.title != 0 && keys.title_and_date == 0;
    Occurrence {
        identity: [keys.guid, keys.title_and_date],
        date: if has_a_twin { None } else { occurrence.date },
        ..occurrence
    }
}

fn stored_occurrence(state: &Tables, id: &EntryId) -> Loaded<Option<Occurrence>> {
    let known = state.fingerprints.get(id);
    Ok(state.entries.get(id)?.zip(known?).map(|(entry, known)| occurrence(entry, known.keys)))
}

fn is_on_its_site(url: &Url, occurrence: &Occurrence) -> bool {
    occurrence.link.as_ref().is_some_and(|link| urls::owners_domain(url) == urls::owners_domain(link))
}

/// The link that an entry's page names as the article's own, if that is on the same site.
fn canonical_at_home(state: &Tables, occurrence: &Occurrence) -> Loaded<Option<Url>> {
    let Some(link) = &occurrence.link else { return Ok(None) };
    let Some(ArticlePage::Read(facts)) = state.pages.get(&urls::page_key(link))? else { return Ok(None) };
    Ok(facts.canonical.as_ref().and_then(|url| url.parse().ok()).filter(|url| is_on_its_site(url, occurrence)))
}

/// Has the withdrawals that cover these entries cover their copies too, and notes where to look for those.
fn extend_to_copies(state: &mut impl WritesPublishers, occurrences: &[Occurrence]) -> Loaded<()> {
    let canonicals = all(occurrences.iter().map(|occurrence| canonical_at_home(state, occurrence)));
    let sources =
        all(occurrences.iter().map(|it| Ok(state.sources.get(&it.entry.source_id())?.map(|it| it.url.clone()))))?;
    let canonicals = canonicals?;
    change_withdrawals(state, |withdrawals| {
        for ((occurrence, source), canonical) in occurrences.iter().zip(sources).zip(canonicals) {
            let is_listed_by_its_site = source.is_some_and(|url| is_on_its_site(&url, occurrence));
            withdrawals.extend_to_copies_of(
                occurrence,
                Trust { is_listed_by_its_site, has_canonical_at_home: canonical.is_some() },
            );
            withdrawals.leads.extend(canonical.and_then(|url| Lead::to_article(url.as_str(), None)));
        }
    });
    Ok(())
}

/// Returns how many of the entries a withdrawal would cover, with their copies among them.
pub fn count_covered(state: &Tables, withdrawal: &Withdrawal, ids: &BTreeSet<EntryId>) -> Loaded<usize> {
    let stored = Vec::from_iter(all(ids.iter().map(|id| stored_occurrence(state, id)))?.into_iter().flatten());
    let mut withdrawals = Withdrawals::default();
    withdrawals.add(withdrawal);
    stored.iter().for_each(|occurrence| withdrawals.extend_to_copies_of(occurrence, Trust::default()));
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
    extend_to_copies(state, &banned)?;
    let ids: Vec<EntryId> = banned.iter().map(|occurrence| occurrence.entry).collect();
    entries::delete(state, context, &ids, DeleteReason::Withdrawn)?;
    Ok(ids)
}

/// Tells readers that entries which had merely expired are now withdrawn. Each is given with its deletion's `seq`.
pub fn withdraw_expired(
    state: &mut impl WritesPublishers,
    context: &Context,
    expired: &[(u64, Occurrence)],
) -> Loaded<()> {
    extend_to_copies(state, &Vec::from_iter(expired.iter().map(|(_, occurrence)| occurrence.clone())))?;
    for (seq, occurrence) in expired {
        let deletion = StoredDeletion::new(occurrence.entry, RecordType::Entry, DeleteReason::Withdrawn);
        state.effects().record_deletion(deletion, context.now);
        state.effects().history.superseded_deletions.push(*seq);
    }
    Ok(())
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
