//! Checks the policy from the sites' side. It knows only the published promises and the requests as they arrived,
//! and shares no code with the rules.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use kibar_core::time::{DAY, HOUR, MINUTE, SECOND, Time};

use super::sites::{Answer, RobotsFile, platform_of};

/// A node that is killed may lose an answer that ended this shortly before, since its store flushes twice a second.
const UNFLUSHED: Duration = Duration::from_millis(600);
/// A refusal is flushed at once.
const UNFLUSHED_REFUSAL: Duration = Duration::from_millis(10);

/// One profile, as its bot page states it.
#[derive(Clone, Copy)]
pub struct Promises {
    pub feed_gap: Duration,
    pub delay_cap: Duration,
    pub pages_per_round: usize,
    pub longest_interval: Duration,
    pub is_strict: bool,
}

pub const READER: Promises = Promises {
    feed_gap: SECOND,
    delay_cap: MINUTE,
    pages_per_round: 100,
    longest_interval: Duration::from_hours(12),
    is_strict: false,
};
pub const AGGREGATOR: Promises = Promises {
    feed_gap: Duration::from_secs(3),
    delay_cap: DAY,
    pages_per_round: 20,
    longest_interval: INTERVAL,
    is_strict: true,
};
const PLATFORM_GAP: Duration = Duration::from_millis(100);
const INTERVAL: Duration = Duration::from_mins(15);

/// One line of a site's log.
pub struct Visit {
    pub site: usize,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub at: Time,
    pub ended: Time,
    pub answer: Answer,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Robots,
    Source,
    Page,
    Icon,
}

#[derive(Default)]
struct UrlLog {
    /// Before this time, by this rule, the URL must not be asked for.
    barred: Option<(Time, &'static str)>,
    failures: u32,
    etag: Option<String>,
    /// The ETag and the body of the last document, if that was cut short.
    cut: Option<(String, Vec<u8>)>,
    /// Whether it has sent a whole document, with a date, in answer to that document's own ETag.
    ignores_etag: bool,
}

impl UrlLog {
    fn objects_to(&self, etag: Option<&String>, date: Option<&String>) -> bool {
        let is_apache = self.etag.as_ref().is_some_and(|etag| etag.ends_with("-gzip"));
        match &self.etag {
            None => self.cut.as_ref().is_some_and(|(cut_etag, _)| etag == Some(cut_etag)),
            Some(_) if is_apache => date.is_none() || self.ignores_etag && etag.is_some(),
            Some(own) => etag != Some(own),
        }
    }

