//! The stored rows that have no module of their own.
//!
//! A stored type gains a field at its end, with `#[serde(default)]`. Its other fields keep their order, and the
//! variants of a stored enum keep their names.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::Config;
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::fault::Fault;
use crate::model::ids::{EntryId, IconId, SourceId, StoryId};
use crate::model::job::{Job, Lane, Task};
use crate::model::page::PageFacts;
use crate::model::records::{Brief, Delete, DeleteReason, Outlet, RecordType, Story};
use crate::model::rule::Wait;
use crate::model::whereabouts::{Area, Whereabouts};
use crate::politeness::withdrawal::Occurrence;
use crate::sources::page::{Attempts, Wanted};
use crate::text::digest;
use crate::time::Time;
use crate::urls;

/// What one run of the node leaves for the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunState {
    /// Set while a process may be sending or showing new ids, so that the next can tell an unclean stop.
    pub is_open: bool,
    /// When the node came back from its last unclean stop.
    pub recovered_at: Time,
    /// Whether it is certain that no entry holds an article's text.
    #[serde(default)]
    pub is_free_of_text: bool,
}

/// What the node did in one minute, for the console's charts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Minute {
    pub at: Time,
    pub requests: u64,
    pub failures: u64,
    /// The longest that a poll started late, in seconds.
    pub lag: f64,
}

/// An origin, under the name of the host actor that owns it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostOrigin {
    pub host: String,
    pub origin: String,
}

impl HostOrigin {
    pub fn of(url: &Url, config: &Config) -> Self {
        Self { host: config.owner_of(url), origin: urls::origin(url) }
    }
}

/// Where a job stands in its host's stored queue. The lowest rank goes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePlace {
    pub host: String,
    pub lane: Lane,
    pub rank: u64,
    pub task: u64,
}

impl QueuePlace {
    pub fn of(host: &str, job: &Job) -> Self {
        let lane = job.lane();
        let date = job.dated.micros().max(0) as u64;
        // The newest entry's page is read first.
        let rank = if lane == Lane::Pages { u64::MAX - date } else { date };
        Self { host: host.to_owned(), lane, rank, task: task_digest(&job.task) }
    }

    pub fn of_page(host: String, rank: u64, page: u64) -> Self {
        Self { host, lane: Lane::Pages, rank, task: page }
    }
}

/// Tells apart the tasks of one lane. Stored queues depend on it, so it must not change within a format.
fn task_digest(task: &Task) -> u64 {
    match task {
        Task::Robots(url) => digest(url.as_str()),
        Task::Poll(source) | Task::Delivery(source) | Task::NewAddress(source) => source.number,
        Task::Child(source, child) => digest(source.number.to_le_bytes()) ^ child,
        Task::Icon(site) => digest(site),
        Task::Hub(token) => digest(token.to_le_bytes()),
        Task::Page(number) | Task::Inquiry(number) | Task::Verdict(number) => *number,
    }
}

/// What is to be done at a stored moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Timer {
    Retry(Box<Job>),
    ForgetPage(u64),
    ForgetPreview(u64),
    ForgetIcon(String),
    /// Unless it has been asked for something lately.
    ForgetHost(String),
    AskHub(u128),
    ContinueRemoval(SourceId),
    ContinuePurge(SourceId),
    /// With the page's place in its host's queue.
    GiveUpPage {
        host: String,
        rank: u64,
        page: u64,
    },
    /// The entries of a source that has become private are to follow, from this one back.
    ContinueHiding(EntryId),
}

impl Timer {
    /// Returns the timer that ends a page's wait for its first attempt, if the job is such a page.
    pub fn to_give_up(place: &QueuePlace, job: &Job) -> Option<(TimerId, Self)> {
        let at = job.given_up_at()?;
        let timer = Self::GiveUpPage { host: place.host.clone(), rank: place.rank, page: place.task };
        Some((TimerId::of(at, &timer), timer))
    }
}

/// Equal timers for one moment are one timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerId {
    pub at: Time,
    pub digest: u64,
}

impl TimerId {
    pub fn of(at: Time, timer: &Timer) -> Self {
        // Stored timers are keyed by these names and numbers, so they must not change within a format.
        let (name, number) = match timer {
            Timer::Retry(job) => (job.lane().stored_name(), task_digest(&job.task)),
            Timer::ForgetPage(key) => ("forget page", *key),
            Timer::ForgetPreview(key) => ("forget preview", *key),
            Timer::ForgetIcon(site) => ("forget icon", digest(site)),
            Timer::ForgetHost(host) => ("forget host", digest(host)),
            Timer::AskHub(token) => ("ask hub", digest(token.to_le_bytes())),
            Timer::ContinueRemoval(source) => ("continue removal", source.number),
            Timer::ContinuePurge(source) => ("continue purge", source.number),
            Timer::ContinueHiding(entry) => ("continue hiding", entry.source),
            Timer::GiveUpPage { host, page, .. } => ("give up page", digest(host) ^ page),
        };
        Self { at, digest: digest([name.as_bytes(), &number.to_le_bytes()].concat()) }
    }
}

