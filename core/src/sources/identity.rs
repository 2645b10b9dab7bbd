//! The **identity** rule: which item of a document is which known entry.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::model::records::Entry;
use crate::time::Time;
use crate::urls;

/// Digests of what may identify an item. Zero is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keys {
    #[serde(with = "fixed")]
    pub guid: u64,
    #[serde(with = "fixed")]
    pub link: u64,
    #[serde(with = "fixed")]
    pub title_and_date: u64,
}

/// Digests are stored as eight bytes, which is shorter and quicker than as numbers of variable length.
mod fixed {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(digest: &u64, to: S) -> Result<S::Ok, S::Error> {
        digest.to_le_bytes().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        Deserialize::deserialize(from).map(u64::from_le_bytes)
    }
}

/// What a source remembers of one stored entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub number: u64,
    /// Of the entry's latest change, under which it is stored.
    pub seq: u64,
    pub keys: Keys,
    /// Of the item as published, so that an unchanged one needs no work.
    #[serde(with = "fixed")]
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
    let (mut guids, mut links) = (HashMap::<u64, u32>::new(), HashMap::<u64, u32>::new());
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
pub fn recognise(items: &[Keys], known: &[Fingerprint]) -> Vec<Option<usize>> {
    let (mut matches, mut taken) = (vec![None; items.len()], vec![false; known.len()]);
    let keys: [fn(&Keys) -> u64; 3] = [|keys| keys.guid, |keys| keys.link, |keys| keys.title_and_date];
    for key in keys {
        let open = items.iter().enumerate().filter(|(at, item)| matches[*at].is_none() && key(item) != 0);
        let mut open: HashMap<u64, usize> = open.rev().map(|(at, item)| (key(item), at)).collect();
        for (index, entry) in known.iter().enumerate().rev() {
            if open.is_empty() {
                break;
            }
            if !taken[index]
                && let Some(at) = open.remove(&key(&entry.keys))
            {
                (matches[at], taken[index]) = (Some(index), true);
            }
        }
    }
    matches
}

/// Holds dates in the future to the moment when the entry was first seen. A lone `updated` is also its `published`.
pub fn hold_dates(entry: &mut Entry, wall: Time) {
    entry.published = entry.published.or(entry.updated).map(|date| if date > wall { entry.first_seen } else { date });
    entry.updated = entry.updated.map(|date| if date > wall { entry.first_seen } else { date });
}

/// The stored entry after an edit, or `None` if nothing changed but a rotating guid or tracking parameters.
pub fn edit(old: &Entry, mut new: Entry, filled: bool, wall: Time) -> Option<Entry> {
    (new.id, new.source, new.first_seen) = (old.id, old.source, old.first_seen);
    new.published = new.published.or(old.published);
    hold_dates(&mut new, wall);
    if filled {
        let fields = [(&mut new.title, &old.title), (&mut new.summary, &old.summary), (&mut new.author, &old.author)];
        for (field, before) in fields.into_iter().chain([(&mut new.image, &old.image)]) {
            *field = field.take().or_else(|| before.clone());
        }
    }
    let link = |entry: &Entry| Some(urls::link_key(&entry.url.as_ref()?.parse().ok()?));
    let same_but_for_names = Entry { guid: old.guid.clone(), url: old.url.clone(), ..new.clone() } == *old;
    (!same_but_for_names || link(old) != link(&new)).then_some(new)
}
