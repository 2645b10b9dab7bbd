//! The **platform** rule: the pace and the pause that all hosts under one domain share.

use std::collections::{BTreeSet, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::host::backoff::Refusals;
use super::host::{HostState, PERSON_WAITS};
use super::turns::{Backlog, Turns};
use crate::config::Policy;
use crate::model::job::{Job, Outcome};
use crate::model::rule::{Rule, Wait};
use crate::sites::site_of;
use crate::text::digest;
use crate::time::{HOUR, Jitter, MINUTE, Time};
use crate::urls;

pub const LONGEST_PLATFORM_PAUSE: Duration = HOUR;
pub const REFUSING_HOSTS: usize = 3;
const LATEST_ANSWERS: usize = 20;
/// After a pause, the hosts that did not answer well leave this long to those that did.
const PROBE_WITHIN: Duration = MINUTE;
/// Until a probe has been answered, the next request waits this long.
const PROBE_GAP: Duration = Duration::from_secs(5);

/// The domain that a host, or a pattern like `*.name`, is under. An address has none. All hosts of a platform are in
/// one shard, so one node owns its state.
pub fn platform_of(host: &str) -> Option<&str> {
    let name = urls::without_wildcard(host);
    if name.starts_with('[') || name.parse::<Ipv4Addr>().is_ok() {
        return None;
    }
    // Endings like `bel.tr` are too many for the short list that shards go by.
    let mut platform = site_of(name);
    while platform != name && is_public_ending(platform) {
        let label = name[..name.len() - platform.len() - 1].rsplit('.').next()?;
        platform = &name[name.len() - platform.len() - 1 - label.len()..];
    }
    Some(platform)
}

/// The list's private part, which has `blogspot.com`, names the very platforms that the rule is for.
fn is_public_ending(name: &str) -> bool {
    psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix == name && suffix.typ() == Some(psl::Type::Icann))
}

