//! The sets of rows that a decision asks for when it does not know their keys.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::table::{AnyTable, Loaded, NotLoaded};

use crate::model::ids::{EntryId, SourceId};
use crate::model::job::Lane;
use crate::parse::ParsedItem;
use crate::time::Time;

/// A store loads at least the rows that are selected. It may load more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    /// The fingerprints that one document of a source lists.
    ListedEntries { source: SourceId, document: u64 },
    /// A source's fingerprints that have one of these digests as a key.
    EntriesWithKeys { source: SourceId, keys: Vec<u64> },
    /// A source's fingerprints with the highest numbers.
    NewestEntries { source: SourceId, count: usize },
    /// A source's fingerprints with the highest numbers up to that of `last`.
    EntriesUpTo { last: EntryId, count: usize },
    /// The fingerprints, of any source, that no document lists and that are kept from that time or an earlier one.
    UnlistedEntries { kept_from_by: Time, limit: usize },
    /// The children of a sitemap index.
    Children(SourceId),
    /// A source's oldest subscriptions.
    SubscriptionsOf { source: SourceId, limit: usize },
    /// The rows of `subscribers` that one ref has, from a source on.
    SubscriptionsBy { reference: String, first: SourceId, limit: usize },
    /// The sources that are held and name this one in `same_as`.
    Duplicates(SourceId),
    /// The earliest timers that are due by then.
    DueTimers { by: Time, limit: usize },
    /// The jobs that wait on disk for a host.
    Queue(String),
    /// The first job of one of its lanes.
    FirstQueued(String, Lane),
}

impl Selection {
    /// Selects the fingerprints that any of these items could be.
    pub fn matching(source: SourceId, items: &[ParsedItem]) -> Self {
        Self::EntriesWithKeys { source, keys: items.iter().flat_map(|item| item.keys.digests()).collect() }
    }
}

/// The selections that a decision has been given, or has asked for in vain.
#[derive(Default)]
pub struct Selections {
    loaded: BTreeSet<Selection>,
    missing: RefCell<BTreeSet<Selection>>,
}

impl Selections {
    pub(super) fn require(&self, selection: Selection) -> Loaded<()> {
        if self.loaded.contains(&selection) {
            return Ok(());
        }
        self.missing.borrow_mut().insert(selection);
        Err(NotLoaded(()))
    }

    /// For a store: the selections that are to be loaded.
    pub fn missing(&self) -> Vec<Selection> {
        self.missing.borrow().iter().cloned().collect()
    }
}

impl AnyTable for Selections {
    fn has_missing(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    fn end_loading(&mut self) {
        self.loaded.append(self.missing.get_mut());
    }

    fn discard_changes(&mut self) {}

    #[cfg(test)]
    fn keep_changes(&mut self) {}
}
