//! A subscribed source, and what each poll does to it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::address::SourceAddress;
use crate::config::Policy;
use crate::http::{Credentials, Validators};
use crate::model::ids::{IconId, SourceId};
use crate::model::job::{Hop, Job, Kind, Task};
use crate::model::records::{SourceKind, SourceRecord, SourceState};
use crate::model::rule::{Denial, Rule, Wait};
use crate::politeness::cadence::{self, Hints, Rhythm};
use crate::politeness::host::backoff::{LONGEST_RETRY_AFTER, Refusals};
use crate::politeness::publisher::{PublisherRequest, Publishers};
use crate::time::{DAY, Jitter, Ladder, MINUTE, Time};
use crate::urls;

pub const SOURCE_BACKOFF: Ladder = Ladder { first: MINUTE.saturating_mul(15), cap: DAY };
const POLLS_BEFORE_A_MOVE: u8 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub id: SourceId,
    pub url: Url,
    /// Where it was before it moved. These still find it.
    pub former_urls: Vec<Url>,
    /// Present, though perhaps empty, if the source is private.
    pub credentials: Option<Credentials>,
    /// Who subscribes. The empty ref stands for a subscription that named none.
    pub refs: Vec<String>,
    pub tags: Vec<String>,

    /// Unknown until it has been read.
    pub kind: Option<SourceKind>,
    pub title: Option<String>,
    // URLs that few polls need are kept as text, since parsing them would be most of the cost of reading a source.
    pub(crate) site: Option<Site>,
    pub declared_icon: Option<String>,
    pub icon: Option<IconId>,
    pub icon_known_until: Time,

    pub validators: Validators,
    pub rhythm: Rhythm,
    pub hints: Hints,
    /// The WebSub hub that it names, and its topic there.
    pub hub: Option<(String, String)>,
    /// The token of its subscription at that hub.
    pub subscription: Option<u128>,
    /// Until when a WebSub hub has promised to push its changes.
    pub pushed_until: Time,

    pub next: Wait,
    /// When a single round counts it as due: `next` without the jitter and the time it queued in the round before.
    round_due: Time,
    retry_after: Time,
    /// The redirect that the outstanding poll has reached.
    hop: Option<Hop>,
    /// Where permanent redirects have led, and in how many polls in a row.
    moving: Option<(Url, u8)>,
    pub last_poll: Option<Time>,
    /// By the wall clock.
    pub last_good_poll: Option<Time>,
    pub last_status: Option<u16>,
    last_error: Option<String>,
    pub failures: u32,

    gone: bool,
    pub same_as: Option<SourceId>,
    /// Why robots.txt, or a block on a redirect's target, stopped the last poll.
    denied: Option<Denial>,
    /// What its own publisher's request makes of it.
    publisher_stop: Option<(SourceState, String)>,

    pub last_entry_number: u64,
    /// Set from its removal until the last of its entries has been deleted.
    #[serde(default)]
    pub is_removed: bool,
}

/// The site that a source says it belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub(crate) url: String,
    host: String,
}

/// The circumstances in which a poll ended.
#[derive(Clone, Copy)]
pub struct Polled<'a> {
    pub policy: &'a Policy,
    pub now: Time,
    pub wall: Time,
    pub round_began: Option<Time>,
    pub refusals: &'a Refusals,
    pub jitter: Jitter,
}

impl Source {
    pub fn new(id: SourceId, url: Url, credentials: Option<Credentials>, now: Time) -> Self {
        Self {
            id,
            url,
            former_urls: Vec::new(),
            credentials,
            refs: Vec::new(),
            tags: Vec::new(),
            kind: None,
            title: None,
            site: None,
            declared_icon: None,
            icon: None,
            icon_known_until: Time::default(),
            validators: Validators::default(),
            rhythm: Rhythm::default(),
            hints: Hints::default(),
            hub: None,
            subscription: None,
            pushed_until: Time::default(),
            next: Wait::new(now, Rule::Order),
            round_due: Time::default(),
            retry_after: Time::default(),
            hop: None,
            moving: None,
            last_poll: None,
            last_good_poll: None,
            last_status: None,
            last_error: None,
            failures: 0,
            gone: false,
            same_as: None,
            denied: None,
            publisher_stop: None,
            last_entry_number: 0,
            is_removed: false,
        }
    }

    pub fn is_private(&self) -> bool {
        self.credentials.is_some()
    }

    /// What finds this source at its own URL or another.
    pub fn address_at(&self, url: &Url) -> SourceAddress {
        SourceAddress::new(url, self.credentials.as_ref())
    }

    pub fn shown_url(&self) -> String {
        urls::shown(&self.url, self.is_private())
    }

    /// A private source's link to its site may hold its secret, so only the origin is kept.
    pub fn set_site(&mut self, url: Url) {
        let url = if self.is_private() { urls::on_origin(&url, "/") } else { url };
        self.site = Some(Site { host: urls::host_name(&url).into(), url: url.into() });
    }