/// The status of an answer, unless it is a refusal that may be meant for one user alone.
pub fn status_for_all(job: &Job, outcome: &Outcome) -> Option<u16> {
    let status = outcome.status()?;
    if job.is_personal() && status == 429 {
        return None;
    }
    Some(status)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub last_start: Time,
    /// The digest of the host that had that request.
    last_host: u64,
    pub refusals: Refusals,
    pub backlog: Option<Backlog>,
    /// The latest first. They are stored, since a platform whose polls are spread out has no running host in between.
    answers: VecDeque<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Answer {
    at: Time,
    host: u64,
    is_refusal: bool,
}

/// What a platform's refusals mean for one of its hosts. The default means nothing.
#[derive(Clone, Copy, Default)]
pub struct PlatformPause {
    until: Time,
    awaits_probe: bool,
}

impl PlatformPause {
    pub fn for_host(self, has_answered_well: bool) -> Wait {
        let is_held_back = self.awaits_probe && !has_answered_well;
        Wait::new(if is_held_back { self.until + PROBE_WITHIN } else { self.until }, Rule::Platform)
    }
}

impl Platform {
    pub fn pause(&self) -> PlatformPause {
        PlatformPause { until: self.refusals.paused_until, awaits_probe: self.refusals.is_refusing() }
    }

    /// A platform's slowdown stretches the intervals of its sources as a host's does, and the greater one counts.
    pub fn refusals_that_slow_most<'a>(&'a self, of_host: &'a Refusals, now: Time) -> &'a Refusals {
        if self.refusals.slowdown(now) > of_host.slowdown(now) { &self.refusals } else { of_host }
    }

    /// The longer of its own pause and that of one of its hosts.
    pub fn pause_of(&self, host: &HostState) -> Wait {
        host.backoff.pause().or_longer(self.pause().for_host(true))
    }

    /// Until when it counts as paused, slowed or crowded.
    pub fn troubled_until(&self) -> Time {
        let crowded_until = self.backlog.as_ref().map_or(Time::default(), Backlog::crowded_until);
        self.refusals.paused_until.max(self.refusals.slowed_until()).max(crowded_until)
    }

    /// The time between two starts, for a policy that asks for `gap`.
    pub fn gap(&self, gap: Duration, now: Time) -> Duration {
        let slowed = gap * self.refusals.slowdown(now);
        if self.refusals.is_refusing() { slowed.max(PROBE_GAP) } else { slowed }
    }

    /// The earliest start of a host's next request. After a request of its own, its own gaps hold.
    pub fn next_start(&self, host: &str, gap: Duration, now: Time) -> Time {
        if self.last_host == digest(host) { self.last_start } else { self.last_start + self.gap(gap, now) }
    }

    /// The start of a request that a person waits for, if those before `promised_until` are other people's. The error
    /// says that it is too far off.
    pub fn start_for_person(&self, host: &str, gap: Duration, promised_until: Time, now: Time) -> Result<Time, Wait> {
        let start = self.next_start(host, gap, now).max(promised_until).max(now);
        if start.since(now) > PERSON_WAITS {
            return Err(Wait::new(start, Rule::Crowded));
        }
        Ok(start)
    }

    /// Sums up the hosts that wait for a turn. Each stands in line with only one of the `queued_polls`.
    pub fn note_backlog<T>(&mut self, waiting: &Turns<T>, queued_polls: usize, policy: &Policy, now: Time) {
        let polls_a_host = (queued_polls as f64 / waiting.len().max(1) as f64).max(1.0);
        let turn = self.gap(policy.platform_gap.0, now).mul_f64(polls_a_host);
        self.backlog = waiting.backlog(turn, policy.interval.0, now);
    }

    pub fn started(&mut self, host: &str, at: Time) {
        if at >= self.last_start {
            self.last_start = at;
            self.last_host = digest(host);
        }
    }

    /// Takes in an answer that was not meant for one user alone.
    pub fn answered(&mut self, host: &str, status: u16, retry_after: Option<Duration>, now: Time, jitter: Jitter) {
        // These were asked for before the pause, and say nothing new.
        if now < self.refusals.paused_until {
            return;
        }
        let is_refusal = status == 429;
        self.answers.push_front(Answer { at: now, host: digest(host), is_refusal });
        self.answers.truncate(LATEST_ANSWERS);
        self.answers.retain(|answer| now.since(answer.at) <= MINUTE);
        if !is_refusal {
            self.refusals.succeeded();
        } else if self.refusals.is_refusing() || self.is_refusing_as_a_whole() {
            self.answers.clear();
            self.refusals.escalate(now);
            self.refusals.paused_until = now + self.refusals.pause_for(retry_after, jitter).min(LONGEST_PLATFORM_PAUSE);
        }
    }

    fn is_refusing_as_a_whole(&self) -> bool {
        let refused = || self.answers.iter().filter(|answer| answer.is_refusal);
        let hosts = BTreeSet::from_iter(refused().map(|answer| answer.host));
        hosts.len() >= REFUSING_HOSTS && 2 * refused().count() >= self.answers.len()
    }

    /// Lifts the pause and the slowdown, for an operator.
    pub fn reset(&mut self) {
        self.refusals = Refusals::default();
        self.answers.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn platform_is_a_domain_and_never_a_common_ending_or_an_address() {
        for (host, platform) in [
            ("a.b.blogspot.com", "blogspot.com"),
            ("*.github.io", "github.io"),
            ("spor.haber.com.tr", "haber.com.tr"),
            ("news.bbc.co.uk", "bbc.co.uk"),
            ("haber.izmir.bel.tr", "izmir.bel.tr"),
            ("lise.meb.k12.tr", "meb.k12.tr"),
            ("localhost", "localhost"),
        ] {
            assert_eq!(platform_of(host), Some(platform));
            assert_eq!(site_of(platform), site_of(urls::without_wildcard(host)));
        }
        assert_eq!([platform_of("127.0.0.1"), platform_of("[::1]")], [None, None]);
    }

    #[test]
    fn platform_pauses_only_when_three_hosts_and_half_of_its_answers_refuse() {
        let pauses = |answers: &[(&str, u16)]| {
            let mut platform = Platform::default();
            answers
                .iter()
                .for_each(|(host, status)| platform.answered(host, *status, None, Time::default(), Jitter(0)));
            platform.refusals.paused_until > Time::default()
        };
        let three = [("a", 429), ("b", 429), ("c", 429)];
        assert!(pauses(&[&[("w", 200); 3], &three[..]].concat()));
        assert!(!pauses(&[&[("w", 200); 4], &three[..]].concat()));
        assert!(!pauses(&[("a", 429), ("b", 429), ("a", 429), ("b", 429)]));
    }
}
