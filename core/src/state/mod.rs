//! The part of the stored data that one decision works on, as plain values.
//!
//! A decision does not say beforehand what it needs. It reads from a [`State`], which notes each row that has not
//! been loaded. [`State::decide`] then throws the attempt away, has all those rows loaded at once, and runs the
//! decision again. A whole batch of results thus costs a few trips to the store, and a decision does no I/O.

pub mod effects;
pub mod numbering;
pub mod rows;
mod selection;
mod table;

use std::collections::BTreeSet;
use std::sync::Arc;

use effects::Effects;
use numbering::Numbering;
use rows::{
    Bookmark, CachedPreview, HostOrigin, Minute, Page, QueuePlace, RunState, SiteIcon, StoredDeletion, StoredStory,
    Timer, TimerId,
};
pub use selection::Selection;
use table::AnyTable;
pub use table::{RowChange, Table};
use url::Url;

use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, IconId, SourceId, StoryId, SubscriptionId};
use crate::model::job::{Job, Sent};
use crate::model::records::Subscription;
use crate::politeness::host::HostState;
use crate::politeness::publisher::Publishers;
use crate::politeness::robots::RobotsCopy;
use crate::sources::address::SourceAddress;
use crate::sources::fingerprint::Fingerprint;
use crate::sources::icon::StoredIcon;
use crate::sources::sitemap::Child;
use crate::sources::source::Source;

use crate::sources::websub::HubSubscription;
use crate::stories::budget::Budget;
use crate::time::Time;
use crate::webhook::Delivered;

/// A table with the key `()` has one row.
#[derive(Default)]
pub struct State {
    pub run: Table<(), RunState>,
    pub numbering: Table<(), Numbering>,
    pub publishers: Table<(), Arc<Publishers>>,

    pub sources: Table<SourceId, Source>,
    pub addresses: Table<SourceAddress, SourceId>,
    pub subscriptions: Table<SubscriptionId, Subscription>,
    /// Finds a subscription by its ref and its source.
    pub subscribers: Table<(String, SourceId), SubscriptionId>,

    /// An entry and its fingerprint are made together, and deleted together.
    pub entries: Table<EntryId, StoredEntry>,
    pub fingerprints: Table<EntryId, Fingerprint>,
    /// By their index, and the digest of their URL.
    pub children: Table<(SourceId, u64), Child>,
    /// The sorted digests of the URLs that a sitemap is known to have had, by its source and a bucket's number.
    pub remembered: Table<(SourceId, u64), Vec<u64>>,
    /// By the token of their callback.
    pub hub_subscriptions: Table<u128, HubSubscription>,

    pub pages: Table<u64, Page>,
    pub previews: Table<u64, CachedPreview>,
    /// By the URL that feeds declare, or by the origin of a site.
    pub site_icons: Table<String, SiteIcon>,
    pub icons: Table<IconId, StoredIcon>,
    /// How many sources and sites refer to an icon.
    pub icon_holders: Table<IconId, u64>,

    /// Deleting a host deletes its journal and its robots.txt copies too.
    pub hosts: Table<String, HostState>,
    pub robots: Table<HostOrigin, RobotsCopy>,
    /// The files themselves, which only people read.
    pub robots_files: Table<HostOrigin, Vec<u8>>,
    pub queue: Table<QueuePlace, Job>,
    pub timers: Table<TimerId, Timer>,

    pub stories: Table<StoryId, StoredStory>,
    pub story_of: Table<EntryId, StoryId>,
    pub bookmarks: Table<(), Vec<Bookmark>>,
    pub model_budget: Table<(), Budget>,

    pub webhook: Table<(), Delivered>,
    pub minutes: Table<(), Vec<Minute>>,
    pub history: History,
    pub effects: Effects,

    loaded_selections: BTreeSet<Selection>,
    missing_selections: BTreeSet<Selection>,
}

/// Changes to the two lists that decisions add to but never read.
#[derive(Default)]
pub struct History {
    /// Requests for the journals of hosts whose state is written with them.
    pub requests: Vec<(String, Sent)>,
    /// The URLs that have become private, each under its host's name. The journal is to show them no longer.
    pub hidden_urls: Vec<(String, Url)>,
    /// The deletions that exports are to tell of, each with its time.
    pub deletions: Vec<(StoredDeletion, Time)>,
    /// The `seq` of each kept deletion that one of those takes the place of.
    pub superseded_deletions: Vec<u64>,
    /// The store is to forget the deletions up to this time. It may leave some of them for a later commit.
    pub forget_deletions_by: Option<Time>,
}

impl State {
    /// A state that holds the publishers' requests, which nearly every decision reads.
    pub fn with_publishers(publishers: Arc<Publishers>) -> Self {
        let mut state = Self::default();
        state.publishers.load((), publishers);
        state
    }

