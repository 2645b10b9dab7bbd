//! What we remember of an origin's robots.txt, and what it means for a request.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::answer::RobotsAnswer;
use super::rules::{Group, Robots};
use crate::config::{Policy, RobotsForFeeds, RobotsUnreachable};
use crate::model::job::{Hop, Kind};
use crate::model::rule::{Denial, Rule};
use crate::time::{DAY, DoublingWait, HOUR, Jitter, MINUTE, Time};

pub const ROBOTS_LIFETIME: Duration = DAY;
pub const ROBOTS_RETRY: DoublingWait = DoublingWait { first: MINUTE.saturating_mul(15), cap: DAY };

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RobotsCopy {
    /// The token that `rules` were chosen for. A copy is of no use to a renamed bot.
    pub agent: String,
    /// From the last good answer.
    pub rules: Robots,
    pub read_at: Time,
    pub expires_at: Time,
    pub failures: u32,
    /// Why the last attempt failed, if it did.
    pub error: Option<String>,
    /// The redirect within the host at which a single round had to stop. The next request goes on from there.
    pub resume: Option<Hop>,
}

impl RobotsCopy {
    /// The **robots-cache** rule, and the retries of **robots-unreachable**.
    pub fn update(&mut self, answer: &RobotsAnswer, agent: &str, policy: &Policy, now: Time, jitter: Jitter) {
        self.agent = agent.to_owned();
        self.read_at = now;
        self.resume = None;
        match answer {
            RobotsAnswer::File(file) => {
                self.rules = Robots::parse(file, agent);
                // A copy must outlast the delay after its own request, or nothing else would ever be fetched.
                self.expires_at = now + ROBOTS_LIFETIME.max(policy.capped(self.rules.crawl_delay) + HOUR);
                self.failures = 0;
                self.error = None;
            }
            RobotsAnswer::Unreachable { cause, retry_after } => {
                self.failures += 1;
                let wait = ROBOTS_RETRY.step(self.failures).max(retry_after.unwrap_or_default().min(7 * DAY));
                self.expires_at = now + jitter.stretch(wait.max(2 * policy.capped(self.rules.crawl_delay)));
                self.error = Some(cause.clone());
            }
        }
    }

    /// Ends the life of a good copy, and returns whether it had any left. The wait after a failed attempt is never
    /// shortened.
    pub fn expire(&mut self, now: Time) -> bool {
        let is_alive = self.error.is_none() && self.expires_at > now;
        if is_alive {
            self.expires_at = now;
        }
        is_alive
    }

    /// Ends the life of a copy that was read for another name. The wait after a failed attempt holds under any name.
    pub fn expire_unless_for(&mut self, agent: &str) {
        if !self.agent.eq_ignore_ascii_case(agent) && self.error.is_none() {
            self.expires_at = Time::default();
        }
    }

    /// The rules **robots-pages**, **robots-feeds** and **robots-unreachable**.
    pub fn denial(&self, url: &Url, kind: Kind, policy: &Policy) -> Option<Denial> {
        if let (Some(cause), RobotsUnreachable::Deny) = (&self.error, policy.robots_unreachable) {
            let reason = format!("robots.txt is unreachable: {cause}");
            return Some(Denial::new(Rule::RobotsUnreachable, reason, Some(self.expires_at)));
        }
        match (kind, policy.robots_for_feeds) {
            (Kind::Feed | Kind::Hub, RobotsForFeeds::Named) => self.denial_by_name(url, Rule::RobotsFeeds),
            (Kind::Feed | Kind::Hub, RobotsForFeeds::All) => self.denial_by_line(url, Rule::RobotsFeeds),
            _ => self.denial_by_line(url, Rule::RobotsPages),
        }
    }

    /// As [`Self::denial`], but only a group that names the bot counts.
    pub(crate) fn denial_by_name(&self, url: &Url, rule: Rule) -> Option<Denial> {
        if self.rules.group == Group::Named { self.denial_by_line(url, rule) } else { None }
    }

    fn denial_by_line(&self, url: &Url, rule: Rule) -> Option<Denial> {
        let whom = if self.rules.group == Group::Named { &self.agent } else { "every bot" };
        let reason = format!("robots.txt {} forbids it to {whom}", self.rules.forbidding(url)?);
        Some(Denial::new(rule, reason, Some(self.expires_at)))
    }
}