/// An article page that waits to be read, or how reading it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ArticlePage {
    Waiting {
        entries: Vec<(EntryId, Wanted)>,
        attempts: Attempts,
        /// Set while it rests between attempts.
        rest: Option<Wait>,
        /// The entries that are to get its article.
        #[serde(default)]
        article_for: Vec<EntryId>,
    },
    Read(PageFacts),
    Failed {
        until: Time,
    },
}

impl ArticlePage {
    pub fn waiting(entries: Vec<(EntryId, Wanted)>, article_for: Vec<EntryId>) -> Self {
        Self::Waiting { entries, attempts: Attempts::default(), rest: None, article_for }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CachedPreview {
    pub until: Time,
    /// The entries, or why there are none.
    pub result: Result<Vec<StoredEntry>, String>,
    #[serde(default)]
    pub fault: Option<Fault>,
    /// The feed's own.
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub url: Option<String>,
}

/// The search for a site's icon, or its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SiteIcon {
    Looking { untried: Vec<Url>, sources: Vec<SourceId> },
    Known { icon: Option<IconId>, until: Time },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredStory {
    pub id: StoryId,
    pub entries: Vec<EntryId>,
    /// One for each site that covers the story.
    pub outlets: Vec<Outlet>,
    pub brief: Option<Brief>,
    pub updated: Time,
    /// How many sites covered it when its brief was made.
    pub briefed_sites: u32,
    /// How many covered it when the model last answered about it.
    pub asked_sites: u32,
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub image: Option<String>,
    /// How many of its sites wrote their own text.
    #[serde(default)]
    pub reports: u32,
    #[serde(default)]
    pub started: Time,
    /// Its rank in the order `top`.
    #[serde(default)]
    pub heat: Time,
    /// The entries that its brief was made from.
    #[serde(default)]
    pub briefed_from: Vec<EntryId>,
    #[serde(default)]
    pub edits: StoryEdits,
}

/// What an editor has done to a story.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoryEdits {
    pub title: Option<String>,
    pub hides_brief: bool,
    pub detached: Vec<EntryId>,
    pub merged: Vec<MergedStory>,
}

/// A story as it was when an editor merged it into another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergedStory {
    pub id: StoryId,
    pub entries: Vec<EntryId>,
    pub title: Option<String>,
    pub hides_brief: bool,
}

impl StoredStory {
    /// The story under which the grouper is to know an entry. Merged ones stay apart there, since a later report
    /// resembles one of them and not their sum.
    pub fn grouped_under(&self, entry: EntryId) -> StoryId {
        self.edits.merged.iter().find(|merged| merged.entries.contains(&entry)).map_or(self.id, |merged| merged.id)
    }

    pub fn record(&self) -> Story {
        Story {
            id: self.id,
            entries: self.entries.clone(),
            sources: self.outlets.clone(),
            brief: if self.edits.hides_brief { None } else { self.brief.clone() },
            updated: self.updated,
            title: self.edits.title.clone().or_else(|| self.title.clone()),
            image: self.image.clone(),
            sites: self.outlets.len(),
            reports: self.reports as usize,
            started: self.started,
        }
    }
}

/// A deletion as it is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredDeletion {
    pub id: String,
    pub of: RecordType,
    pub reason: DeleteReason,
    /// An expired entry leaves these two, so that a takedown can still find it.
    #[serde(default)]
    pub link: Option<String>,
    #[serde(default)]
    pub article: Article,
    /// The story that a merged one went into.
    #[serde(default)]
    pub into: Option<StoryId>,
}

impl StoredDeletion {
    pub fn new(id: impl ToString, of: RecordType, reason: DeleteReason) -> Self {
        Self { id: id.to_string(), of, reason, link: None, article: Article::default(), into: None }
    }

    pub fn into_record(self) -> Delete {
        Delete { id: self.id, of: self.of, reason: self.reason, into: self.into }
    }

    pub fn expired_entry(&self) -> Option<Occurrence> {
        if self.reason != DeleteReason::Expired {
            return None;
        }
        let entry = self.id.parse().ok()?;
        let link = self.link.as_ref().and_then(|link| link.parse().ok());
        Some(Occurrence { entry, link, article: self.article, identity: [0; 2], title: None, date: None })
    }

    /// Where a takedown may look for it.
    pub fn areas(&self) -> Vec<Area> {
        if self.reason != DeleteReason::Expired {
            return Vec::new();
        }
        let Ok(entry) = self.id.parse::<EntryId>() else { return Vec::new() };
        Whereabouts::of(self.link.as_deref(), self.article)
            .areas()
            .chain([Area::of_source(entry.source_id())])
            .collect()
    }
}

/// The `seq` up to which entries had been grouped into stories at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub at: Time,
    pub seq: u64,
}
