//! The **identity** rule: which item of a document is which known entry.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::model::entry::{EntryFields, StoredEntry};
use crate::time::Time;
use crate::urls;

/// Digests of what may identify an item. Zero is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keys {
    pub guid: u64,
    pub link: u64,
    pub title_and_date: u64,
}

impl Keys {
    /// Returns the digests that it has.
    pub fn digests(self) -> impl Iterator<Item = u64> {
        [self.guid, self.link, self.title_and_date].into_iter().filter(|digest| *digest != 0)
    }
}

/// What a source remembers of one stored entry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub keys: Keys,
    /// Of the item as published, so that an unchanged one needs no work.
    pub digest: u64,
    pub date: Time,
    pub first_seen: Time,
    /// The document that lists it: [`ROOT`], an index's child, or none.
    pub listed_in: Option<u64>,
    /// Whether its page has filled any of its fields.
    pub filled: bool,
}

/// The document at the source's own URL.
pub const ROOT: u64 = 0;

/// Blanks the guids and links that several items share, and returns `None` for each item that repeats an earlier one.
/// An item is given with whether it has a date.
pub(crate) fn distinguish(items: impl Iterator<Item = (Keys, bool)>) -> Vec<Option<Keys>> {
    let mut seen = HashSet::new();
    let items: Vec<_> = items.map(|(keys, dated)| seen.insert(keys).then_some((keys, dated))).collect();
    let mut guids = HashMap::<u64, u32>::new();
    let mut links = HashMap::<u64, u32>::new();
    for (keys, _) in items.iter().flatten() {
        *guids.entry(keys.guid).or_default() += 1;
        *links.entry(keys.link).or_default() += 1;
    }
    seen.clear();
    let mut usable = |(keys, dated): (Keys, bool)| {
        let guid = if guids[&keys.guid] == 1 { keys.guid } else { 0 };
        let link = if links[&keys.link] == 1 { keys.link } else { 0 };
        // A bare title recurs ("Weekly links"), so without a date it counts only together with its link.
        let title_and_date = if dated { keys.title_and_date } else { keys.title_and_date ^ keys.link };
        Some(Keys { guid, link, title_and_date }).filter(|keys| seen.insert(*keys))
    };
    items.into_iter().map(|item| item.and_then(&mut usable)).collect()
}

/// For each item, the index of the known entry that it is. No entry is matched twice, and stronger keys match first.
pub fn recognise(items: &[Keys], known: &[Keys]) -> Vec<Option<usize>> {
    let mut matches = vec![None; items.len()];
    let mut taken = vec![false; known.len()];
    let keys: [fn(&Keys) -> u64; 3] = [|keys| keys.guid, |keys| keys.link, |keys| keys.title_and_date];
    for key in keys {
        let open = items.iter().enumerate().filter(|(at, item)| matches[*at].is_none() && key(item) != 0);
        let mut open: HashMap<u64, usize> = open.rev().map(|(at, item)| (key(item), at)).collect();
        for (index, entry) in known.iter().enumerate().rev() {
            if open.is_empty() {
                break;
            }
            if !taken[index]
                && let Some(at) = open.remove(&key(entry))
            {
                matches[at] = Some(index);
                taken[index] = true;
            }
        }
    }
    matches
}

/// Returns the stored entry after an edit, or `None` if nothing changed but a rotating guid or tracking parameters.
/// What its page has `filled` in stays, where the source still says nothing.
pub fn edit(old: &StoredEntry, mut fields: EntryFields, filled: bool, wall: Time) -> Option<StoredEntry> {
    fields.published = fields.published.or(old.fields.published);
    if filled {
        fields.title = fields.title.or_else(|| old.fields.title.clone());
        fields.summary = fields.summary.or_else(|| old.fields.summary.clone());
        fields.author = fields.author.or_else(|| old.fields.author.clone());
        fields.image = fields.image.or_else(|| old.fields.image.clone());
    }
    let mut new = StoredEntry { id: old.id, first_seen: old.first_seen, fields: fields.into() };
    new.correct_dates(wall);
    let link_key = |entry: &StoredEntry| entry.link().as_ref().map(urls::link_key);
    let with_old_names =
        EntryFields { guid: old.fields.guid.clone(), url: old.fields.url.clone(), ..EntryFields::clone(&new.fields) };
    (with_old_names != *old.fields || link_key(old) != link_key(&new)).then_some(new)
}