    pub fn state(&self) -> SourceState {
        match &self.publisher_stop {
            Some((state, _)) => *state,
            None if self.gone => SourceState::Gone,
            None if self.same_as.is_some() => SourceState::Held,
            None if self.denied.is_some() => SourceState::Blocked,
            None if self.failures > 0 => SourceState::Failing,
            None if self.last_good_poll.is_some() => SourceState::Active,
            None => SourceState::New,
        }
    }

    pub fn error(&self) -> Option<String> {
        let stopped = self.stopped().or_else(|| self.denied.clone());
        stopped.map(|denial| denial.reason).or_else(|| self.last_error.clone())
    }

    /// The rule that explains its state.
    pub fn rule(&self) -> Rule {
        let next = self.next.or_longer(Wait::new(self.retry_after, Rule::RetryAfter));
        self.stopped().or_else(|| self.denied.clone()).map_or(next.rule, |denial| denial.rule)
    }

    /// Why it is not polled at all until someone acts.
    pub fn stopped(&self) -> Option<Denial> {
        let (rule, reason) = match (&self.publisher_stop, self.same_as) {
            _ if self.is_removed => (Rule::Scope, "it is being removed".into()),
            (Some((_, reason)), _) => (Rule::Publisher, reason.clone()),
            _ if self.gone => (Rule::Redirect, "the site says that it is gone for good (HTTP 410)".into()),
            (_, Some(other)) => (Rule::Redirect, format!("it has moved to the URL of source {other}")),
            _ => return None,
        };
        Some(Denial::new(rule, reason, None))
    }

    pub fn record(&self) -> SourceRecord {
        SourceRecord {
            id: self.id,
            url: self.shown_url(),
            kind: self.kind.unwrap_or(SourceKind::Feed),
            title: self.title.clone(),
            site_url: self.site.as_ref().map(|site| site.url.clone()),
            icon: self.icon,
            tags: self.tags.clone(),
            state: self.state(),
            error: self.error(),
            same_as: self.same_as,
            private: self.is_private(),
        }
    }

    /// Its own host and its site's: a publisher speaks for it through either.
    pub fn homes(&self) -> impl Iterator<Item = &str> {
        std::iter::once(urls::host_name(&self.url)).chain(self.site.as_ref().map(|site| site.host.as_str()))
    }

    /// Brings its state in line with the publishers' requests.
    pub fn apply_publisher_requests(&mut self, publishers: &Publishers) {
        self.publisher_stop = self.stop_requested(publishers);
    }

    /// Whether nothing would stop it once it is in line with these requests.
    pub fn may_be_polled(&self, publishers: &Publishers) -> bool {
        !self.is_removed && !self.gone && self.same_as.is_none() && self.stop_requested(publishers).is_none()
    }

    fn stop_requested(&self, publishers: &Publishers) -> Option<(SourceState, String)> {
        let blocked = self.homes().find_map(|host| publishers.block(host));
        let held = || {
            self.homes().flat_map(|host| publishers.requests_for(host)).find_map(|(site, request)| match request {
                PublisherRequest::Prefer { url } if *url != self.url && !self.former_urls.contains(url) => {
                    Some((SourceState::Held, format!("the publisher of {site} asked us to use only {url}")))
                }
                _ => None,
            })
        };
        blocked.map(|denial| (SourceState::Blocked, denial.reason)).or_else(held)
    }

    /// Whether its last poll was redirected to a site that has asked not to be read.
    pub fn is_blocked_at_a_redirect(&self) -> bool {
        self.denied.as_ref().is_some_and(|denial| denial.rule == Rule::Publisher)
    }

    /// The waits that neither `--now` nor `refresh` shortens.
    pub fn floor(&self, publishers: &Publishers) -> Wait {
        let asked = self.homes().map(|host| publishers.pace(host).interval).max().unwrap_or_default();
        let slowed = self.last_poll.filter(|_| !asked.is_zero()).map_or(Time::default(), |at| at + asked);
        Wait::new(self.retry_after, Rule::RetryAfter).or_longer(Wait::new(slowed, Rule::Publisher))
    }

    /// When it is polled next, if at all.
    pub fn due(&self, publishers: &Publishers) -> Option<Wait> {
        self.stopped().is_none().then(|| self.next.or_longer(self.floor(publishers)))
    }

    /// Whether it is polled ahead of its time: by `--now` if `forced`, or by a single round that comes a little early.
    pub fn is_due_early(&self, publishers: &Publishers, forced: bool, now: Time) -> bool {
        let is_healthy = self.failures == 0 && self.stopped().is_none();
        is_healthy && (forced || self.round_due <= now) && self.floor(publishers).until <= now
    }

