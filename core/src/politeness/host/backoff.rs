//! A host's pauses and slowdown: the rules **refusal**, **host-down** and **retry-after**.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Policy;
use crate::http::Response;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Line, Outcome, Task, Urgency};
use crate::model::rule::{Rule, Wait};
use crate::sources::address::SourceAddress;
use crate::text::digest;
use crate::time::{DAY, DoublingWait, HOUR, Jitter, MINUTE, Time, days};

pub const REFUSAL_PAUSE: DoublingWait = DoublingWait { first: Duration::from_secs(30), cap: DAY };
pub const LONGEST_PAUSE: Duration = days(7);
pub const LONGEST_RETRY_AFTER: Duration = days(30);
pub const DOWN_PAUSE: DoublingWait = DoublingWait { first: MINUTE, cap: HOUR };
/// The longest that a host is paused for a refusal which may be meant for one user alone.
pub const LONGEST_PERSONAL_PAUSE: Duration = MINUTE;
pub const DOWN_AFTER: usize = 5;
pub const MOST_DOUBLINGS: u32 = 4;
pub const SLOWDOWN_HALVES_AFTER: Duration = Duration::from_hours(6);
/// Sources keep their own Retry-After, so these lists need only the latest URLs.
const REMEMBERED_URLS: usize = 32;
const REMEMBERED_WELL: usize = 8;

/// How a request left things at its host.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trip {
    pub ended: Time,
    pub retry_after: Option<Duration>,
    pub refusals: Refusals,
    /// Whether the site pushed back, which must reach the disk at once.
    pub is_refusal: bool,
}

/// The refusals of one kind of request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusals {
    pub paused_until: Time,
    in_a_row: u32,
    doublings: u32,
    last_doubled: Time,
    last_refused: Time,
    /// The URLs that refused, and whether another has succeeded since.
    urls: Vec<(u64, bool)>,
}

impl Refusals {
    fn doublings(&self, now: Time) -> u32 {
        self.doublings.saturating_sub((now.since(self.last_refused).as_secs() / SLOWDOWN_HALVES_AFTER.as_secs()) as u32)
    }

    pub fn slowdown(&self, now: Time) -> u32 {
        1 << self.doublings(now)
    }

    /// A source's interval under the slowdown, which goes on halving while the source waits.
    pub(crate) fn stretch(&self, interval: Duration, now: Time) -> Duration {
        let once_halved_to = |doublings: u32| {
            let halved_at = self.last_refused + SLOWDOWN_HALVES_AFTER * (self.doublings - doublings);
            (interval * (1 << doublings)).max(halved_at.since(now))
        };
        (0..=self.doublings(now)).map(once_halved_to).min().unwrap_or(interval)
    }

    fn refused(&mut self, url: u64, retry_after: Option<Duration>, now: Time, jitter: Jitter) {
        let only_this_url = self.urls.contains(&(url, true));
        self.urls.retain(|(other, _)| *other != url);
        remember(&mut self.urls, (url, false));
        if !only_this_url {
            self.escalate(now);
        }
        self.paused_until = self.paused_until.max(now + self.pause_for(retry_after, jitter));
    }

    pub(crate) fn escalate(&mut self, now: Time) {
        self.in_a_row += 1;
        self.doublings = self.doublings(now);
        self.last_refused = now;
        if now.since(self.last_doubled) >= HOUR {
            self.doublings = (self.doublings + 1).min(MOST_DOUBLINGS);
            self.last_doubled = now;
        }
    }

    pub(crate) fn pause_for(&self, retry_after: Option<Duration>, jitter: Jitter) -> Duration {
        jitter.stretch(retry_after.map_or(REFUSAL_PAUSE.step(self.in_a_row), |asked| asked.min(LONGEST_PAUSE)))
    }

    fn refused_one_user(&mut self, retry_after: Option<Duration>, now: Time, jitter: Jitter) {
        let pause = jitter.stretch(retry_after.unwrap_or(REFUSAL_PAUSE.first)).min(LONGEST_PERSONAL_PAUSE);
        self.paused_until = self.paused_until.max(now + pause);
    }

    /// Whether it has refused, and has not answered well since.
    pub(crate) fn is_refusing(&self) -> bool {
        self.in_a_row > 0
    }

    pub(crate) fn slowed_until(&self) -> Time {
        self.last_refused + SLOWDOWN_HALVES_AFTER * self.doublings
    }