    fn learn_validators(&mut self, answer: &Answer, sent_etag: Option<&String>) {
        let Some(etag) = answer.reply.head.text("etag").map(String::from) else { return };
        let is_first_cut = answer.is_cut && self.cut.as_ref().is_none_or(|(_, body)| *body != answer.reply.body);
        let has_date = answer.reply.head.text("last-modified").is_some();
        self.ignores_etag |= has_date && !answer.is_cut && self.cut.is_none() && sent_etag == Some(&etag);
        self.cut = answer.is_cut.then(|| (etag.clone(), answer.reply.body.clone()));
        self.etag = (!is_first_cut).then_some(etag);
    }
}

#[derive(Default)]
struct SiteLog {
    /// The latest visit. What it taught the node counts once the node has surely stored it.
    latest: Option<Visit>,
    last_ended: Time,
    last_source: Time,
    last_page: Time,
    pages: Vec<Time>,
    robots: Option<RobotsFile>,
    /// Until when the last answer about robots.txt may be relied on, and whether it was a failure.
    robots_known: Option<(Time, bool)>,
    paused: Option<(Time, &'static str)>,
    slowed_until: Time,
    refusals: u32,
    failed_sources: HashSet<String>,
    /// The path of the last answer, if that was a 503 with Retry-After.
    unavailable: Option<String>,
    urls: HashMap<String, UrlLog>,
    blocked_since: Option<Time>,
}

pub struct Auditor {
    pub promises: Promises,
    sites: Vec<SiteLog>,
    /// The first breach of each rule.
    pub violations: BTreeMap<&'static str, String>,
    pub requests: u64,
    /// When each post first reached the node, by site, feed and number.
    pub delivered: HashMap<(usize, usize, usize), Time>,
    /// When each feed last answered well.
    pub polled: HashMap<String, Time>,
    /// Each time that each feed has answered well.
    pub good_polls: BTreeMap<String, Vec<Time>>,
    /// The feeds whose last poll is known to have gone well.
    well: HashSet<String>,
    /// The site and the start of the latest request to each platform.
    platforms: HashMap<usize, (usize, Time)>,
}

fn kind(path: &str) -> Option<Kind> {
    match path.split('/').nth(1)? {
        "robots.txt" => Some(Kind::Robots),
        "feed" => Some(Kind::Source),
        "post" => Some(Kind::Page),
        "favicon.ico" | "apple-touch-icon.png" | "apple-touch-icon-precomposed.png" => Some(Kind::Icon),
        _ => None,
    }
}

fn doubled(first: Duration, times: u32, cap: Duration) -> Duration {
    (first * 2_u32.pow(times.min(20))).min(cap)
}

impl Promises {
    pub fn forbids(self, file: RobotsFile, path: &str) -> bool {
        match file {
            RobotsFile::NotKibar => true,
            RobotsFile::NoCrawlers => self.is_strict || !path.ends_with("/rss"),
            RobotsFile::NoPages => path.starts_with("/post/"),
            RobotsFile::Missing | RobotsFile::Delay(_) => false,
        }
    }
}

impl Auditor {
    pub fn new(promises: Promises, sites: usize) -> Self {
        Self {
            promises,
            sites: (0..sites).map(|_| SiteLog::default()).collect(),
            violations: Default::default(),
            requests: 0,
            delivered: Default::default(),
            polled: Default::default(),
            good_polls: Default::default(),
            well: Default::default(),
            platforms: Default::default(),
        }
    }

    /// Returns a feed that has had under 90% of the polls that it gets when it has no broken neighbours. Jitter may
    /// cost it one more.
    pub fn harmed_by_neighbours(&self, without_them: &Self) -> Option<String> {
        without_them.good_polls.iter().find_map(|(path, alone)| {
            let (polls, alone) = (self.good_polls.get(path).map_or(0, Vec::len), alone.len());
            (10 * (polls + 1) < 9 * alone).then(|| format!("{path} had {polls} polls, and {alone} without them"))
        })
    }

    pub fn block(&mut self, site: usize, now: Time) {
        self.sites[site].blocked_since = Some(now);
    }

    /// The node went away, which a site sees as dropped connections.
    pub fn node_stopped(&mut self, now: Time, was_killed: bool) {
        for site in 0..self.sites.len() {
            let log = &mut self.sites[site];
            log.last_ended = log.last_ended.min(now);
            log.last_source = log.last_source.min(now);
            log.last_page = log.last_page.min(now);
            let is_stored = |visit: &Visit| match visit.answer.reply.head.status {
                _ if !was_killed => visit.ended <= now,
                429 => visit.ended + UNFLUSHED_REFUSAL <= now,
                _ => visit.ended + UNFLUSHED <= now,
            };
            match log.latest.take() {
                Some(visit) if is_stored(&visit) => self.learn(visit),
                // Whether the node knows of it cannot be told, so nothing is held against it either way.
                Some(visit) => {
                    log.pages.pop_if(|_| kind(&visit.path) == Some(Kind::Page));
                    log.urls.remove(&visit.path);
                    self.well.remove(&visit.path);
                    log.refusals = 0;
                    log.unavailable = None;
                    log.failed_sources.clear();
                    if visit.path == "/robots.txt" && visit.ended <= now {
                        log.robots = None;
                        log.robots_known = Some((now + 2 * DAY, false));
                    }
                }
                None => {}
            }
        }
    }

