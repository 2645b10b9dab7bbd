//! A request that waits for its turn, and how it ended.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::ids::SourceId;
use super::rule::{Denial, Rule, Wait};
use crate::http::{Credentials, Failure, Head, Response};
use crate::limits::REDIRECTS;
use crate::time::{HOUR, Time, days};
use crate::urls;

/// How long a page may wait for its first attempt.
const PAGE_WAITS: Duration = days(7);
/// A shorter pause is not what makes the polls of a crowded host late.
pub(crate) const LONG_PAUSE: Duration = Duration::from_mins(10);

const CHALLENGE: &str = "the site's firewall answers with a bot challenge; sign your requests (bot.signing_keys), and \
                         ask the site to let in the addresses that your bot page publishes (bot.addresses)";

/// What is asked for, which decides the pace and the robots.txt rules. These are all that **scope** allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Robots,
    Feed,
    Sitemap,
    Page,
    Icon,
    Hub,
}

crate::display::display_as_name!(Kind);

impl Kind {
    pub fn is_source(self) -> bool {
        matches!(self, Self::Feed | Self::Sitemap)
    }

    pub(crate) fn is_page_or_icon(self) -> bool {
        matches!(self, Self::Page | Self::Icon)
    }

    /// The kind of a source that has not been read yet. One that is named like a sitemap gets a sitemap's stricter
    /// robots.txt rule from its first request on.
    pub fn of_unread(url: &Url) -> Self {
        let path = url.path().to_ascii_lowercase();
        let file = path.rsplit('/').next().unwrap_or_default().trim_end_matches(".gz");
        let is_list = file.ends_with(".xml") || file.ends_with(".txt");
        if file.contains("sitemap") && is_list { Self::Sitemap } else { Self::Feed }
    }
}

/// Whom the answer is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// The cache of the origin whose robots.txt this is.
    Robots(Url),
    Poll(SourceId),
    /// A child of a sitemap index, by the digest of its URL.
    Child(SourceId, u64),
    /// A page, by its key.
    Page(u64),
    /// The icon of an origin.
    Icon(String),
    /// A WebSub subscription, by its callback's token.
    Hub(u128),
    /// What a hub pushed for a source. It is the one task without a request.
    Delivery(SourceId),
    /// A command that waits for it.
    Inquiry(u64),
    /// A command that waits only for the origin's robots.txt to be fresh.
    Verdict(u64),
    /// The address that a source's feed says it has moved to.
    NewAddress(SourceId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Urgency {
    Scheduled,
    /// A person waits, but the pace is the scheduled one.
    Preview,
    /// A person waits for `add` or `check`.
    FirstAdd,
    /// A person has asked for this poll. It goes ahead of the others, and waits as long as they would.
    Refresh,
}

/// The queues of a host, in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lane {
    RobotsHops,
    People,
    Refreshes,
    FirstIcons,
    Hubs,
    Children,
    Polls,
    Icons,
    Pages,
}

impl Lane {
    /// The lanes whose jobs wait on disk. A host holds only the first job of each.
    pub const STORED: [Self; 5] = [Self::FirstIcons, Self::Hubs, Self::Children, Self::Icons, Self::Pages];

    /// Stored queues are keyed by these, so they must not change within a format.
    pub fn stored_name(self) -> &'static str {
        match self {
            Self::RobotsHops => "RobotsHops",
            Self::People => "People",
            Self::Refreshes => "Refreshes",
            Self::FirstIcons => "FirstIcons",
            Self::Hubs => "Hubs",
            Self::Children => "Children",
            Self::Polls => "Polls",
            Self::Icons => "Icons",
            Self::Pages => "Pages",
        }
    }
}

/// The line in which a request waits for its turn, by the **crowded** rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Line {
    /// At a platform: the hosts that have a `refresh`. They go first.
    Refresh,
    /// The polls of sources that last answered well. Each number stands for a quarter of the posts of the one before.
    Well(u8),
    Failing,
    #[default]
    NoPoll,
    /// The first polls of one ref's sources, by the digest of that ref.
    First(u64),
}

impl Line {
    /// For a source that answers well. As in **cadence**, patience goes as the square root of the time between posts.
    pub(crate) fn of_rate(posts_an_hour: f64) -> Self {
        Self::Well((2.0 - posts_an_hour.log2() / 2.0).round().clamp(0.0, 4.0) as u8)
    }

