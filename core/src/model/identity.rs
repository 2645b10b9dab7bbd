//! The **identity** rule: which item of a document is which known entry.

use std::hash::Hash;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::model::entry::EntryFields;
use crate::text::digest;
use crate::time::Time;

/// At one link, a new title whose date lies this far from the old one is another post.
const NEXT_POST_AFTER: Duration = Duration::from_hours(12);

/// Digests of what may identify an item. Zero is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keys {
    pub guid: u64,
    pub link: u64,
    /// A bare title recurs ("Weekly links"), so without a date the link is mixed in.
    pub title_and_date: u64,
    pub title_and_enclosure: u64,
    /// These two find no entry. They tell an edit from the next post at the same link.
    pub title: u64,
    pub date: Option<Time>,
}

impl Keys {
    /// The keys of a feed's item. If it has no title, its `text` stands in.
    pub(crate) fn of(fields: &EntryFields, link: u64, text: Option<&String>) -> Self {
        let first_file = fields.enclosures.first().map(|file| &file.url);
        let name = fields.title.as_ref().or(text).or(first_file).or(fields.url.as_ref());
        let title = name.map_or(0, digest);
        let date = fields.published.or(fields.updated);
        // Sites illustrate a recurring title with one picture, so a picture identifies nothing.
        let enclosure = fields.enclosures.iter().find(|file| file.is_surely_no_image());
        Self {
            guid: fields.guid.as_ref().map_or(0, digest),
            link,
            title_and_date: if title == 0 { 0 } else { title ^ Self::date_digest(date, link) },
            title_and_enclosure: enclosure.map_or(0, |file| title.rotate_left(1) ^ digest(&file.url)),
            title,
            date,
        }
    }

    /// What is mixed into a title to make `title_and_date`. Stored keys depend on it.
    pub fn date_digest(date: Option<Time>, link: u64) -> u64 {
        let seconds = date.unwrap_or_default().secs() as u64;
        digest(seconds.to_le_bytes()) ^ if date.is_some() { 0 } else { link }
    }

    /// Returns the digests by which an entry is found.
    pub fn digests(self) -> impl Iterator<Item = u64> {
        [self.guid, self.link, self.title_and_date, self.title_and_enclosure].into_iter().filter(|digest| *digest != 0)
    }

    /// Whether this is another post than `old`, though both have one link.
    fn is_next_post_after(&self, old: &Self) -> bool {
        let distance = self.date.zip(old.date).map(|(new, old)| new.max(old).since(new.min(old)));
        let is_far_apart = distance.is_some_and(|distance| distance >= NEXT_POST_AFTER);
        self.title != old.title && self.date != old.date && (self.guid != old.guid || is_far_apart)
    }

    /// What an item and an entry must share before their summaries are worth comparing: the time to the second,
    /// or the title if neither has a date.
    pub(crate) fn resemblance(&self) -> Option<Resemblance> {
        match self.date {
            Some(date) if date.secs() % 86_400 == 0 => None,
            Some(date) => Some(Resemblance::Time(date)),
            None => (self.title != 0).then_some(Resemblance::Title(self.title)),
        }
    }
}

/// How an item stood in its feed, by which it is recognised before it is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AsWritten {
    /// Of its bytes and of all that it inherits.
    pub digest: u64,
    /// Of the authors that it names. Its siblings must know whether all have the same.
    pub author: u32,
}

