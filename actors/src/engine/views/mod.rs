//! What commands and routes answer with. These fields are public names.

mod status;

use kibar_core::http::Head;
use kibar_core::model::fault::{ErrorCode, Fault};
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::journal::Sent;
use kibar_core::model::records::{Entry, SourceKind, SourceRecord, Story, Subscription};
use kibar_core::model::rule::Rule;
use kibar_core::model::warning::Warning;
use kibar_core::outcome::commands::Subscribed;
use kibar_core::parse::Document;
use kibar_core::parse::page::Offer;
use kibar_core::politeness::publisher::{PublisherRequest, StandingRequest};
use kibar_core::politeness::robots::{Group, Robots, RobotsCopy};
use kibar_core::politeness::withdrawal::Withdrawal;
use kibar_core::sources::warnings::Warnings;
use kibar_core::time::{DAY, Time};
use kibar_core::urls;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

pub use kibar_store::Counts;
pub use status::{Concern, NodeView, Status, Topic, WebhookView};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Paged<T> {
    /// The rows of this page.
    pub items: Vec<T>,
    /// Pass it as `after` for the next page. The last page has none.
    pub next: Option<String>,
}

impl<T> Paged<T> {
    /// A list that fits in one page.
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceView {
    #[serde(flatten)]
    pub record: SourceRecord,
    /// Its subscribers. If a ref was given, only that one.
    pub refs: Vec<String>,
    /// How many polls in a row have failed.
    pub failures: u32,
    /// When its last poll ended.
    pub last_poll: Option<Time>,
    /// The HTTP status of that poll.
    pub last_status: Option<u16>,
    /// Why it fails or is stopped.
    pub last_error: Option<String>,
    /// The earliest time of its next poll.
    pub next_at: Option<Time>,
    /// The date of its newest entry.
    pub last_entry_at: Option<Time>,
    /// The rule that sets `next_at`, or that stops the source.
    pub rule: Rule,
    /// The interval that `edit` gave it, like `2h`.
    pub interval: Option<String>,
    /// Whether the article is taken from the page of each new entry.
    pub full_text: bool,
    /// The subscription of the ref that was given.
    pub subscription: Option<Subscription>,
    /// Present while it would be polled but for a pause of its host.
    pub host_paused_until: Option<Time>,
    /// Whether `edit` has paused it. Its `state` shows a publisher's request before that.
    pub paused: bool,
    /// Where redirects led its last poll, if that failed.
    pub failed_at: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostView {
    /// The name of its actor.
    pub host: String,
    /// Present while nothing is sent to it.
    pub paused_until: Option<Time>,
    /// The rule behind the pause.
    pub rule: Option<Rule>,
    /// Present while none of its pages is read.
    pub pages_paused_until: Option<Time>,
    /// A factor on its gaps and intervals; 1 is none.
    pub slowdown: u32,
    /// In seconds.
    pub crawl_delay: Option<f64>,
    /// How many requests wait for it.
    pub queued: usize,
    /// When its last request ended.
    pub last_request: Option<Time>,
    /// Its robots.txt, for each origin.
    pub robots: Vec<RobotsView>,
    /// The domain whose hosts share a pace and a pause with it. The pause and the slowdown above include that domain's.
    pub platform: Option<String>,
    /// How long the polls that wait will take, if that is over a minute.
    pub behind_seconds: Option<u64>,
    /// Present while that is longer than an interval: what to do about it.
    pub crowded: Option<String>,
    /// The gaps that we keep there and why, in words.
    pub pace: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RobotsView {
    /// The scheme, name and port that it speaks for.
    pub origin: String,
    /// Which of its groups applies to the bot.
    pub group: Group,
    /// In seconds.
    pub crawl_delay: Option<f64>,
    /// When it was read.
    pub read_at: Time,
    /// When it is to be read again.
    pub expires_at: Time,
    /// Why it could not be read.
    pub error: Option<String>,
}

impl RobotsView {
    pub(super) fn of(origin: String, copy: RobotsCopy) -> Self {
        Self {
            origin,
            group: copy.rules.group,
            crawl_delay: copy.rules.crawl_delay.map(|delay| delay.as_secs_f64()),
            read_at: copy.read_at,
            expires_at: copy.expires_at,
            error: copy.error,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RobotsVerdict {
    /// The URL that was judged.
    pub url: String,
    /// Whether robots.txt allows it.
    pub allowed: bool,
    /// Which of its groups applies.
    pub group: Group,
    /// The number of the line that decides.
    pub line: Option<u32>,
    /// In seconds.
    pub crawl_delay: Option<f64>,
    /// The line that decides, in words.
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
    /// The URL, redacted if it is private.
    pub url: String,
    /// Whether the rules let it be fetched.
    pub allowed: bool,
    /// The earliest time of its next request.
    pub next_at: Option<Time>,
    /// The rule that decides.
    pub rule: Rule,
    /// The explanation, in words.
    pub reason: String,
    /// The source's warnings.
    pub warnings: Vec<Warning>,
}

/// What became of one URL of an import.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// As it was given, but redacted if it is private.
    pub url: String,
    /// Its source, unless it was rejected.
    pub id: Option<SourceId>,
    /// Whether the source is new to the node.
    pub status: ImportStatus,
    /// Why it was rejected.
    pub error: Option<String>,
    /// The subscription of the ref that was given.
    pub subscription: Option<Subscription>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImportStatus {
    Added,
    Known,
    Rejected,
}

impl ImportStatus {
    pub(super) fn of(subscribed: &Subscribed) -> Self {
        if subscribed.is_new { Self::Added } else { Self::Known }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Added {
    #[serde(flatten)]
    pub source: SourceRecord,
    /// Whether the source is new to the node.
    pub status: ImportStatus,
    /// How many entries the source has.
    pub entries: usize,
    /// The subscription of the ref that was given.
    pub subscription: Option<Subscription>,
    /// The other sources that the web page offers.
    pub others: Vec<Offered>,
}

/// A source that a web page offers.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Offered {
    /// The source's URL.
    pub url: String,
    /// The title that the page or the feed gives it.
    pub title: Option<String>,
    /// Whether it is a feed or a sitemap.
    pub kind: SourceKind,
}

impl From<Offer> for Offered {
    fn from(offer: Offer) -> Self {
        Self { url: offer.url.into(), title: offer.title, kind: offer.kind }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Previewed {
    /// The feed's own URL, which may be another than the one that was given.
    pub url: Option<String>,
    /// The feed's own title.
    pub title: Option<String>,
    #[serde(flatten)]
    pub entries: Paged<Entry>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    /// The source's id.
    pub id: SourceId,
    /// False while other refs, or the subscribers of a source that is held in its favour, keep the source.
    pub removed: bool,
    /// How many subscribers it still has.
    pub refs_left: usize,
    /// The subscription that has ended.
    pub subscription: Option<Subscription>,
}

/// What a catalogue's editor wants to know about a feed.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// Redacted if it is private.
    pub url: String,
    /// Whether it can be subscribed to.
    pub usable: bool,
    /// Why it cannot.
    pub error: Option<String>,
    /// The same cause, for a program.
    pub error_code: Option<ErrorCode>,
    /// The status of the site's answer, if that is of no use.
    pub upstream_status: Option<u16>,
    /// When it is worth trying again.
    pub retry_at: Option<Time>,
    /// Where redirects led.
    pub final_url: Option<String>,
    /// The name of its format.
    pub format: Option<String>,
    /// The feed's own title.
    pub title: Option<String>,
    /// How many items it lists.
    pub entries: usize,
    /// The date of its newest item.
    pub newest: Option<Time>,
    /// By the dates of its items.
    pub posts_per_day: Option<f64>,
    /// The ETag of its answer.
    pub etag: Option<String>,
    /// The Last-Modified of its answer.
    pub last_modified: Option<String>,
    /// The WebSub hub that it names.
    pub hub: Option<String>,
    /// What robots.txt says of it.
    pub robots: Option<RobotsVerdict>,
    /// What had to be mended to read it.
    pub repairs: Vec<String>,
    /// Those that it would have as a source.
    pub warnings: Vec<Warning>,
}

impl Checked {
    pub(super) fn reject(&mut self, fault: Fault) {
        self.usable = false;
        self.error = Some(fault.detail);
        self.error_code = Some(fault.code);
        self.upstream_status = fault.upstream_status;
        self.retry_at = fault.retry_at;
    }

    /// Fills in what the feed's answer says about it.
    pub(super) fn describe(&mut self, head: &Head, document: &Document, wall: Time) {
        let header = |name| head.bytes(name).map(|value| String::from_utf8_lossy(value).into_owned());
        self.etag = header("etag");
        self.last_modified = header("last-modified");
        self.format = Some(document.format.clone());
        self.title.clone_from(&document.title);
        self.hub = document.hub.as_ref().map(Url::to_string);
        self.repairs = document.repairs.iter().map(ToString::to_string).collect();
        self.entries = document.items.len();
        let dates = || document.items.iter().filter_map(|item| item.date());
        self.newest = dates().max();
        self.warnings = Warnings::of(document, wall).iter().collect();
        // The rate of a feed that has gone silent takes its silence in.
        let end = if self.warnings.contains(&Warning::Stale) { Some(wall) } else { self.newest };
        let span = end.zip(dates().min()).map(|(end, oldest)| end.since(oldest));
        let days = span.filter(|span| !span.is_zero()).map(|span| span.div_duration_f64(DAY));
        self.posts_per_day = days.map(|days| (dates().count() - 1) as f64 / days).filter(|rate| *rate > 0.0);
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublisherView {
    /// The site.
    pub host: String,
    /// `block`, `slow`, `prefer`, `no-briefs` or `withdraw`.
    pub request: String,
    /// For `slow`, the shortest time between polls of a source.
    pub interval: Option<String>,
    /// For `slow`, the shortest time between requests.
    pub gap: Option<String>,
    /// The preferred feed, or the withdrawn article.
    pub url: Option<String>,
    /// When it was applied.
    pub at: Time,
    /// Who asked, and how.
    pub note: Option<String>,
    /// The entry that `withdraw` was given.
    pub entry: Option<EntryId>,
    /// Whether a block has also deleted the site's entries, and keeps them out of other sites' feeds.
    pub purge: bool,
}

/// What `withdraw` has done.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Withdrawn {
    /// The article's URL.
    pub url: Option<String>,
    /// False after `undo`.
    pub withdrawn: bool,
    /// The entries that readers are told to delete, with those that had expired.
    pub entries: Vec<EntryId>,
}

impl PublisherView {
    pub(super) fn of_withdrawal(withdrawal: &Withdrawal) -> Self {
        Self {
            host: withdrawal.url.as_ref().map(urls::host_name).unwrap_or_default().into(),
            request: "withdraw".into(),
            interval: None,
            gap: None,
            url: withdrawal.url.as_ref().map(Url::to_string),
            at: withdrawal.at,
            note: withdrawal.note.clone(),
            purge: false,
            entry: withdrawal.entry,
        }
    }

    pub(super) fn of(host: &str, standing: &StandingRequest) -> Self {
        let mut view = Self {
            host: host.into(),
            request: standing.request.kind().to_string(),
            interval: None,
            gap: None,
            url: None,
            at: standing.at,
            note: standing.note.clone(),
            purge: standing.is_purge,
            entry: None,
        };
        match &standing.request {
            PublisherRequest::Block | PublisherRequest::NoBriefs => {}
            PublisherRequest::Slow { interval, gap } => {
                view.interval = Some(interval.to_string());
                view.gap = gap.map(|gap| gap.to_string());
            }
            PublisherRequest::Prefer { url } => view.url = Some(url.to_string()),
        }
        view
    }
}

/// A source after its `refresh`, or an entry.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Refreshed {
    Source(Box<SourceView>),
    Entry(Box<Entry>),
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EditedStory {
    /// The story as it is now. It is gone if fewer than two of its articles are left.
    pub story: Option<Story>,
}

/// The changed settings, by their names.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reloaded {
    /// These are in force now.
    pub applied: Vec<String>,
    /// The node goes on with the old values of these.
    pub needs_restart: Vec<String>,
    /// In a cluster, the name of the one node that this has reached.
    pub node: Option<String>,
    /// The other nodes, each of which needs a reload of its own.
    pub not_reached: Vec<String>,
}

/// The size of the store before and after `compact`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Compacted {
    /// The bytes that the store took before.
    pub bytes_before: u64,
    /// The bytes that it takes now.
    pub bytes_after: u64,
}

/// What was sent to a host lately.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Requests {
    /// The lines of the journal, oldest first.
    pub items: Vec<Sent>,
    /// Always null: the journal is given whole.
    pub next: Option<String>,
    /// Present if the journal has dropped lines of the time that was asked for. It is complete from this time on.
    pub whole_since: Option<Time>,
}