    fn inherit(&mut self, former: &Self) {
        self.paused_until = self.paused_until.max(former.paused_until);
        self.in_a_row = self.in_a_row.max(former.in_a_row);
        self.doublings = self.doublings.max(former.doublings);
        self.last_doubled = self.last_doubled.max(former.last_doubled);
        self.last_refused = self.last_refused.max(former.last_refused);
    }

    /// A URL that has given any other answer no longer keeps refusing, so its next refusal counts for the whole host.
    fn forget(&mut self, url: u64) {
        self.urls.retain(|(other, _)| *other != url);
    }

    pub(crate) fn succeeded(&mut self) {
        self.in_a_row = 0;
        for (_, another_succeeded) in &mut self.urls {
            *another_succeeded = true;
        }
    }
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    if list.len() == REMEMBERED_URLS {
        list.remove(0);
    }
    list.push(item);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    pub host: Refusals,
    /// With `slow_on_403`, a page's 403 pauses and slows only the pages.
    pub pages: Refusals,
    down_until: Time,
    down_pauses: u32,
    /// The sources that have failed in a row.
    failed: Vec<u64>,
    /// Retry-After, for each URL that sent one.
    floors: Vec<(u64, Time)>,
    /// The URL of the last answer, if that was a 503 with Retry-After.
    #[serde(default)]
    last_unavailable: Option<u64>,
    #[serde(default)]
    unavailable_until: Time,
    /// The latest sources whose last poll went well. They are the probes of **host-down**.
    #[serde(default)]
    well: Vec<SourceId>,
    /// Until then, only a source that last answered well may probe.
    #[serde(default)]
    probe_awaited_until: Time,
}

/// One user's credentials are not another's, so each has a Retry-After of its own.
fn key_of(job: &Job) -> u64 {
    let url = digest(job.hop.url.as_str());
    let Some(credentials) = &job.credentials else { return url };
    url ^ digest(SourceAddress::new(&job.hop.url, Some(credentials)).digest)
}

/// Whether a status counts as a refusal.
fn is_refusal(status: u16, kind: Kind, policy: &Policy) -> bool {
    status == 429 || status == 403 && policy.slow_on_403 && (kind.is_source() || kind == Kind::Page)
}

/// How an answer asks us to stay away, if it does.
#[derive(Default)]
pub struct Pushback {
    /// Whether it is a refusal, or a 503 with Retry-After.
    pub is_refusal: bool,
    pub retry_after: Option<Duration>,
}

impl Pushback {
    pub fn of(outcome: &Outcome, kind: Kind, policy: &Policy, wall: Time) -> Self {
        let Outcome::Answered(Response { head, .. }) = outcome else { return Self::default() };
        let is_refusal = is_refusal(head.status, kind, policy);
        let retry_after = if is_refusal || head.status == 503 { head.retry_after(wall) } else { None };
        Self { is_refusal: is_refusal || retry_after.is_some(), retry_after }
    }
}

impl Backoff {
    /// The pause of the whole host, which may be long past.
    pub fn pause(&self) -> Wait {
        Wait::new(self.host.paused_until, Rule::Refusal)
            .or_longer(Wait::new(self.down_until, Rule::HostDown))
            .or_longer(Wait::new(self.unavailable_until, Rule::RetryAfter))
    }

    /// Takes on the waits of an actor that owned some of this host's names under other settings.
    pub(crate) fn inherit(&mut self, former: &Self) {
        self.host.inherit(&former.host);
        self.pages.inherit(&former.pages);
        self.down_until = self.down_until.max(former.down_until);
        self.unavailable_until = self.unavailable_until.max(former.unavailable_until);
        for floor in &former.floors {
            remember(&mut self.floors, *floor);
        }
    }

    /// Whether the host has refused or been down, and has not answered well since.
    pub fn is_ailing(&self) -> bool {
        self.host.in_a_row > 0 || self.down_pauses > 0
    }

    /// Until when the host counts as paused or slowed.
    pub fn troubled_until(&self) -> Time {
        self.pause().until.max(self.pages.paused_until).max(self.host.slowed_until()).max(self.pages.slowed_until())
    }

    pub(crate) fn floor(&self, job: &Job) -> Option<Time> {
        self.floors.iter().find(|(other, _)| *other == key_of(job)).map(|(_, until)| *until)
    }

    /// Present while the host seems to be down: how often it has been paused for that.
    pub(super) fn probe_attempt(&self) -> Option<u32> {
        (self.down_pauses > 0).then_some(self.down_pauses)
    }

    /// The pause as it holds for one job. A probe that may fail for a reason of its own would only prolong it.
    pub(super) fn pause_for(&self, job: &Job) -> Wait {
        let may_probe = job.line.is_well() || job.urgency != Urgency::Scheduled || job.kind == Kind::Robots;
        if may_probe || self.down_pauses == 0 {
            return self.pause();
        }
        self.pause().or_longer(Wait::new(self.probe_awaited_until, Rule::HostDown))
    }

