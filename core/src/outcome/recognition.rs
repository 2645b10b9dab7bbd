//! Finding the stored entry that each item of a document is.

use foldhash::{HashMap, HashSet};

use crate::model::identity::{self, Keys, Resemblance};
use crate::model::ids::{EntryId, SourceId};
use crate::parse::{ParsedItem, READER_VERSION};
use crate::sources::fingerprint::Fingerprint;
use crate::state::{Loaded, Tables};

/// More entries than this are not compared by their summaries in one poll.
const COMPARED_BY_SUMMARY: usize = 1000;

/// Returns each item's entry, if it has one. The fingerprints that can match must have been selected.
pub(super) fn by_keys(state: &Tables, source: SourceId, items: &[ParsedItem]) -> Vec<Option<EntryId>> {
    let known = state.fingerprints_of(source);
    let item_keys: Vec<Keys> = items.iter().map(|item| item.keys).collect();
    let known_keys: Vec<Keys> = known.iter().map(|(_, known)| known.keys).collect();
    let matches = identity::recognise(&item_keys, &known_keys);
    matches.into_iter().map(|index| Some(*known[index?].0)).collect()
}

/// The weakest key of the **identity** rule, which finds an article whose headline and link have both changed.
/// `items` must be all that the source lists.
pub(super) fn by_summary(
    state: &Tables,
    source: SourceId,
    items: &[ParsedItem],
    matches: &mut [Option<EntryId>],
    store_content: bool,
) -> Loaded<()> {
    let mut candidates = candidates(state, source, items, matches)?;
    if candidates.is_empty() {
        return Ok(());
    }
    let resemblances: HashSet<Resemblance> = candidates.keys().map(|(resemblance, _)| *resemblance).collect();
    let shared = identity::repeated(items.iter().map(|item| (item.keys.resemblance(), item.text_digest)));
    let unmatched = items.iter().zip(matches).filter(|(_, entry)| entry.is_none());
    for (item, entry) in unmatched.take(COMPARED_BY_SUMMARY) {
        let Some(resemblance) = item.keys.resemblance().filter(|it| resemblances.contains(it)) else { continue };
        let summary = item.fields(store_content).summary.clone();
        let says_too_little = summary.is_none() && item.keys.date.is_some();
        if !says_too_little && !shared.contains(&(Some(resemblance), item.text_digest)) {
            *entry = candidates.remove(&(resemblance, summary));
        }
    }
    Ok(())
}

/// Finds the listed entries without a guid whose date or link an older release read differently, by title and summary.
pub(super) fn by_older_reading(
    state: &Tables,
    source: SourceId,
    items: &[ParsedItem],
    matches: &mut [Option<EntryId>],
    store_content: bool,
) -> Loaded<()> {
    let is_older = |known: &Fingerprint| known.reader_version < READER_VERSION && known.listed_in.is_some();
    let known = state.fingerprints_of(source).into_iter().filter(|(_, known)| is_older(known) && known.keys.guid == 0);
    let mut by_title: HashMap<u64, EntryId> = known.map(|(id, known)| (known.keys.title, *id)).collect();
    if by_title.is_empty() {
        return Ok(());
    }
    let taken: HashSet<EntryId> = matches.iter().flatten().copied().collect();
    let recurring = identity::repeated(items.iter().map(|item| item.keys.title));
    by_title.retain(|title, id| *title != 0 && !recurring.contains(title) && !taken.contains(id));
    let unmatched = items.iter().zip(matches).filter(|(_, entry)| entry.is_none());
    let candidates = unmatched.filter_map(|(item, entry)| Some((item, entry, *by_title.get(&item.keys.title)?)));
    let candidates = Vec::from_iter(candidates.take(COMPARED_BY_SUMMARY));
    state.entries.prefetch(candidates.iter().map(|(_, _, id)| id))?;
    for (item, entry, id) in candidates {
        if state.entries.get(&id)?.is_some_and(|old| old.fields.summary == item.fields(store_content).summary) {
            *entry = Some(id);
        }
    }
    Ok(())
}

/// The unmatched entries that resemble an unmatched item and whose links are no longer listed, by their summaries.
fn candidates(
    state: &Tables,
    source: SourceId,
    items: &[ParsedItem],
    matches: &[Option<EntryId>],
) -> Loaded<HashMap<(Resemblance, Option<String>), EntryId>> {
    let unmatched = items.iter().zip(matches).filter(|(_, entry)| entry.is_none());
    let wanted: HashSet<Resemblance> = unmatched.filter_map(|(item, _)| item.keys.resemblance()).collect();
    if wanted.is_empty() {
        return Ok(HashMap::default());
    }
    let taken: HashSet<&EntryId> = matches.iter().flatten().collect();
    let links: HashSet<u64> = items.iter().map(|item| item.keys.link).filter(|link| *link != 0).collect();
    let resemblance_of = |id: &EntryId, known: &Fingerprint| {
        let is_free = !taken.contains(id) && !links.contains(&known.keys.link);
        known.keys.resemblance().filter(|resemblance| is_free && wanted.contains(resemblance))
    };
    let known = state.fingerprints_of(source).into_iter().rev();
    let resembling = known.filter_map(|(id, known)| Some((*id, resemblance_of(id, known)?)));
    let resembling = Vec::from_iter(resembling.take(COMPARED_BY_SUMMARY));
    state.entries.prefetch(resembling.iter().map(|(id, _)| id))?;
    let mut candidates = HashMap::default();
    for (id, resemblance) in resembling {
        if let Some(entry) = state.entries.get(&id)? {
            candidates.entry((resemblance, entry.fields.summary.clone())).or_insert(id);
        }
    }
    Ok(candidates)
}
