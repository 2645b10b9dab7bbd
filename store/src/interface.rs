//! What every back end offers. The tests in `contract` hold each one to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::EntryId;
use kibar_core::model::ids::{Cursor, SourceId, StoryId};
use kibar_core::model::job::Job;
use kibar_core::model::journal::Sent;
use kibar_core::model::records::{Delete, SourceRecord, SourceState, Subscription};
use kibar_core::model::warning::Warning;
use kibar_core::model::whereabouts::{Area, Lead};
use kibar_core::outcome::sweep::Deadlines;
use kibar_core::outcome::{Rejection, Stop};
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::icon::StoredIcon;
use kibar_core::sources::source::Source;
use kibar_core::state::rows::{StoredDeletion, StoredStory};
use kibar_core::state::{Loaded, State, Tables};
use kibar_core::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::error::{Error, Result};

/// A listing that is read as it is used. It may or may not see the commits that happen meanwhile.
pub type Rows<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// Any thread may read. Only one thread of a process may write.
pub trait Store: Listing + Send + Sync {
    /// Loads all the rows and selections that the tables are missing.
    fn load(&self, tables: &mut Tables) -> Result<()>;

    /// Runs a decision on all that it needs, as if no other write came in between. It may be run several times.
    /// If it returns true, all of its changes are written, or with an error none.
    /// With `effects.must_sync` they are on the disk when this returns.
    ///
    /// Each record that a reader of exports would see changed gets the next `seq`: icons first, then sources,
    /// subscriptions, entries, deletions and stories.
    fn transact(&self, decision: &mut dyn FnMut(&mut State) -> Loaded<bool>) -> Result<State>;

    /// Brings the summary and the publishers' requests up to what other nodes have committed.
    fn catch_up(&self) -> Result<()>;

    /// Brings all that is committed to the disk.
    fn sync(&self) -> Result<()>;

    /// Tells of every change to the summary.
    fn watch(&self) -> watch::Receiver<Summary>;

    /// The requests as last committed. This is asked before every request to a site, so it must be quick.
    fn publishers(&self) -> Arc<Publishers>;

    /// Writes a copy of the store as it is now. Commits go on meanwhile.
    fn backup(&self, to: &mut dyn Write) -> Result<()>;

    /// Returns what is wrong with the store as it is now, if anything. Commits go on meanwhile.
    fn verify(&self) -> Result<Vec<String>>;

    /// Rewrites the store, so that what was deleted takes no space and leaves no trace.
    fn compact(&self) -> Result<()>;

    fn bytes_used(&self) -> u64;

    fn bytes_free(&self) -> u64;
}

impl dyn Store + '_ {
    /// Commits a decision, and returns its value with the state that it left. One that says no writes nothing.
    pub fn write<T>(
        &self,
        mut decision: impl FnMut(&mut State) -> Result<T, Stop>,
    ) -> Result<Result<(T, State), Rejection>> {
        let mut decided = None;
        let state = self.transact(&mut |state| Ok(decided.insert(Stop::split(decision(state))?).is_ok()))?;
        Ok(decided.expect("a transaction ends with a decision that lacked no row").map(|value| (value, state)))
    }

    /// Answers a question about the data.
    pub fn read<T>(&self, mut question: impl FnMut(&Tables) -> Loaded<T>) -> Result<T> {
        State::new(self.publishers()).decide(|tables| self.load(tables), |state| question(state))
    }

    /// As [`Self::read`], for a question that may be rejected.
    pub fn try_read<T>(&self, mut question: impl FnMut(&Tables) -> Result<T, Stop>) -> Result<Result<T, Rejection>> {
        self.read(|tables| Stop::split(question(tables)))
    }

    pub fn summary(&self) -> Summary {
        self.watch().borrow().clone()
    }

    /// Returns those of the sources that exist, in one trip.
    pub fn sources_by_id(&self, ids: &[SourceId]) -> Result<Vec<Arc<Source>>> {
        let mut state = State::new(self.publishers());
        state.decide(|tables| self.load(tables), |state| state.sources.prefetch(ids))?;
        Ok(state.tables.sources.into_loaded().collect())
    }

    pub fn source(&self, id: SourceId) -> Result<Option<Source>> {
        self.read(|tables| tables.sources.cloned(&id))
    }
}

/// What was sent to a host lately.
pub struct Journal {
    /// The present run of each source, and at least the latest 512 other lines. The oldest comes first.
    pub lines: Vec<Sent>,
    /// Present if older lines have been dropped: from this time on, none has.
    pub whole_since: Option<Time>,
}

/// The reads that need no [`State`].
pub trait Listing {
    fn deadlines(&self) -> Result<Deadlines>;

    /// The latest change of each record, if it comes after `seq`, in order.
    fn changes_after(&self, seq: u64) -> Rows<(u64, Change)>;

    /// The latest change of each record, if it comes before `seq`, backwards.
    fn changes_before(&self, seq: u64) -> Rows<(u64, Change)>;

    /// The kept deletions of the entries that have expired in these areas, and some others. Each comes with its `seq`.
    fn kept_deletions(&self, within: BTreeSet<Area>) -> Rows<(u64, StoredDeletion)>;

    /// The entries that any of the leads points to. None of them is read for this.
    fn follow_leads(&self, leads: &BTreeSet<Lead>) -> Result<BTreeSet<EntryId>>;