    /// Returns the source that is to probe the host, if it has just been paused as down.
    pub(crate) fn record(
        &mut self,
        job: &Job,
        outcome: &Outcome,
        asked: Option<Duration>,
        policy: &Policy,
        now: Time,
        jitter: Jitter,
    ) -> Option<SourceId> {
        let url = key_of(job);
        self.floors.retain(|(other, until)| *other != url && *until > now);
        let status = match outcome {
            Outcome::Answered(response) => Some(response.head.status),
            Outcome::Failed(failure) if failure.is_network() => None,
            _ => return None,
        };
        // Pages and robots.txt have retries of their own, which take Retry-After into account.
        if let Some(asked) = asked
            && !matches!(job.kind, Kind::Page | Kind::Robots)
        {
            remember(&mut self.floors, (url, now + asked.min(LONGEST_RETRY_AFTER)));
        }
        let is_redirect = matches!(outcome, Outcome::Answered(response) if response.head.is_redirect());
        if let Task::Poll(source) = job.task
            && !is_redirect
        {
            self.note_poll(source, matches!(status, Some(200..300 | 304)));
        }
        // With `parallel`, the other requests of one wave end during the pause that the first has caused. They may
        // lengthen it, but say nothing new.
        if now < self.pause().until {
            if let Some(asked) = asked
                && status == Some(429)
                && !job.is_personal()
            {
                self.host.paused_until = self.host.paused_until.max(now + asked.min(LONGEST_PAUSE));
            }
            return None;
        }
        match asked {
            Some(_) if job.is_personal() => {}
            Some(asked) if status == Some(503) => self.unavailable(url, asked, now, jitter),
            _ if job.kind == Kind::Robots || is_redirect => {}
            _ => self.last_unavailable = None,
        }
        if status.is_some_and(|status| !is_refusal(status, job.kind, policy)) {
            self.host.forget(url);
            self.pages.forget(url);
        }
        match status {
            Some(403) if job.kind == Kind::Page && policy.slow_on_403 => self.pages.refused(url, asked, now, jitter),
            Some(status) if is_refusal(status, job.kind, policy) && job.is_personal() => {
                self.host.refused_one_user(asked, now, jitter)
            }
            Some(status) if is_refusal(status, job.kind, policy) => self.host.refused(url, asked, now, jitter),
            // robots.txt is often a static file in front of a broken site, so it proves nothing either way.
            _ if job.kind == Kind::Robots => {}
            None | Some(500..) => return self.failed(job, url, policy, now, jitter),
            // A redirect is not yet the answer.
            Some(_) if is_redirect && self.down_pauses == 0 => {}
            Some(status) => {
                self.down_pauses = 0;
                self.failed = Vec::new();
                if status < 300 || status == 304 {
                    self.host.succeeded();
                    if job.kind == Kind::Page {
                        self.pages.succeeded();
                    }
                }
            }
        }
        None
    }

    fn note_poll(&mut self, source: SourceId, is_good: bool) {
        self.well.retain(|other| *other != source);
        if is_good {
            self.well.insert(0, source);
            self.well.truncate(REMEMBERED_WELL);
        }
    }

    /// A second URL in a row that asks us to come back later shows that the whole site is in maintenance.
    fn unavailable(&mut self, url: u64, asked: Duration, now: Time, jitter: Jitter) {
        if self.last_unavailable.replace(url).is_some_and(|last| last != url) {
            self.unavailable_until = now + jitter.stretch(asked.min(DAY));
        }
    }

    fn failed(&mut self, job: &Job, url: u64, policy: &Policy, now: Time, jitter: Jitter) -> Option<SourceId> {
        // A source that was failing already says nothing about a host that has others.
        let counts = matches!(job.task, Task::Poll(_)) && (job.line != Line::Failing || self.well.is_empty());
        if counts && !self.failed.contains(&url) && self.failed.len() < DOWN_AFTER {
            self.failed.push(url);
        }
        if self.failed.len() < DOWN_AFTER {
            return None;
        }
        self.down_pauses += 1;
        self.down_until = now + jitter.stretch(DOWN_PAUSE.step(self.down_pauses));
        let probe = self.well.pop()?;
        // The probe, too, is polled no sooner than an interval after its last poll.
        self.probe_awaited_until = self.down_until.max(now + policy.interval.0) + DOWN_PAUSE.first;
        Some(probe)
    }
}