/// What is known of an item that need not be read again.
#[derive(Clone, Copy, Debug)]
pub struct KnownItem {
    pub as_written: AsWritten,
    pub keys: Keys,
    /// Of all that it says.
    pub digest: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Resemblance {
    Time(Time),
    Title(u64),
}

/// What is compared among the items of one document.
#[derive(Clone, Copy)]
pub(crate) struct Likeness {
    pub keys: Keys,
    /// Of its summary as published, or zero.
    pub text: u64,
}

impl Likeness {
    /// Equal for the items that are one item. Without a date that is in doubt, so the texts count too, and without a
    /// link the guids as well.
    fn item(&self) -> impl Eq + Hash + use<> {
        let Keys { guid, link, title, date, title_and_enclosure, .. } = self.keys;
        let text = if link != 0 && date.is_some() { 0 } else { self.text };
        let guid = if link == 0 { guid } else { 0 };
        (guid, link, title, date, title_and_enclosure, text)
    }
}

/// Returns the values that occur more than once.
pub(crate) fn repeated<T: Eq + Hash + Copy>(values: impl Iterator<Item = T>) -> HashSet<T> {
    let mut seen = HashSet::default();
    values.filter(|value| !seen.insert(*value)).collect()
}

/// Returns each item's keys without those that several share, or `None` if it repeats an earlier item.
pub(crate) fn distinguish(items: impl Iterator<Item = Likeness>) -> Vec<Option<Keys>> {
    let mut seen = HashSet::default();
    let mut items: Vec<Option<Likeness>> = items.map(|item| seen.insert(item.item()).then_some(item)).collect();
    let guids = repeated(items.iter().flatten().map(|item| item.keys.guid));
    let links = repeated(items.iter().flatten().map(|item| item.keys.link));
    let titles = repeated(items.iter().flatten().map(|item| item.keys.title_and_date));
    for Likeness { keys, text } in items.iter_mut().flatten() {
        if guids.contains(&keys.guid) {
            keys.guid = 0;
        }
        if links.contains(&keys.link) {
            keys.link = 0;
        }
        if !titles.contains(&keys.title_and_date) {
            continue;
        }
        if keys.guid != 0 || keys.link != 0 {
            keys.title_and_date = 0;
        } else if keys.date.is_none() && keys.title_and_enclosure == 0 {
            // Undated notices under one title differ in nothing but their texts.
            keys.title_and_date ^= text.rotate_left(1);
        }
    }
    // Items that no key tells apart could not be followed from one poll to the next.
    let mut seen = HashSet::default();
    items.into_iter().map(|item| Some(item?.keys).filter(|keys| seen.insert(*keys))).collect()
}

/// For each item, the index of the known entry that it is. No entry is matched twice, and stronger keys match first.
pub fn recognise(items: &[Keys], known: &[Keys]) -> Vec<Option<usize>> {
    let mut matching = Matching { items, known, matches: vec![None; items.len()], is_taken: vec![false; known.len()] };
    matching.match_by(|keys| keys.guid, |_, _| true);
    matching.match_by(|keys| keys.link, |item, entry| !item.is_next_post_after(entry));
    matching.match_by(|keys| keys.title_and_enclosure, |item, entry| item.date == entry.date);
    matching.match_by(|keys| keys.title_and_enclosure, |_, _| true);
    matching.match_by(|keys| keys.title_and_date, |_, _| true);
    matching.matches
}

struct Matching<'a> {
    items: &'a [Keys],
    known: &'a [Keys],
    matches: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Matching<'_> {
    /// So many of the items with one key are tried for an entry, which keeps the time linear.
    const TRIED: usize = 16;

    /// Pairs unmatched items with the newest unmatched entries that have their key and that they `agree` with.
    fn match_by(&mut self, key: fn(&Keys) -> u64, agree: fn(&Keys, &Keys) -> bool) {
        let mut open = HashMap::<u64, Vec<usize>>::default();
        for (place, item) in self.items.iter().enumerate().rev() {
            if self.matches[place].is_none() && key(item) != 0 {
                open.entry(key(item)).or_default().push(place);
            }
        }
        for (index, entry) in self.known.iter().enumerate().rev() {
            if self.is_taken[index] {
                continue;
            }
            let Some(places) = open.get_mut(&key(entry)) else { continue };
            let mut tried = (0..places.len()).rev().take(Self::TRIED);
            if let Some(found) = tried.find(|at| agree(&self.items[places[*at]], entry)) {
                self.matches[places.remove(found)] = Some(index);
                self.is_taken[index] = true;
            }
        }
    }
}
