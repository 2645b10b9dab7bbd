//! When a source is polled, and what each poll does to that.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Source;
use crate::cluster::lease::Lease;
use crate::config::{Policy, Size};
use crate::model::fault::{ErrorCode, Fault};
use crate::model::job::{Hop, Job, Kind, Line, Task, Urgency};
use crate::model::records::{SourceKind, SourceState};
use crate::model::rule::{Denial, Rule, Wait};
use crate::model::warning::Warning;
use crate::politeness::cadence;
use crate::politeness::host::backoff::{LONGEST_RETRY_AFTER, Refusals};
use crate::politeness::publisher::Publishers;
use crate::politeness::source_backoff::SOURCE_BACKOFF;
use crate::sources::new_address::POLLS_BEFORE_A_MOVE;
use crate::sources::websub::HubTrust;
use crate::time::{DAY, Jitter, MINUTE, Time};
use crate::urls;

/// A source may use so many days of `storage.max_growth` at once, as one with a large archive does at first.
const GROWTH_IN_ADVANCE: Duration = Duration::from_hours(4 * 24);
const LONGEST_GROWTH_WAIT: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub next: Wait,
    /// When a single round counts it as due: `next` without the jitter and the time it queued in the round before.
    pub round_due: Time,
    pub retry_after: Time,
    /// Before this, its publisher's hints and its host's slowdown allow no scheduled poll.
    pub hinted_until: Time,
    /// Set from a `refresh` until its poll has ended.
    pub is_hurried: bool,
    pub last_poll: Option<Time>,
    /// By the wall clock.
    pub last_good_poll: Option<Time>,
    pub last_status: Option<u16>,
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
    /// The waits that neither `--now` nor `refresh` shortens.
    pub fn floor(&self, publishers: &Publishers) -> Wait {
        let asked = self.suppliers().map(|host| publishers.pace(host).interval).max().unwrap_or_default();
        let slowed = match self.schedule.last_poll {
            Some(at) if !asked.is_zero() => at + asked,
            _ => Time::default(),
        };
        Wait::new(self.schedule.retry_after, Rule::RetryAfter)
            .or_longer(Wait::new(slowed, Rule::Publisher))
            .or_longer(self.growth_wait())
    }

    /// The **growth** rule: a source that has used up its allowance waits until it has some again.
    pub fn growth_wait(&self) -> Wait {
        Wait::new(self.reading.growth_repaid_at - GROWTH_IN_ADVANCE, Rule::Growth)
    }

    pub fn note_growth(&mut self, bytes: usize, a_day: Size, now: Time) {
        let owed = self.reading.growth_repaid_at.since(now) + DAY.mul_f64(bytes as f64 / a_day.0.max(1) as f64);
        self.reading.growth_repaid_at = now + owed.min(GROWTH_IN_ADVANCE + LONGEST_GROWTH_WAIT);
    }

    /// The line in which its poll waits at its host.
    pub fn line(&self) -> Line {
        match self.schedule.last_good_poll {
            _ if self.health.failures > 0 || self.health.denied.is_some() => Line::Failing,
            Some(at) => Line::of_rate(self.reading.rhythm.rate(at)),
            None => Line::First(self.subscribers.first_ref),
        }
    }

    /// When it is polled next, if at all.
    pub fn due(&self, publishers: &Publishers) -> Option<Wait> {
        if self.stopped().is_some() && !self.is_on_trial() {
            return None;
        }
        Some(self.schedule.next.or_longer(self.floor(publishers)))
    }

    /// Whether it is polled ahead of its time: by `--now` if `forced`, or by a single round that comes a little early.
    pub fn is_due_early(&self, publishers: &Publishers, forced: bool, now: Time) -> bool {
        let is_healthy = self.health.failures == 0 && self.stopped().is_none();
        is_healthy && (forced || self.schedule.round_due <= now) && self.floor(publishers).until <= now
    }

    /// The shard of the host that its next request goes to.
    pub fn shard(&self) -> Lease {
        let url = self.moves.hop.as_ref().map_or(&self.url, |hop| &hop.url);
        Lease::of_host(urls::host_name(url))
    }

    pub fn job(&self, due: Wait) -> Job {
        let kind = match self.about.kind {
            Some(SourceKind::Feed) => Kind::Feed,
            Some(SourceKind::Sitemap) => Kind::Sitemap,
            None => Kind::of_unread(&self.url),
        };
        let job = Job::new(Task::Poll(self.id), kind, self.url.clone(), due);
        let urgency = if self.schedule.is_hurried { Urgency::Refresh } else { Urgency::Scheduled };
        Job {
            urgency,
            line: self.line(),
            revision: self.revision,
            hop: self.moves.hop.clone().unwrap_or(job.hop),
            credentials: self.credentials.clone(),
            ..job
        }
    }

    /// Sets the time of its next poll, without a judgement on the source.
    pub fn reschedule(&mut self, next: Wait) {
        self.schedule.next = next;
        self.schedule.round_due = next.until;
        self.schedule.is_hurried = false;
    }

    /// Keeps the poll's place, so that a restart does not repeat the request that was redirected.
    pub fn redirected(&mut self, hop: Hop, now: Time) {
        self.moves.hop = Some(hop);
        // A `refresh` lasts until its poll has ended.
        let is_hurried = self.schedule.is_hurried;
        self.reschedule(Wait::new(self.schedule.next.until.min(now), Rule::Redirect));
        self.schedule.is_hurried = is_hurried;
    }

    /// A good poll. Returns the URL to move to, if the **redirect** rule says that it is time.
    pub fn succeeded(&mut self, hop: &Hop, status: u16, fresh_for: Duration, polled: Polled) -> Option<Url> {
        let Polled { policy, now, wall, .. } = polled;
        self.schedule.is_hurried = false;
        self.health.failures = 0;
        self.health.last_error = None;
        self.health.denied = None;
        self.moves.hop = None;
        self.schedule.last_poll = Some(now);
        self.health.has_succeeded = true;
        self.schedule.last_good_poll = Some(wall);
        self.schedule.last_status = Some(status);
        self.note_redirect(hop);
        let shortest = cadence::shortest(&self.reading.rhythm, &self.reading.hints, fresh_for, policy, wall);
        self.schedule.hinted_until = now + polled.refusals.stretch(shortest, now);
        let (wait, rule) = self.usual_wait(fresh_for, shortest, polled);
        let wait = polled.refusals.stretch(wait, now);
        self.schedule.next = Wait::new(now + polled.jitter.stretch(wait), rule);
        // cron does not start two runs exactly an interval apart.
        self.schedule.round_due = polled.round_began.unwrap_or(now) + wait - (policy.interval.0 / 30).min(MINUTE);

        let before = self.moves.moving.take().filter(|(url, _)| *url == hop.url).map(|(_, polls)| polls);
        self.moves.moving =
            hop.move_from(&self.url, self.is_private()).map(|url| (url.clone(), before.unwrap_or(0) + 1));
        // A 304 to another URL's validators does not show what this URL lists.
        if status == 304 && self.moves.moving.is_some() && before.is_none() {
            self.reading.validators.clear();
        }
        self.moves.moving.take_if(|(_, polls)| *polls >= POLLS_BEFORE_A_MOVE).map(|(url, _)| url)
    }

    fn note_redirect(&mut self, hop: &Hop) {
        let host = urls::host_name(&hop.url);
        self.moves.redirected_to = (host != urls::host_name(&self.url)).then(|| host.to_owned());
    }

    /// The wait after a good poll, before slowdown and jitter.
    fn usual_wait(&self, fresh_for: Duration, shortest: Duration, polled: Polled) -> (Duration, Rule) {
        let Polled { policy, now, wall, .. } = polled;
        if self.reading.untaken_since.is_some() {
            return (policy.interval.0, Rule::Identity);
        }
        if let Some(interval) = self.choices.interval {
            return (interval.max(shortest), Rule::Cadence);
        }
        let by_cadence = cadence::interval(&self.reading.rhythm, &self.reading.hints, fresh_for, policy, wall);
        let by_lease = self.push.until.since(now).min(cadence::longest(&self.reading.rhythm, policy, wall));
        if self.push.trust == HubTrust::Delivering && by_lease > by_cadence {
            return (by_lease, Rule::Websub);
        }
        (by_cadence, Rule::Cadence)
    }

    /// The rules **source-backoff** and **retry-after**, and a 410.
    pub fn failed(&mut self, hop: &Hop, fault: Fault, retry_after: Option<Duration>, polled: Polled) {
        let Polled { now, jitter, .. } = polled;
        self.health.denied = None;
        self.moves.hop = None;
        self.moves.moving.iter_mut().for_each(|(_, good_polls)| *good_polls = 0);
        self.schedule.last_poll = Some(now);
        self.schedule.last_status = fault.upstream_status;
        self.health.last_error = Some(fault.detail);
        self.health.failed_at = (hop.count > 0 && hop.url != self.url).then(|| hop.url.clone());
        self.health.last_error_code = Some(fault.code);
        // A temporary redirect may lead anywhere, so what is found there says nothing lasting about the source.
        self.health.is_gone = fault.upstream_status == Some(410) && hop.permanent;
        self.health.failures = self.health.failures.saturating_add(1);
        self.note_retry_after(retry_after, now, jitter);
        // Failing must never bring the next poll sooner than the shortest interval would.
        let wait = SOURCE_BACKOFF.step(self.health.failures).max(polled.policy.interval.0);
        self.reschedule(Wait::new(now + jitter.stretch(wait), Rule::SourceBackoff));
    }

    pub fn note_retry_after(&mut self, asked: Option<Duration>, now: Time, jitter: Jitter) {
        if let Some(asked) = asked {
            self.schedule.retry_after = now + jitter.stretch(asked.min(LONGEST_RETRY_AFTER));
        }
    }

    /// A poll that a rule stopped. It is no failure, and the source resumes by itself.
    pub fn denied(&mut self, denial: Denial, policy: &Policy, now: Time) {
        let mut until = denial.until.unwrap_or(now + policy.max_interval.0);
        // The next poll starts from the source's own URL again, and that is a request.
        if let Some(hop) = self.moves.hop.take() {
            if denial.rule == Rule::Publisher {
                self.note_redirect(&hop);
            }
            until = until.max(now + policy.interval.0);
            self.schedule.last_poll = Some(now);
        }
        self.reschedule(Wait::new(until, denial.rule));
        if denial.rule != Rule::RetryAfter {
            self.health.denied = Some(denial);
        }
    }

    /// A hub has promised to push its changes until then. If that is now, it has ended the subscription.
    pub fn leased(&mut self, until: Time, policy: &Policy, now: Time) {
        self.push.until = until;
        if until <= now && self.schedule.next.rule == Rule::Websub {
            self.poll_soon(Rule::Cadence, policy, now);
        }
    }

    /// Brings a healthy source's next poll as near as `interval` allows.
    pub fn poll_soon(&mut self, rule: Rule, policy: &Policy, now: Time) {
        let soonest = self.schedule.last_poll.map_or(now, |at| at + policy.interval.0).max(now);
        if matches!(self.schedule.next.rule, Rule::Cadence | Rule::Websub) && soonest < self.schedule.next.until {
            self.reschedule(Wait::new(soonest, rule));
        }
    }

    /// Makes it due, lifting only **source-backoff** and `gone`.
    pub fn refresh(&mut self, now: Time) {
        self.health.is_gone = false;
        self.reschedule(Wait::new(now, Rule::Order));
    }

    /// Takes the URL that an edit gives it, which has yet to prove to be a source.
    pub fn set_url(&mut self, url: Url) {
        if urls::host_name(&url) != urls::host_name(&self.url) {
            self.schedule.retry_after = Time::default();
        }
        self.url = url;
        self.reading.validators = Default::default();

        self.about.site = None;
        self.push.hub = None;
        self.reading.tombstones = Default::default();
        self.moves.redirected_to = None;
        self.health.has_succeeded = false;
        self.schedule.last_good_poll = None;
    }

    /// Forgets how its polls went at its old URL or with its old credentials, and makes it due.
    pub fn start_afresh(&mut self, now: Time) {
        self.revision += 1;
        self.health.failures = 0;
        self.health.last_error = None;
        self.health.denied = None;
        self.moves.hop = None;
        self.moves.moving = None;
        self.moves.moved_onto = None;
        self.moves.new_address = None;
        self.refresh(now);
    }

    /// Sets the operator's interval, or with `None` goes back to its cadence. The next poll follows suit.
    pub fn set_interval(&mut self, interval: Option<Duration>, policy: &Policy, now: Time) {
        self.choices.interval = interval.map(|interval| interval.max(policy.interval.0));
        let wait = self.choices.interval.unwrap_or(policy.interval.0);
        if let (Rule::Cadence | Rule::Websub, Some(last_poll)) = (self.schedule.next.rule, self.schedule.last_poll) {
            self.reschedule(Wait::new((last_poll + wait).max(self.schedule.hinted_until).max(now), Rule::Cadence));
        }
    }

    /// Brings the next poll within the intervals of settings that have just changed. No backoff is touched.
    pub fn follow_policy(&mut self, policy: &Policy, refusals: &Refusals, now: Time) {
        match self.health.denied.as_ref().map(|denial| denial.rule) {
            Some(Rule::Scope) if policy.private_sources => return self.refresh(now),
            // The new settings may read robots.txt otherwise. If they do not, the poll is denied again unsent.
            Some(rule @ (Rule::RobotsFeeds | Rule::RobotsPages)) if self.schedule.next.rule == rule => {
                let earliest = self.schedule.last_poll.map_or(now, |last_poll| now.max(last_poll + policy.interval.0));
                return self.reschedule(Wait::new(earliest.min(self.schedule.next.until), rule));
            }
            _ => {}
        }
        let (Rule::Cadence | Rule::Websub, Some(last_poll)) = (self.schedule.next.rule, self.schedule.last_poll) else {
            return;
        };
        let longest = policy.max_interval.0.max(self.choices.interval.unwrap_or_default());
        // Jitter may have added a tenth.
        let latest = last_poll + refusals.stretch(longest, last_poll).mul_f64(1.1);
        let until = self.schedule.next.until.min(latest.max(now)).max(last_poll + policy.interval.0);
        if until != self.schedule.next.until {
            self.reschedule(Wait::new(until, Rule::Cadence));
        }
    }

    /// Whether `add` fetches it again, by the **first-add** rule.
    pub fn is_worth_fetching(&self, publishers: &Publishers, now: Time) -> bool {
        let is_healthy = self.state() == SourceState::Active && self.about.kind.is_some();
        let can_recover = self.stopped().is_none() || self.state() == SourceState::Gone || self.is_on_trial();
        let may_be_fetched = can_recover && self.floor(publishers).until <= now;
        // A web page that was imported as a feed is fetched for the feeds that it names, as any page is.
        let is_page = self.about.kind.is_none() && self.error_code() == Some(ErrorCode::NotASource);
        let was_just_tried = self.schedule.last_poll.is_some_and(|at| now.since(at) < MINUTE) && !is_page;
        !is_healthy && may_be_fetched && !was_just_tried
    }

    /// Lifts Retry-After and the wait for its host's pause, which only an operator's reset may do.
    pub fn lift_retry_after(&mut self, now: Time) {
        if self.schedule.next.rule == Rule::RetryAfter || self.warnings.has(Warning::HostPaused) {
            self.reschedule(Wait::new(now, Rule::Order));
        }
        self.schedule.retry_after = Time::default();
    }
}
