//! A host's clock: the rules **gap**, **crawl-delay**, **round** and **restart**.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backoff::Backoff;
use crate::config::{Policy, Span};
use crate::model::job::Kind;
use crate::model::rule::{Rule, Wait};
use crate::time::Time;

/// A slowdown stretches no gap beyond this, so that a request still fits in the lifetime of a robots.txt.
const LONGEST_SLOWED_GAP: Duration = Duration::from_hours(12);

/// When responses last ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub any: Time,
    pub source: Time,
    page: Time,
    /// The origin of the last request, whose Crawl-delay holds for the next one too.
    pub origin: String,
    /// The page requests of the last interval, oldest first.
    round: Vec<Time>,
}

/// What sets the pace of one request.
pub struct Demands<'a> {
    pub kind: Kind,
    pub policy: &'a Policy,
    pub crawl_delay: Option<Duration>,
    pub publisher_gap: Duration,
    /// When the node came back from its last unclean stop.
    pub recovered_at: Time,
}

impl Pace {
    pub fn record(&mut self, kind: Kind, origin: String, policy: &Policy, now: Time) {
        self.any = now;
        self.origin = origin;
        self.round.retain(|&at| at + policy.interval.0 > now);
        match kind {
            Kind::Feed | Kind::Sitemap => self.source = now,
            Kind::Page | Kind::Icon => self.page = now,
            Kind::Robots | Kind::Hub => {}
        }
        if kind == Kind::Page {
            self.round.push(now);
        }
    }

    /// The time from the end of one request to the start of another like it.
    pub fn between_two(demands: &Demands, backoff: &Backoff, now: Time) -> Duration {
        Self { any: now, source: now, page: now, ..Self::default() }.gap(demands, backoff, now).until.since(now)
    }

    /// The gap between two requests of a kind, and its cause, in words.
    pub fn describe(demands: &Demands, backoff: &Backoff, now: Time) -> String {
        let wait = Self { any: now, source: now, page: now, ..Self::default() }.gap(demands, backoff, now);
        let asked = Span(demands.crawl_delay.unwrap_or_default());
        let gap = wait.until.since(now);
        let mut cause = match wait.rule {
            Rule::CrawlDelay if demands.kind.is_source() && demands.policy.capped(demands.crawl_delay) < asked.0 => {
                format!("robots.txt asks for {asked}, which policy.feed_delay_cap caps")
            }
            Rule::CrawlDelay => format!("robots.txt asks for {asked}"),
            Rule::Publisher => "its publisher has asked for that".into(),
            _ => "our own gap".into(),
        };
        if backoff.host.slowdown(now) > 1 || demands.kind == Kind::Page && backoff.pages.slowdown(now) > 1 {
            cause.push_str(", and refusals have slowed us");
        }
        format!("{} ({cause})", Span(gap))
    }

    /// The longest of the gaps before a request.
    pub fn gap(&self, demands: &Demands, backoff: &Backoff, now: Time) -> Wait {
        let Demands { kind, policy, crawl_delay, .. } = *demands;
        let page_slowdown = if kind == Kind::Page { backoff.pages.slowdown(now) } else { 1 };
        let slowdown = backoff.host.slowdown(now).max(page_slowdown);
        let after = |end: Time, gap: Duration, rule| {
            let gap = (gap * slowdown).min(LONGEST_SLOWED_GAP.max(gap));
            Wait::new(end + gap, rule).or_longer(Wait::new(demands.recovered_at + gap, Rule::Restart))
        };
        let wait = after(self.any, policy.page_gap.0, Rule::Gap)
            .or_longer(after(self.any, policy.capped(crawl_delay), Rule::CrawlDelay))
            .or_longer(after(self.any, demands.publisher_gap, Rule::Publisher));
        match kind {
            Kind::Feed | Kind::Sitemap => wait.or_longer(after(self.source, policy.feed_gap.0, Rule::Gap)),
            Kind::Page | Kind::Icon => {
                wait.or_longer(after(self.page, crawl_delay.unwrap_or_default(), Rule::CrawlDelay))
            }
            Kind::Robots | Kind::Hub => wait,
        }
    }

    /// When the round has room for another page.
    pub fn round(&self, policy: &Policy, now: Time) -> Wait {
        let full_since = match usize::from(policy.pages_per_round) {
            0 => Some(now),
            pages => self.round.len().checked_sub(pages).map(|first| self.round[first]),
        };
        Wait::new(full_since.map_or(Time::default(), |at| at + policy.interval.0), Rule::Round)
    }
}