    pub fn see(&mut self, visit: Visit) {
        self.requests += 1;
        if let Some(earlier) = self.sites[visit.site].latest.take() {
            self.learn(earlier);
        }
        for rule in self.breaches(&visit) {
            self.violations.entry(rule).or_insert_with(|| format!("{}.test{} at {}", visit.site, visit.path, visit.at));
        }
        self.platforms.extend(platform_of(visit.site).map(|platform| (platform, (visit.site, visit.at))));
        let log = &mut self.sites[visit.site];
        log.last_ended = visit.ended;
        match kind(&visit.path) {
            Some(Kind::Source) => log.last_source = visit.ended,
            Some(Kind::Page | Kind::Icon) => log.last_page = visit.ended,
            _ => {}
        }
        log.pages.retain(|at| *at + INTERVAL > visit.at);
        log.pages.extend((kind(&visit.path) == Some(Kind::Page)).then_some(visit.at));
        log.latest = Some(visit);
    }

    fn breaches(&self, visit: &Visit) -> Vec<&'static str> {
        let log = &self.sites[visit.site];
        let promises = self.promises;
        let at = visit.at;
        let Some(kind) = kind(&visit.path) else {
            return vec![if visit.path == "/archive" { "sitemaps" } else { "scope" }];
        };
        let url = log.urls.get(&visit.path);
        let header = |name: &str| visit.headers.get(name);
        let delay =
            if let Some(RobotsFile::Delay(seconds)) = log.robots { SECOND * seconds as u32 } else { Duration::ZERO };
        let is_robots = kind == Kind::Robots;
        let is_source = kind == Kind::Source;
        let is_forbidden = !is_robots && log.robots.is_some_and(|file| promises.forbids(file, &visit.path));
        let last_on_platform = platform_of(visit.site).and_then(|platform| self.platforms.get(&platform));
        let checks = [
            ("platform", last_on_platform.is_some_and(|(site, last)| *site != visit.site && at < *last + PLATFORM_GAP)),
            (
                "user-agent",
                header("user-agent").is_none_or(|agent| agent != "Kibar/1.0")
                    || header("cookie").or(header("referer")).is_some(),
            ),
            ("one-at-a-time", at < log.last_ended),
            ("gap", at < log.last_ended + SECOND || is_source && at < log.last_source + promises.feed_gap),
            (
                "crawl-delay",
                at < log.last_ended + delay.min(promises.delay_cap)
                    || !is_robots && !is_source && at < log.last_page + delay,
            ),
            (
                "round",
                kind == Kind::Page
                    && log.pages.iter().filter(|page| **page + INTERVAL > at).count() >= promises.pages_per_round,
            ),
            ("robots-cache", !is_robots && log.robots_known.is_none_or(|(until, _)| at > until)),
            (
                "robots-unreachable",
                !is_robots && promises.is_strict && log.robots_known.is_some_and(|(_, has_failed)| has_failed),
            ),
            (if visit.path.ends_with("/rss") { "robots-feeds" } else { "robots-pages" }, is_forbidden),
            ("refusal", at < log.slowed_until && at < log.last_ended + 2 * SECOND),
            (
                "conditional",
                url.is_some_and(|url| url.objects_to(header("if-none-match"), header("if-modified-since"))),
            ),
            ("publisher", log.blocked_since.is_some_and(|since| at > since + SECOND)),
        ];
        let waits =
            [log.paused, url.and_then(|url| url.barred)].into_iter().flatten().map(|(until, rule)| (rule, at < until));
        checks.into_iter().chain(waits).filter(|(_, is_broken)| *is_broken).map(|(rule, _)| rule).collect()
    }