    pub fn job(&self, due: Wait) -> Job {
        let kind = match self.kind {
            Some(SourceKind::Feed) => Kind::Feed,
            Some(SourceKind::Sitemap) => Kind::Sitemap,
            None => Kind::of_unread(&self.url),
        };
        let job = Job::new(Task::Poll(self.id), kind, self.url.clone(), due);
        Job { hop: self.hop.clone().unwrap_or(job.hop), credentials: self.credentials.clone(), ..job }
    }

    fn schedule(&mut self, next: Wait) {
        self.next = next;
        self.round_due = next.until;
    }

    /// Keeps the poll's place, so that a restart does not repeat the request that was redirected.
    pub fn redirected(&mut self, hop: Hop, now: Time) {
        self.hop = Some(hop);
        self.schedule(Wait::new(self.next.until.min(now), Rule::Redirect));
    }

    /// A good poll. Returns the URL to move to, if the **redirect** rule says that it is time.
    pub fn succeeded(&mut self, hop: &Hop, status: u16, fresh_for: Duration, polled: Polled) -> Option<Url> {
        let Polled { policy, now, wall, .. } = polled;
        self.failures = 0;
        self.last_error = None;
        self.denied = None;
        self.hop = None;
        self.last_poll = Some(now);
        self.last_good_poll = Some(wall);
        self.last_status = Some(status);
        let (wait, rule) = if self.pushed_until > now {
            (policy.max_interval.0, Rule::Websub)
        } else {
            (cadence::interval(&self.rhythm, &self.hints, fresh_for, policy, wall), Rule::Cadence)
        };
        let wait = polled.refusals.stretch(wait, now);
        self.next = Wait::new(now + polled.jitter.stretch(wait), rule);
        // cron does not start two runs exactly an interval apart.
        self.round_due = polled.round_began.unwrap_or(now) + wait - (policy.interval.0 / 30).min(MINUTE);

        // Credentials would follow a move, so a private source moves only within its origin.
        let moved = hop.url != self.url && hop.permanent && (hop.at_home || !self.is_private());
        let before = self.moving.take().filter(|(url, _)| *url == hop.url).map_or(0, |(_, polls)| polls);
        self.moving = moved.then(|| (hop.url.clone(), before + 1));
        self.moving.take_if(|(_, polls)| *polls >= POLLS_BEFORE_A_MOVE).map(|(url, _)| url)
    }

    /// The rules **source-backoff** and **retry-after**, and a 410.
    pub fn failed(&mut self, cause: String, status: Option<u16>, retry_after: Option<Duration>, polled: Polled) {
        let Polled { now, jitter, .. } = polled;
        self.denied = None;
        self.hop = None;
        self.moving = None;
        self.last_poll = Some(now);
        self.last_status = status;
        self.last_error = Some(cause);
        self.gone = status == Some(410);
        self.failures = self.failures.saturating_add(1);
        if let Some(asked) = retry_after {
            self.retry_after = now + jitter.stretch(asked.min(LONGEST_RETRY_AFTER));
        }
        // Failing must never bring the next poll sooner than the shortest interval would.
        let wait = SOURCE_BACKOFF.step(self.failures).max(polled.policy.interval.0);
        self.schedule(Wait::new(now + jitter.stretch(wait), Rule::SourceBackoff));
    }

    /// A poll that a rule stopped. It is no failure, and the source resumes by itself.
    pub fn denied(&mut self, denial: Denial, policy: &Policy, now: Time) {
        let mut until = denial.until.unwrap_or(now + policy.max_interval.0);
        // The next poll starts from the source's own URL again, and that is a request.
        if self.hop.take().is_some() {
            until = until.max(now + policy.interval.0);
            self.last_poll = Some(now);
        }
        self.schedule(Wait::new(until, denial.rule));
        if denial.rule != Rule::RetryAfter {
            self.denied = Some(denial);
        }
    }

    /// A hub has promised to push its changes until then, so a safety poll at `max_interval` is enough.
    pub fn pushed(&mut self, until: Time, policy: &Policy, now: Time) {
        self.pushed_until = until;
        let last_poll = self.last_poll.unwrap_or(now);
        match self.next.rule {
            Rule::Cadence if until > now => {
                self.schedule(self.next.or_longer(Wait::new(last_poll + policy.max_interval.0, Rule::Websub)));
            }
            Rule::Websub if until <= now => self.schedule(Wait::new(last_poll + policy.interval.0, Rule::Cadence)),
            _ => {}
        }
    }

    /// Puts the poll off without a judgement on the source.
    pub fn postpone(&mut self, wait: Wait) {
        self.schedule(wait);
    }

    /// Makes it due, lifting only **source-backoff** and `gone`.
    pub fn refresh(&mut self, now: Time) {
        self.gone = false;
        self.schedule(Wait::new(now, Rule::Order));
    }

    /// Lifts Retry-After, which only an operator's reset may do.
    pub fn lift_retry_after(&mut self, now: Time) {
        if self.next.rule == Rule::RetryAfter {
            self.schedule(Wait::new(now, Rule::Order));
        }
        self.retry_after = Time::default();
    }
}
