//! The rows of format 1, as its release wrote them with postcard. These types never change.
//!
//! postcard writes no names, so the order of fields and variants is all that identifies them. Serialised with
//! MessagePack, a type is also the first version of its row in format 2.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Microseconds since 1970.
pub type Time = i64;
type Url = String;
/// A source's or a story's id.
pub type Id = (u64,);
pub type EntryId = (u64, u64);
pub type IconId = (u128,);
type Credentials = Vec<(String, String)>;

/// Derives what every type here needs.
macro_rules! frozen {
    ($($definition:item)+) => {$(
        #[derive(Serialize, Deserialize)]
        $definition
    )+};
}

frozen! {
    pub struct Meta {
        pub epoch: u64,
        pub seq: u64,
        pub horizon: u64,
        pub last_source: u64,
        pub last_story: u64,
        pub is_open: bool,
        pub recovered_at: Time,
        pub counts: Counts,
    }

    pub struct Counts { sources: BTreeMap<SourceState, u64>, entries: u64, icons: u64, stories: u64, waiting: u64 }

    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "lowercase")]
    enum SourceState { New, Active, Failing, Blocked, Held, Gone }

    #[serde(rename_all = "lowercase")]
    enum SourceKind { Feed, Sitemap }

    #[serde(rename_all = "kebab-case")]
    enum Rule {
        Scope, RobotsCache, RobotsPages, RobotsFeeds, RobotsUnreachable, Gap, CrawlDelay, Order, Round, Restart,
        Cadence, Redirect, Identity, SourceBackoff, RetryAfter, Refusal, HostDown, Offline, PageOnce, PagePermanent,
        PageTransient, PageRefused, Icons, Sitemaps, FirstAdd, Preview, Publisher, Websub, MinFree,
    }

    pub struct Wait { until: Time, rule: Rule }

    struct Denial { rule: Rule, reason: String, until: Option<Time> }

    pub struct Publishers(BTreeMap<String, Vec<StandingRequest>>);

    struct StandingRequest { request: PublisherRequest, at: Time, note: Option<String> }

    enum PublisherRequest { Block, Slow { interval: String, gap: Option<String> }, Prefer { url: Url } }

    pub struct Source {
        id: Id,
        #[serde(skip_serializing)]
        pub seq: u64,
        url: Url,
        former_urls: Vec<Url>,
        credentials: Option<Credentials>,
        #[serde(skip_serializing)]
        pub refs: Vec<String>,
        tags: Vec<String>,
        kind: Option<SourceKind>,
        title: Option<String>,
        site: Option<Site>,
        declared_icon: Option<String>,
        icon: Option<IconId>,
        icon_known_until: Time,
        validators: Validators,
        rhythm: Rhythm,
        hints: Hints,
        hub: Option<(String, String)>,
        subscription: Option<u128>,
        pushed_until: Time,
        next: Wait,
        round_due: Time,
        retry_after: Time,
        hop: Option<Hop>,
        moving: Option<(Url, u8)>,
        last_poll: Option<Time>,
        last_good_poll: Option<Time>,
        last_status: Option<u16>,
        last_error: Option<String>,
        failures: u32,
        gone: bool,
        same_as: Option<Id>,
        denied: Option<Denial>,
        publisher_stop: Option<(SourceState, String)>,
        last_entry_number: u64,
        #[serde(skip_serializing)]
        _oldest_unlisted: Option<Time>,
    }

    struct Site { url: String, host: String }

    struct Validators { etag: Option<Vec<u8>>, last_modified: Option<Vec<u8>>, body_digest: u64 }

    struct Rhythm { oldest: Time, newest: Time, hours: Vec<u8>, turnover: Option<Duration> }

    struct Hints { wait: Duration, skip_hours: u32 }

    struct Hop { url: Url, count: u8, permanent: bool, at_home: bool }

    /// Its digests are little-endian.
    pub struct Fingerprint {
        pub number: u64,
        pub seq: u64,
        pub guid: [u8; 8],
        pub link: [u8; 8],
        pub title_and_date: [u8; 8],
        pub digest: [u8; 8],
        pub date: Time,
        pub first_seen: Time,
        pub listed_in: Option<u64>,
        pub filled: bool,
    }

    pub enum Change { Source(Id), Entry(Box<Entry>), Icon(Icon), Story(Story), Delete(Delete) }

    pub struct Entry { pub id: EntryId, source: Id, pub fields: EntryFields, pub first_seen: Time }

    pub struct EntryFields {
        guid: Option<String>,
        url: Option<String>,
        title: Option<String>,
        summary: Option<String>,
        content: Option<String>,
        author: Option<String>,
        image: Option<String>,
        categories: Vec<String>,
        enclosures: Vec<Enclosure>,
        language: Option<String>,
        published: Option<Time>,
        updated: Option<Time>,
    }

    struct Enclosure { url: String, media_type: Option<String>, bytes: Option<u64>, seconds: Option<u64> }

    pub struct Icon { pub id: IconId, pub url: String, pub media_type: String, pub base64: String }

    pub struct IconUse { seq: u64, pub holders: u64 }

    pub enum SiteIcon { Looking { untried: Vec<Url>, sources: Vec<Id> }, Known { icon: Option<IconId>, until: Time } }

    pub struct Story {
        pub id: Id,
        pub entries: Vec<EntryId>,
        pub outlets: Vec<Outlet>,
        pub brief: Option<Brief>,
        pub updated: Time,
    }

    pub struct Outlet { name: String, title: String, url: String }

    pub struct Brief { bullets: [String; 3], method: BriefMethod }

    #[serde(rename_all = "lowercase")]
    enum BriefMethod { Model, Extract }

    pub struct StoryMark { seq: u64, pub briefed_sites: u32, pub asked_sites: u32 }

    pub struct Budget { calls: Vec<Time>, failures: u32, resting_until: Time }

    pub struct Delete { id: String, of: RecordType, reason: DeleteReason }

    #[serde(rename_all = "lowercase")]
    enum RecordType { Source, Entry, Icon, Story }

    #[serde(rename_all = "lowercase")]
    enum DeleteReason { Expired, Removed, Withdrawn }

    pub struct Host { pub state: HostState, pub latest: Vec<Sent>, pub journal_pages: u64 }

    pub struct HostState {
        #[serde(skip_serializing)]
        _version: u64,
        backoff: Backoff,
        pace: Pace,
        is_slow: bool,
    }

    struct Backoff {
        host: Refusals,
        pages: Refusals,
        down_until: Time,
        down_pauses: u32,
        failed: Vec<u64>,
        floors: Vec<(u64, Time)>,
    }

    struct Refusals {
        paused_until: Time,
        in_a_row: u32,
        doublings: u32,
        last_doubled: Time,
        last_refused: Time,
        urls: Vec<(u64, bool)>,
    }

    struct Pace { any: Time, source: Time, page: Time, origin: String, round: Vec<Time> }

    pub struct Sent {
        at: Time,
        url: String,
        kind: Kind,
        status: Option<u16>,
        error: Option<String>,
        bytes: u64,
        millis: u64,
        rule: Rule,
    }

    #[serde(rename_all = "lowercase")]
    enum Kind { Robots, Feed, Sitemap, Page, Icon, Hub }

    pub struct RobotsCopy {
        agent: String,
        rules: Robots,
        read_at: Time,
        expires_at: Time,
        failures: u32,
        error: Option<String>,
        resume: Option<Hop>,
    }

    struct Robots { group: Group, paths: Vec<PathRule>, crawl_delay: Option<Duration>, sitemaps: Vec<String> }

    #[serde(rename_all = "lowercase")]
    enum Group { Named, Star, None }

    struct PathRule { allow: bool, pattern: String, line: u32 }

    pub struct Job {
        task: Task,
        kind: Kind,
        hop: Hop,
        due: Wait,
        urgency: Urgency,
        dated: Time,
        credentials: Option<Credentials>,
    }

    enum Task {
        Robots(Url), Poll(Id), Child(Id, u64), Page(u64), Icon(String), Hub(u128), Delivery(Id), Inquiry(u64),
        Verdict(u64),
    }

    enum Urgency { Scheduled, Preview, FirstAdd }

    pub enum Timer {
        Retry(Box<Job>), ForgetPage(u64), ForgetPreview(u64), ForgetIcon(String), ForgetDeletions(u64, u64),
        ForgetHost(String), AskHub(u128),
    }

    pub enum Page {
        Waiting { entries: Vec<(EntryId, Wanted)>, attempts: Attempts, rest: Option<Wait> },
        Read(PageFacts),
        Failed { until: Time },
    }

    pub enum Wanted { Image, Everything }

    pub struct Attempts { failed: u8, rested: bool }

    pub struct PageFacts {
        title: Option<String>,
        description: Option<String>,
        image: Option<String>,
        author: Option<String>,
    }

    pub struct Preview { pub until: Time, pub result: Result<Vec<Entry>, String> }

    pub struct Child {
        url: Url,
        modified: Option<Time>,
        is_archive: bool,
        validators: Validators,
        is_queued: bool,
        last_asked: Time,
        covered_until: Time,
        failures: u32,
        not_before: Time,
        error: Option<String>,
    }

    pub struct Subscription {
        source: Id,
        hub: Url,
        topic: Url,
        secret: u128,
        is_leaving: bool,
        unverified: u32,
        next_at: Time,
    }
}

/// Returns today's type for an old one that has its shape.
pub fn upgrade<New: serde::de::DeserializeOwned>(old: &impl Serialize) -> crate::error::Result<New> {
    rmp_serde::from_slice(&rmp_serde::to_vec(old).map_err(crate::layout::codec::unreadable)?)
        .map_err(crate::layout::codec::unreadable)
}