    /// How long a wait counts for as much as another line's patience does.
    pub(crate) fn patience(self) -> Duration {
        const OF_THE_BUSIEST: Duration = Duration::from_secs(675);
        match self {
            Self::Well(quietness) => OF_THE_BUSIEST * (1 << quietness),
            Self::Failing => OF_THE_BUSIEST * 32,
            Self::Refresh | Self::NoPoll | Self::First(_) => OF_THE_BUSIEST,
        }
    }

    pub(crate) fn is_well(self) -> bool {
        matches!(self, Self::Well(_))
    }

    pub(crate) fn is_first(self) -> bool {
        matches!(self, Self::First(_))
    }
}

/// How far a request has come along its redirects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub url: Url,
    pub count: u8,
    /// Whether every redirect so far was a 301 or 308.
    pub permanent: bool,
    /// Whether credentials may still go along.
    pub at_home: bool,
    /// Whether a redirect so far has come with a cookie.
    #[serde(default)]
    pub was_given_cookie: bool,
}

impl Hop {
    pub(crate) fn first(url: Url) -> Self {
        Self { url: urls::bare(url), count: 0, permanent: true, at_home: true, was_given_cookie: false }
    }

    /// The URL that a source at `first` may move to, if permanent redirects alone have led away from there.
    pub fn move_from(&self, first: &Url, is_private: bool) -> Option<&Url> {
        // Credentials would follow a move, so a private source moves only where they may go.
        (self.url != *first && self.permanent && (self.at_home || !is_private)).then_some(&self.url)
    }

