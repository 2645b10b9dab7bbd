//! Every table, declared once under its owner.
//!
//! Any decision may read all of [`Tables`]. It can write only those whose owners its signature names, as in
//! `state: &mut impl WritesIcons`.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use super::numbering::Numbering;
use super::rows::{
    ArticlePage, Bookmark, CachedPreview, HostOrigin, Minute, QueuePlace, RunState, SiteIcon, StoredStory, Timer,
    TimerId,
};
use super::table::{AnyTable, Loaded, Table};
use crate::politeness::platform::Platform;
use crate::time::Time;
use serde_bytes::ByteBuf;

use super::effects::Effects;
use super::selection::{Selection, Selections};
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, IconId, SourceId, StoryId, SubscriptionId};
use crate::model::job::{Job, Lane};
use crate::model::journal::DayTotals;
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
use crate::webhook::Delivered;

/// Declares the tables. Each owner becomes a trait, which gives the right to write its tables, and those of the owners
/// that it names after the colon.
macro_rules! tables {
    ($(
        $(#[$owner_doc:meta])*
        $owner:ident: $first:ident $(+ $more:ident)* {
            $($(#[$doc:meta])* $table:ident, $table_mut:ident: $key:ty => $row:ty;)+
        }
    )+) => {
        #[derive(Default)]
        pub struct Tables {
            $($($(#[$doc])* pub $table: Table<$key, $row>,)+)+
            /// The publishers' requests, which nearly every decision reads, and which so are always loaded.
            pub publishers: Arc<Publishers>,
            pub selections: Selections,
        }

        impl Tables {
            fn for_each(&mut self, mut visit: impl FnMut(&mut dyn AnyTable)) {
                $($(visit(&mut self.$table);)+)+
                visit(&mut self.selections);
            }
        }

        $(
            $(#[$owner_doc])*
            pub trait $owner: $first $(+ $more)* {
                $(fn $table_mut(&mut self) -> &mut Table<$key, $row>;)+
            }

            impl $owner for State {
                $(fn $table_mut(&mut self) -> &mut Table<$key, $row> {
                    &mut self.tables.$table
                })+
            }
        )+
    };
}

// A table with the key `()` has one row.
tables! {
    WritesNumbering: Decision {
        numbering, numbering_mut: () => Numbering;
    }
    WritesNode: WritesNumbering {
        run, run_mut: () => RunState;
        webhook, webhook_mut: () => Delivered;
        minutes, minutes_mut: () => Vec<Minute>;
    }
    /// The work that waits on disk.
    WritesWork: Decision {
        queue, queue_mut: QueuePlace => Job;
        timers, timers_mut: TimerId => Timer;
    }
    WritesHosts: WritesWork {
        /// Deleting a host deletes its journal and its robots.txt copies too.
        hosts, hosts_mut: String => HostState;
        /// The totals of the days before a host's last.
        host_days, host_days_mut: String => Vec<DayTotals>;
        /// The host that has a platform's own name speaks for it, until another is sent something or it has trouble.
        platforms, platforms_mut: String => Platform;
        /// Until when each platform is paused, slowed or crowded.
        troubled_platforms, troubled_platforms_mut: () => BTreeMap<String, Time>;
        robots, robots_mut: HostOrigin => RobotsCopy;
        /// The files themselves, which only people read.
        robots_files, robots_files_mut: HostOrigin => ByteBuf;
    }
    WritesSources: WritesNumbering {
        sources, sources_mut: SourceId => Source;
        addresses, addresses_mut: SourceAddress => SourceId;
        subscriptions, subscriptions_mut: SubscriptionId => Subscription;
        /// Finds a subscription by its ref and its source.
        subscribers, subscribers_mut: (String, SourceId) => SubscriptionId;
    }
    WritesEntries: WritesStories + WritesPages {
        /// An entry and its fingerprint are made together, and deleted together.
        entries, entries_mut: EntryId => StoredEntry;
        fingerprints, fingerprints_mut: EntryId => Fingerprint;
    }
    WritesSitemaps: WritesWork {
        /// By their index, and the digest of their URL.
        children, children_mut: (SourceId, u64) => Child;
        /// The sorted digests of the URLs that a sitemap is known to have had, by its source and a bucket's number.
        remembered, remembered_mut: (SourceId, u64) => Vec<u64>;
    }
    WritesHubs: WritesWork {
        /// By the token of their callback.
        hub_subscriptions, hub_subscriptions_mut: u128 => HubSubscription;
    }
    WritesPages: WritesWork {
        pages, pages_mut: u64 => ArticlePage;
        previews, previews_mut: u64 => CachedPreview;
    }
    WritesIcons: WritesWork {
        /// By the URL that feeds declare, or by the origin of a site.
        site_icons, site_icons_mut: String => SiteIcon;
        icons, icons_mut: IconId => StoredIcon;
        /// How many sources and sites refer to an icon.
        icon_holders, icon_holders_mut: IconId => u64;
    }
    WritesStories: WritesNumbering {
        stories, stories_mut: StoryId => StoredStory;
        story_of, story_of_mut: EntryId => StoryId;
        /// The entries that an editor has taken out of a story. They join none by themselves.
        detached, detached_mut: EntryId => ();
        bookmarks, bookmarks_mut: () => Vec<Bookmark>;
        model_budget, model_budget_mut: () => Budget;
    }
}

/// What every decision may do: read the tables, and say what is to follow.
pub trait Decision: Deref<Target = Tables> {
    fn effects(&mut self) -> &mut Effects;
}

pub trait WritesPublishers: Decision {
    fn set_publishers(&mut self, publishers: Publishers);
}

/// For a decision about a whole source, with all that belongs to it. It cannot touch a host or the node.
pub trait WritesContent:
    WritesSources + WritesEntries + WritesSitemaps + WritesHubs + WritesIcons + WritesPublishers
{
}

pub struct State {
    pub tables: Tables,
    pub effects: Effects,
    stored_publishers: Arc<Publishers>,
}

impl Deref for State {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        &self.tables
    }
}

impl Decision for State {
    fn effects(&mut self) -> &mut Effects {
        &mut self.effects
    }
}

impl WritesPublishers for State {
    fn set_publishers(&mut self, publishers: Publishers) {
        self.tables.publishers = Arc::new(publishers);
    }
}

impl WritesContent for State {}

impl State {
    pub fn new(publishers: Arc<Publishers>) -> Self {
        let tables = Tables { publishers: publishers.clone(), ..Tables::default() };
        Self { tables, effects: Effects::default(), stored_publishers: publishers }
    }

    /// Runs `decision` until it has read nothing but loaded rows, and leaves its changes and effects in the state.
    ///
    /// `load` must load the missing rows and selections that the store holds.
    pub fn decide<T, E>(
        &mut self,
        mut load: impl FnMut(&mut Tables) -> Result<(), E>,
        mut decision: impl FnMut(&mut Self) -> Loaded<T>,
    ) -> Result<T, E> {
        loop {
            let decided = decision(self);
            // A decision that has passed over a `NotLoaded` is no more valid than one that has returned it.
            let mut has_missing = false;
            self.tables.for_each(|table| has_missing |= table.has_missing());
            if !has_missing {
                return Ok(decided.expect("only a table that notes what is missing gives `NotLoaded`"));
            }
            self.discard_changes();
            load(&mut self.tables)?;
            self.tables.for_each(|table| table.end_loading());
        }
    }

    pub fn has_changed_publishers(&self) -> bool {
        !Arc::ptr_eq(&self.tables.publishers, &self.stored_publishers)
    }

    fn discard_changes(&mut self) {
        self.effects = Effects::default();
        self.tables.publishers = self.stored_publishers.clone();
        self.tables.for_each(|table| table.discard_changes());
    }

    /// Lets a test go on as if the changes had been committed and loaded again.
    #[cfg(test)]
    pub(crate) fn keep_changes(&mut self) {
        self.stored_publishers = self.tables.publishers.clone();
        self.tables.for_each(|table| table.keep_changes());
        self.discard_changes();
    }
}

impl Tables {
    /// Returns those of a source's fingerprints that are in memory, oldest first.
    pub fn fingerprints_of(&self, source: SourceId) -> Vec<(&EntryId, &Fingerprint)> {
        self.fingerprints.in_memory(source.entry(0)..=source.entry(u64::MAX))
    }

    /// Returns a source's newest entries up to a number, newest first.
    pub fn entries_up_to(&self, last: EntryId, count: usize) -> Loaded<Vec<(EntryId, Fingerprint)>> {
        self.select(Selection::EntriesUpTo { last, count })?;
        let in_memory = self.fingerprints.in_memory(last.source_id().entry(0)..=last);
        Ok(in_memory.into_iter().rev().take(count).map(|(id, known)| (*id, *known)).collect())
    }

    /// Returns a source's first subscriptions, oldest first.
    pub fn subscriptions_of(&self, source: SourceId, limit: usize) -> Loaded<Vec<Subscription>> {
        self.select(Selection::SubscriptionsOf { source, limit })?;
        let in_memory = self.subscriptions.in_memory(source.subscription(0)..=source.subscription(u64::MAX));
        Ok(in_memory.into_iter().take(limit).map(|(_, subscription)| subscription.clone()).collect())
    }

    /// Returns the sources that a ref subscribes to, from `first` on and in order.
    pub fn sources_of_ref(&self, reference: &str, first: SourceId, limit: usize) -> Loaded<Vec<SourceId>> {
        self.select(Selection::SubscriptionsBy { reference: reference.into(), first, limit })?;
        let range = (reference.to_owned(), first)..=(reference.to_owned(), SourceId { number: u64::MAX });
        Ok(self.subscribers.in_memory(range).into_iter().take(limit).map(|((_, source), _)| *source).collect())
    }

    /// Returns the job that is first in one of a host's stored lanes.
    pub fn first_queued(&self, host: &str, lane: Lane) -> Loaded<Option<&Job>> {
        self.select(Selection::FirstQueued(host.into(), lane))?;
        let place = |number| QueuePlace { host: host.into(), lane, rank: number, task: number };
        Ok(self.queue.in_memory(place(0)..=place(u64::MAX)).first().map(|(_, job)| *job))
    }

    /// Succeeds if the rows of a selection are loaded.
    pub fn select(&self, selection: Selection) -> Loaded<()> {
        self.selections.require(selection)
    }
}