    /// Those of the sources that exist, as they are exported, each with the `seq` of its latest change.
    fn source_records(&self, ids: &BTreeSet<SourceId>) -> Result<BTreeMap<SourceId, (u64, SourceRecord)>>;

    /// The sources from `first` on, in the order of their ids.
    fn sources(&self, scope: SourceScope, first: SourceId) -> Rows<Source>;

    /// One of the sitemap indexes that have the child with this key.
    fn index_with_child(&self, child: u64) -> Result<Option<SourceId>>;

    /// The stories before `id`, backwards.
    fn stories_before(&self, id: StoryId) -> Rows<StoredStory>;

    /// The hosts from `first` on, by name. With `troubled_at`, only those that are paused or slowed at that time.
    fn hosts(&self, first: &str, troubled_at: Option<Time>) -> Rows<(String, HostState)>;

    fn journal(&self, host: &str) -> Result<Journal>;

    /// A host's robots.txt copies, by origin.
    fn robots_copies(&self, host: &str) -> Result<Vec<(String, RobotsCopy)>>;

    /// The first job of every lane that has one, with its host.
    fn first_of_each_queue(&self) -> Result<Vec<(String, Job)>>;

    fn queue_length(&self, host: &str) -> Result<usize>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// Names this history of changes. `restore` begins a new one.
    pub epoch: u64,
    /// The number of the latest change.
    pub seq: u64,
    /// Deletions up to this `seq` are forgotten.
    pub horizon: u64,
    pub counts: Counts,
    /// The numbers that were skipped because lost commits may have used them, oldest first. The last of each is not
    /// lost: `seq` has that value until the next change.
    #[serde(default)]
    pub skipped: Vec<RangeInclusive<u64>>,
}

impl Summary {
    /// The place before all changes.
    pub fn first_cursor(&self) -> Cursor {
        Cursor { epoch: self.epoch, seq: 0, floor: self.seq }
    }

    /// The place after all changes.
    pub fn last_cursor(&self) -> Cursor {
        Cursor { epoch: self.epoch, seq: self.seq, floor: 0 }
    }

    /// Refuses a cursor from which the changes would not lead to this store's data.
    pub fn check(&self, cursor: Cursor) -> Result<()> {
        let why = if cursor.epoch != self.epoch || cursor.seq > self.seq {
            "the cursor is from another store, or from before a restore"
        } else if !self.has_passed(cursor.seq) || !self.has_passed(cursor.floor) {
            "the cursor is past changes that the database has lost"
        } else if cursor.seq.max(cursor.floor) < self.horizon {
            "the cursor is older than the deletions that are kept (30 days)"
        } else {
            return Ok(());
        };
        Err(Error::StaleCursor(why.into()))
    }

    /// Whether a cursor with this `seq` can be from this store, and has seen nothing that is lost.
    pub fn has_passed(&self, seq: u64) -> bool {
        seq <= self.seq && !self.is_skipped(seq)
    }

    /// Whether the holder of a cursor of this history may have changes that a failover has lost.
    pub fn has_lost(&self, cursor: Cursor) -> bool {
        cursor.epoch == self.epoch && (self.is_skipped(cursor.seq) || self.is_skipped(cursor.floor))
    }

    fn is_skipped(&self, seq: u64) -> bool {
        self.skipped.iter().any(|skipped| (*skipped.start()..*skipped.end()).contains(&seq))
    }

    /// How many changes have been made after `seq`.
    pub fn changes_after(&self, seq: u64) -> u64 {
        let later = self.skipped.iter().filter(|skipped| *skipped.start() > seq);
        self.seq.saturating_sub(seq).saturating_sub(later.map(|skipped| skipped.end() - skipped.start() + 1).sum())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// By state.
    pub sources: BTreeMap<SourceState, u64>,
    /// How many entries are stored.
    pub entries: u64,
    /// How many icons are stored.
    pub icons: u64,
    /// How many stories are stored.
    pub stories: u64,
    /// Pages, icons, sitemaps and hub requests that wait on disk for their turn.
    pub waiting: u64,
    /// How many sources have each warning.
    #[serde(default)]
    pub warnings: BTreeMap<Warning, u64>,
}

impl Counts {
    /// Counts a source in, or with `is_present` false counts it out.
    pub fn count_source(&mut self, source: &Source, is_present: bool) {
        let recount = |count: &mut u64| *count = if is_present { *count + 1 } else { count.saturating_sub(1) };
        recount(self.sources.entry(source.state()).or_default());
        source.warnings.iter().for_each(|warning| recount(self.warnings.entry(warning).or_default()));
        self.sources.retain(|_, count| *count > 0);
        self.warnings.retain(|_, count| *count > 0);
    }
}

/// The latest change to one record.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Source(SourceId),
    Subscription(Subscription),
    Entry(Box<StoredEntry>),
    Icon(StoredIcon),
    Story(Box<StoredStory>),
    Delete(Delete),
}

impl Change {
    /// About how much memory its texts take.
    pub fn bytes(&self) -> usize {
        if let Self::Entry(entry) = self { entry.text_bytes() } else { 0 }
    }
}

pub enum SourceScope<'a> {
    All,
    /// Those that are failing, blocked, held or gone, or have a warning.
    InTrouble,
    /// Those whose URL is, or once was, at this name or below it.
    Within(&'a str),
}