    /// The **redirect** rule's next hop.
    pub fn follow(&self, head: &Head) -> Result<Self, String> {
        let was_given_cookie = self.was_given_cookie || head.bytes("set-cookie").is_some();
        if self.count >= REDIRECTS {
            let advice = "; the site seems to want its cookie back, and Kibar keeps none: \
                          ask the publisher for an address that needs no cookie";
            return Err(format!("more than {REDIRECTS} redirects{}", if was_given_cookie { advice } else { "" }));
        }
        let location = head.bytes("location").ok_or("a redirect that names no location")?;
        let location = percent_encoding::percent_encode(location, percent_encoding::CONTROLS).to_string();
        let url = urls::resolve(&self.url, &location).ok_or("a redirect to something that is no http(s) URL")?;
        Ok(Self {
            count: self.count + 1,
            permanent: self.permanent && matches!(head.status, 301 | 308),
            at_home: self.at_home && urls::keeps_credentials(&self.url, &url),
            url: urls::bare(url),
            was_given_cookie,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub task: Task,
    pub kind: Kind,
    pub hop: Hop,
    /// When it became due, and by which rule.
    pub due: Wait,
    pub urgency: Urgency,
    /// For a page, the date of its entry: the newest is read first.
    pub dated: Time,
    /// Present, though perhaps empty, if the URL is a secret.
    pub credentials: Option<Credentials>,
    /// For a poll, the revision of its source when it began.
    #[serde(default)]
    pub revision: u32,
    /// For an inquiry, the source whose validators go with it.
    #[serde(default)]
    pub known_source: Option<SourceId>,
    #[serde(default)]
    pub line: Line,
    /// For a page: whether it is read whole, for its article.
    #[serde(default)]
    pub wants_article: bool,
}

impl Job {
    pub fn new(task: Task, kind: Kind, url: Url, due: Wait) -> Self {
        Self {
            task,
            kind,
            hop: Hop::first(url),
            due,
            urgency: Urgency::Scheduled,
            dated: due.until,
            credentials: None,
            revision: 0,
            known_source: None,
            line: Line::NoPoll,
            wants_article: false,
        }
    }

    /// The request for the robots.txt that speaks for this job.
    pub(crate) fn robots(&self, now: Time) -> Self {
        let url = urls::on_origin(&self.hop.url, "/robots.txt");
        let job = Self::new(Task::Robots(url.clone()), Kind::Robots, url, Wait::new(now, Rule::RobotsCache));
        Self { urgency: if self.has_person_waiting() { self.urgency } else { Urgency::Scheduled }, ..job }
    }

    /// Returns the job for the next hop, if the outcome is a redirect that can be followed.
    pub fn redirected(&self, outcome: &Outcome) -> Option<Self> {
        let Outcome::Answered(response) = outcome else { return None };
        if !response.head.is_redirect() {
            return None;
        }
        let hop = self.hop.follow(&response.head).ok()?;
        // It keeps its place in line, so that a poll that has begun is not overtaken by all that are due.
        Some(Self { hop, due: Wait::new(self.due.until, Rule::Redirect), ..self.clone() })
    }

    /// Whether a command waits for its answer. Nobody waits for the icon of an `add`.
    pub fn has_person_waiting(&self) -> bool {
        matches!(self.urgency, Urgency::Preview | Urgency::FirstAdd) && self.lane() != Lane::FirstIcons
    }

    /// Whether a refusal may be meant for one user alone: its URL is private, or was only typed into a command.
    pub fn is_personal(&self) -> bool {
        let is_typed = matches!(self.task, Task::Inquiry(_)) && self.known_source.is_none() && self.kind != Kind::Page;
        self.credentials.is_some() || is_typed
    }

    /// For a poll: its source, and so its place in its [`Line`].
    pub fn place(&self) -> Option<(Time, u64)> {
        if let Task::Poll(source) = self.task { Some((self.due.until, source.number)) } else { None }
    }

    /// Whether it is a poll that a long pause of its host or platform makes over an hour late. It then waits in the
    /// store, and its source has the warning `host-paused`.
    pub fn is_made_late_by(&self, wait: Wait, now: Time) -> bool {
        let is_pause = matches!(wait.rule, Rule::Refusal | Rule::HostDown | Rule::RetryAfter | Rule::Platform);
        self.lane() == Lane::Polls && is_pause && wait.until > now + LONG_PAUSE && wait.until > self.due.until + HOUR
    }

    /// For a page that has had no attempt yet: when the **round** rule gives it up.
    pub fn given_up_at(&self) -> Option<Time> {
        (self.kind == Kind::Page && self.due.rule == Rule::Order).then(|| self.due.until + PAGE_WAITS)
    }

    pub fn shown_url(&self) -> String {
        urls::shown(&self.hop.url, self.credentials.is_some())
    }

    pub fn lane(&self) -> Lane {
        match self.task {
            Task::Robots(_) => Lane::RobotsHops,
            Task::Inquiry(_) | Task::Verdict(_) => Lane::People,
            Task::Icon(_) if self.urgency == Urgency::FirstAdd => Lane::FirstIcons,
            Task::Hub(_) => Lane::Hubs,
            Task::Child(..) | Task::NewAddress(_) => Lane::Children,
            Task::Poll(_) if self.urgency == Urgency::Refresh => Lane::Refreshes,
            Task::Poll(_) | Task::Delivery(_) => Lane::Polls,
            Task::Icon(_) => Lane::Icons,
            Task::Page(_) => Lane::Pages,
        }
    }
}

/// How a job ended at one host.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Answered(Response),
    Failed(Failure),
    /// A rule forbids it, for good or for now.
    Denied(Denial),
    /// The job is as good as it was, but this run, or the person, does not wait that long.
    Postponed(Wait),
}

impl Outcome {
    pub fn status(&self) -> Option<u16> {
        if let Self::Answered(response) = self { Some(response.head.status) } else { None }
    }

    pub fn is_challenge(&self) -> bool {
        matches!(self, Self::Answered(response) if response.head.is_challenge())
    }

    /// The **challenge** rule: whatever its status, it counts as a 403. A 429 asks for more, and so stays one.
    pub fn count_challenge_as_forbidden(&mut self) {
        if let Self::Answered(Response { head, body }) = self
            && head.is_challenge()
            && head.status != 429
        {
            head.status = 403;
            body.clear();
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self { Some(failure) } else { None }
    }

    /// Why the request to `hop` gave nothing, in words that stay the same while the cause does.
    pub fn cause(&self, hop: &Hop) -> String {
        match self {
            Self::Answered(Response { head, .. }) if head.is_challenge() => CHALLENGE.into(),
            Self::Answered(Response { head, .. }) => match hop.follow(head) {
                Err(cause) if head.is_redirect() => cause,
                _ => {
                    let reason = http::StatusCode::from_u16(head.status).ok().and_then(|code| code.canonical_reason());
                    format!("HTTP {} {}", head.status, reason.unwrap_or_default()).trim_end().to_owned()
                }
            },
            Self::Failed(failure) => failure.to_string(),
            Self::Denied(denial) => denial.to_string(),
            Self::Postponed(wait) => Denial::from(*wait).to_string(),
        }
    }
}
