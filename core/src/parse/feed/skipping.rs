//! Recognising, before they are parsed, the items whose bytes and surroundings are as they were last time.

use foldhash::{HashMap, HashSet};

use crate::model::identity::{self, KnownItem};
use crate::parse::item::ParsedItem;

/// The items that can be skipped, by the digests of their bytes and surroundings.
#[derive(Default)]
pub struct Skippable(HashMap<u64, KnownItem>);

impl Skippable {
    pub fn of(known: Vec<KnownItem>) -> Self {
        Self(known.into_iter().map(|item| (item.as_written.digest, item)).collect())
    }

    pub fn get(&self, digest: Option<u64>) -> Option<&KnownItem> {
        self.0.get(&digest?)
    }
}

/// Whether the identity of a skipped item depends on a sibling, so that it must be read after all. That is so if they
/// share a key, and if one that was read may be compared with it by their summaries.
pub fn needs_reading(items: &[ParsedItem]) -> bool {
    if !items.iter().any(ParsedItem::is_skipped) {
        return false;
    }
    let shared = shared_keys(items);
    let read = items.iter().filter(|item| !item.is_skipped());
    let resemblances: HashSet<_> = read.filter_map(|item| item.keys.resemblance()).collect();
    items
        .iter()
        .filter(|item| item.is_skipped())
        .any(|item| shares_a_key(item, &shared) || item.keys.resemblance().is_some_and(|it| resemblances.contains(&it)))
}

/// An item that shares a key is stored with other keys than its own, and so cannot be skipped next time.
pub fn exclude_those_that_share_keys(items: &mut [ParsedItem]) {
    let shared = shared_keys(items);
    for item in items.iter_mut().filter(|item| shares_a_key(item, &shared)) {
        item.as_written = None;
    }
}

/// A key is known by its place too, since one item's guid may well be its own link.
fn shared_keys(items: &[ParsedItem]) -> HashSet<(usize, u64)> {
    identity::repeated(items.iter().flat_map(keys_of))
}

fn shares_a_key(item: &ParsedItem, shared: &HashSet<(usize, u64)>) -> bool {
    !shared.is_empty() && keys_of(item).any(|key| shared.contains(&key))
}

fn keys_of(item: &ParsedItem) -> impl Iterator<Item = (usize, u64)> + use<> {
    let keys = item.keys;
    let digests = [keys.guid, keys.link, keys.title_and_date, keys.title_and_enclosure];
    digests.into_iter().enumerate().filter(|(_, digest)| *digest != 0)
}