    /// What a visit obliges the node to from now on.
    fn learn(&mut self, Visit { site, path, headers, ended, answer, .. }: Visit) {
        let Some(kind) = kind(&path) else { return };
        let log = &mut self.sites[site];
        let head = &answer.reply.head;
        let url = log.urls.entry(path.clone()).or_default();
        let retry_after = head.text("retry-after").map(|seconds| SECOND * seconds.parse().unwrap());
        let is_good = head.status == 304
            || answer.posts.is_some()
            || answer.robots.is_some()
            || head.status == 200 && kind != Kind::Source;
        url.failures = if is_good || head.is_redirect() { 0 } else { url.failures + 1 };
        let ladder = |first| doubled(first, url.failures.saturating_sub(1), DAY);
        let (wait, rule) = match (kind, head.status) {
            (Kind::Robots, _) if is_good => (DAY, "robots-cache"),
            (Kind::Robots, _) => (ladder(INTERVAL), "robots-unreachable"),
            (Kind::Source, 410) if !answer.is_temporary => (999 * DAY, "redirect"),
            (Kind::Source, _) if url.failures == 0 => (INTERVAL, "cadence"),
            (Kind::Source, _) if retry_after > Some(ladder(INTERVAL)) => (retry_after.unwrap(), "retry-after"),
            (Kind::Source, _) => (ladder(INTERVAL), "source-backoff"),
            (Kind::Icon, _) => (if is_good { 30 * DAY } else { Duration::ZERO }, "icons"),
            (Kind::Page, 200) => (999 * DAY, "page-once"),
            (Kind::Page, 403 | 404) => (30 * DAY, "page-permanent"),
            (Kind::Page, _) if url.failures > 4 => (30 * DAY, "page-transient"),
            (Kind::Page, _) if retry_after.is_some() => (retry_after.unwrap(), "page-refused"),
            (Kind::Page, 429 | 503) if url.failures == 4 => (7 * DAY, "page-refused"),
            (Kind::Page, _) => (if url.failures == 4 { HOUR } else { ladder(30 * SECOND) }, "page-transient"),
        };
        url.barred = Some((ended + wait, rule));
        if kind == Kind::Robots {
            log.robots = answer.robots.or(log.robots);
            log.robots_known = Some((ended + if is_good { DAY } else { wait.mul_f64(1.1) }, !is_good));
        }
        if kind == Kind::Source && is_good {
            url.learn_validators(&answer, headers.get("if-none-match"));
            self.polled.insert(path.clone(), ended);
            self.good_polls.entry(path.clone()).or_default().push(ended);
        }
        let was_well = !head.is_redirect() && self.well.remove(&path);
        if kind == Kind::Source && is_good {
            self.well.insert(path.clone());
        }
        if let Some((owner, feed, posts)) = answer.posts {
            posts.for_each(|post| _ = self.delivered.entry((owner, feed, post)).or_insert(ended));
        }

        if head.status == 429 && path.contains("/private/") {
            log.paused = Some((ended + 30 * SECOND, "refusal"));
        } else if head.status == 429 || head.status == 403 && self.promises.is_strict && kind == Kind::Source {
            // A URL that refused before may be the odd one out, which escalates nothing.
            let is_new = url.failures == 1;
            log.refusals += u32::from(is_new);
            let pause = retry_after.unwrap_or(doubled(30 * SECOND, log.refusals.saturating_sub(1), DAY));
            log.paused = Some((ended + pause, "refusal"));
            log.slowed_until = if is_new { ended + 6 * HOUR } else { log.slowed_until };
        } else if kind != Kind::Robots && is_good {
            log.refusals = 0;
        }
        let unavailable_for = if head.status == 503 { retry_after } else { None };
        match unavailable_for {
            Some(asked) if log.unavailable.replace(path.clone()).is_some_and(|last| last != path) => {
                log.paused = Some((ended + asked, "retry-after"));
            }
            None if kind != Kind::Robots => log.unavailable = None,
            _ => {}
        }
        match (kind, head.status) {
            (Kind::Source, 0 | 500..) if was_well => {
                log.failed_sources.insert(path);
                log.paused = (log.failed_sources.len() >= 5).then_some((ended + MINUTE, "host-down")).or(log.paused);
            }
            (Kind::Robots, _) | (_, 0 | 500..) => {}
            _ => log.failed_sources.clear(),
        }
    }
}
