//! What commands and routes answer with. These fields are public names.

use kibar_core::model::ids::SourceId;
use kibar_core::model::records::SourceRecord;
use kibar_core::model::rule::Rule;
use kibar_core::politeness::publisher::{PublisherRequest, Publishers};
use kibar_core::politeness::robots::{Group, Robots};
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

pub use crate::store::values::Counts;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Paged<T> {
    pub items: Vec<T>,
    /// Pass it as `after` for the next page. The last page has none.
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceView {
    #[serde(flatten)]
    pub record: SourceRecord,
    pub refs: Vec<String>,
    pub failures: u32,
    pub last_poll: Option<Time>,
    pub last_status: Option<u16>,
    pub last_error: Option<String>,
    pub next_at: Option<Time>,
    /// The rule that sets `next_at`, or that stops the source.
    pub rule: Rule,
}

impl SourceView {
    pub(super) fn of(source: &Source, publishers: &Publishers) -> Self {
        let due = source.due(publishers);
        Self {
            record: source.record(),
            refs: source.refs.iter().filter(|key| !key.is_empty()).cloned().collect(),
            failures: source.failures,
            last_poll: source.last_poll,
            last_status: source.last_status,
            last_error: source.error(),
            next_at: due.map(|due| due.until),
            rule: due.map_or(source.rule(), |due| due.rule),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostView {
    pub host: String,
    pub paused_until: Option<Time>,
    /// The rule behind the pause.
    pub rule: Option<Rule>,
    pub pages_paused_until: Option<Time>,
    /// A factor on its gaps and intervals; 1 is none.
    pub slowdown: u32,
    /// In seconds.
    pub crawl_delay: Option<f64>,
    pub queued: usize,
    pub last_request: Option<Time>,
    pub robots: Vec<RobotsView>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RobotsView {
    pub origin: String,
    pub group: Group,
    pub crawl_delay: Option<f64>,
    pub read_at: Time,
    pub expires_at: Time,
    /// Why it could not be read.
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RobotsVerdict {
    pub url: String,
    pub allowed: bool,
    pub group: Group,
    /// The number of the line that decides.
    pub line: Option<u32>,
    pub crawl_delay: Option<f64>,
    pub reason: String,
}

impl RobotsVerdict {
    pub fn of(robots: &Robots, url: &Url) -> Self {
        let deciding = robots.deciding(url);
        Self {
            url: url.to_string(),
            allowed: deciding.is_none_or(|rule| rule.allow),
            group: robots.group,
            line: deciding.map(|rule| rule.line),
            crawl_delay: robots.crawl_delay.map(|delay| delay.as_secs_f64()),
            reason: deciding.map_or("no line applies".into(), ToString::to_string),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub url: String,
    pub allowed: bool,
    pub next_at: Option<Time>,
    pub rule: Rule,
    pub reason: String,
}

/// What became of one URL of an import.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub url: String,
    pub id: Option<SourceId>,
    pub status: ImportStatus,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImportStatus {
    Added,
    Known,
    Rejected,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Added {
    #[serde(flatten)]
    pub source: SourceRecord,
    pub status: ImportStatus,
    pub entries: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    pub id: SourceId,
    /// False while other refs keep the source.
    pub removed: bool,
    pub refs_left: usize,
}

/// What a catalogue's editor wants to know about a feed.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    pub url: String,
    pub usable: bool,
    pub error: Option<String>,
    /// Where redirects led.
    pub final_url: Option<String>,
    pub format: Option<String>,
    pub title: Option<String>,
    pub entries: usize,
    pub newest: Option<Time>,
    pub posts_per_day: Option<f64>,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    pub hub: Option<String>,
    pub robots: Option<RobotsVerdict>,
    pub repairs: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublisherView {
    pub host: String,
    /// `block`, `slow` or `prefer`.
    pub request: String,
    pub interval: Option<String>,
    pub gap: Option<String>,
    pub url: Option<String>,
    pub at: Time,
    pub note: Option<String>,
}

impl PublisherView {
    pub(super) fn of(host: &str, request: &kibar_core::politeness::publisher::StandingRequest) -> Self {
        let (name, interval, gap, url) = match &request.request {
            PublisherRequest::Block => ("block", None, None, None),
            PublisherRequest::Slow { interval, gap } => {
                ("slow", Some(interval.to_string()), gap.map(|gap| gap.to_string()), None)
            }
            PublisherRequest::Prefer { url } => ("prefer", None, None, Some(url.to_string())),
        };
        Self { host: host.into(), request: name.into(), interval, gap, url, at: request.at, note: request.note.clone() }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Whether a node is crawling. The figures from `started` on are that node's.
    pub running: bool,
    #[serde(flatten)]
    pub counts: Counts,
    pub paused_hosts: usize,
    pub store_bytes: u64,
    /// The number of the latest change.
    pub seq: u64,
    /// Why the node sends nothing, if it cannot.
    pub problem: Option<String>,
    pub started: Option<Time>,
    pub requests: u64,
    pub in_flight: usize,
    pub queued: usize,
    /// The longest that a poll started late in the latest busy minute.
    pub lag_seconds: f64,
}
