//! The stored values that are not records of `kibar_core`. A change to any of them is a new store format.

use std::collections::BTreeMap;

use kibar_core::model::ids::{EntryId, IconId, SourceId};
use kibar_core::model::job::{Job, Sent};
use kibar_core::model::records::{Delete, Entry, Icon, SourceState, Story};
use kibar_core::model::rule::Wait;
use kibar_core::politeness::host::HostState;
use kibar_core::sources::page::{Attempts, PageFacts, Wanted};
use kibar_core::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// Names this history of changes. `restore` begins a new one.
    pub epoch: u64,
    pub seq: u64,
    /// Deletions up to this `seq` are forgotten.
    pub horizon: u64,
    pub last_source: u64,
    pub last_story: u64,
    /// Set while a process may be sending, so that the next can tell an unclean stop.
    pub is_open: bool,
    pub recovered_at: Time,
    pub counts: Counts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// By state.
    pub sources: BTreeMap<SourceState, u64>,
    pub entries: u64,
    pub icons: u64,
    pub stories: u64,
    /// Pages, icons, sitemaps and hub requests that wait on disk for their turn.
    pub waiting: u64,
}

/// The latest change to one record. Sources change on every poll, so they live under keys of their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Source(SourceId),
    Entry(Box<Entry>),
    Icon(Icon),
    Story(Story),
    Delete(Delete),
}

/// Changes in order of `seq`, stored and compressed together.
pub type Block = Vec<(u64, Change)>;

#[derive(Default, Serialize, Deserialize)]
pub struct HostRecord {
    pub state: HostState,
    /// The latest requests. When they fill a chunk they move to the journal.
    pub tail: Vec<Sent>,
    pub chunks: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Page {
    Waiting {
        entries: Vec<(EntryId, Wanted)>,
        attempts: Attempts,
        /// Set while it rests between attempts.
        rest: Option<Wait>,
    },
    Read(PageFacts),
    Failed {
        until: Time,
    },
}

#[derive(Serialize, Deserialize)]
pub enum SiteIcon {
    Looking { untried: Vec<Url>, sources: Vec<SourceId> },
    Known { icon: Option<IconId>, until: Time },
}

#[derive(Serialize, Deserialize)]
pub struct IconUse {
    pub seq: u64,
    /// The sources and sites that refer to it.
    pub holders: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StoryMark {
    pub seq: u64,
    /// How many sites covered it when its brief was made.
    pub briefed_sites: u32,
    /// How many covered it when the model last answered about it.
    pub asked_sites: u32,
}

/// What is to be done at a stored moment.
#[derive(Serialize, Deserialize)]
pub enum Timer {
    Retry(Box<Job>),
    ForgetPage(u64),
    ForgetPreview(u64),
    ForgetIcon(String),
    /// The deletions within this range of `seq`.
    ForgetDeletions(u64, u64),
    /// Unless it has been asked for something lately.
    ForgetHost(String),
    AskHub(u128),
}

/// A preview's entries, or why there are none.
pub type Preview = (Time, Result<Vec<Entry>, String>);