    /// Runs `decision` until it has read nothing but loaded rows, and leaves its changes and effects in the state.
    ///
    /// `load` must load the missing rows and selections that the store holds.
    pub fn decide<T, E>(
        &mut self,
        mut load: impl FnMut(&mut Self) -> Result<(), E>,
        mut decision: impl FnMut(&mut Self) -> T,
    ) -> Result<T, E> {
        loop {
            let value = decision(self);
            let is_complete = self.missing_selections.is_empty() && !self.tables().iter().any(|t| t.has_missing());
            if is_complete {
                return Ok(value);
            }
            self.discard_changes();
            load(self)?;
            self.loaded_selections.append(&mut self.missing_selections);
            for table in self.tables() {
                table.mark_missing_as_absent();
            }
        }
    }

    /// Asks for a selection, and returns whether it is loaded. If it is not, this attempt will be thrown away.
    pub fn select(&mut self, selection: Selection) -> bool {
        let is_loaded = self.loaded_selections.contains(&selection);
        if !is_loaded {
            self.missing_selections.insert(selection);
        }
        is_loaded
    }

    /// For a store: the selections that are to be loaded.
    pub fn missing_selections(&self) -> Vec<Selection> {
        self.missing_selections.iter().cloned().collect()
    }

    pub fn publishers(&self) -> Arc<Publishers> {
        self.publishers.get(&()).cloned().unwrap_or_default()
    }

    pub fn numbering(&self) -> Numbering {
        self.numbering.get(&()).copied().unwrap_or_default()
    }

    /// Returns those of a source's fingerprints that are in memory, oldest first.
    pub fn fingerprints_of(&self, source: SourceId) -> Vec<(&EntryId, &Fingerprint)> {
        self.fingerprints.in_memory(source.entry(0)..=source.entry(u64::MAX))
    }

    /// Returns a source's newest entries up to a number, newest first, or `None` while they are not loaded.
    pub fn entries_up_to(&mut self, last: EntryId, count: usize) -> Option<Vec<(EntryId, Fingerprint)>> {
        if !self.select(Selection::EntriesUpTo { last, count }) {
            return None;
        }
        let in_memory = self.fingerprints.in_memory(last.source_id().entry(0)..=last);
        Some(in_memory.into_iter().rev().take(count).map(|(id, known)| (*id, *known)).collect())
    }

    /// Returns a source's first subscriptions, oldest first.
    pub fn subscriptions_of(&mut self, source: SourceId, limit: usize) -> Vec<&Subscription> {
        self.select(Selection::SubscriptionsOf { source, limit });
        let in_memory = self.subscriptions.in_memory(source.subscription(0)..=source.subscription(u64::MAX));
        in_memory.into_iter().take(limit).map(|(_, subscription)| subscription).collect()
    }

    /// Returns the sources that a ref subscribes to, from `first` on and in order.
    pub fn sources_of_ref(&mut self, reference: &str, first: SourceId, limit: usize) -> Vec<SourceId> {
        self.select(Selection::SubscriptionsBy { reference: reference.into(), first, limit });
        let range = (reference.to_owned(), first)..=(reference.to_owned(), SourceId { number: u64::MAX });
        self.subscribers.in_memory(range).into_iter().take(limit).map(|((_, source), _)| *source).collect()
    }

    fn discard_changes(&mut self) {
        self.history = History::default();
        self.effects = Effects::default();
        for table in self.tables() {
            table.discard_changes();
        }
    }

    /// Lets a test go on as if the changes had been committed and loaded again.
    #[cfg(test)]
    pub(crate) fn keep_changes(&mut self) {
        for table in self.tables() {
            table.keep_changes();
        }
        self.discard_changes();
    }

    fn tables(&mut self) -> [&mut dyn AnyTable; 28] {
        [
            &mut self.run,
            &mut self.numbering,
            &mut self.publishers,
            &mut self.sources,
            &mut self.addresses,
            &mut self.subscriptions,
            &mut self.subscribers,
            &mut self.webhook,
            &mut self.minutes,
            &mut self.entries,
            &mut self.fingerprints,
            &mut self.children,
            &mut self.remembered,
            &mut self.hub_subscriptions,
            &mut self.pages,
            &mut self.previews,
            &mut self.site_icons,
            &mut self.icons,
            &mut self.icon_holders,
            &mut self.hosts,
            &mut self.robots,
            &mut self.robots_files,
            &mut self.queue,
            &mut self.timers,
            &mut self.stories,
            &mut self.story_of,
            &mut self.bookmarks,
            &mut self.model_budget,
        ]
    }
}
