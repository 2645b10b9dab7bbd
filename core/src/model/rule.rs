//! The names of the policy's rules, as logs and `kibar why` give them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Scope,
    RobotsCache,
    RobotsPages,
    RobotsFeeds,
    RobotsUnreachable,
    Gap,
    CrawlDelay,
    #[default]
    Order,
    Round,
    Restart,
    Cadence,
    Redirect,
    Identity,
    SourceBackoff,
    RetryAfter,
    Refusal,
    HostDown,
    Offline,
    PageOnce,
    PagePermanent,
    PageTransient,
    PageRefused,
    Icons,
    Sitemaps,
    FirstAdd,
    Preview,
    Publisher,
    Withdraw,
    Websub,
    MinFree,
    OwnFault,
    Conditional,
    Paused,
    Platform,
    Crowded,
    Growth,
    FullText,
    PageCorrected,
}

crate::display::display_as_name!(Rule);

/// Not before this moment, by this rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Wait {
    pub until: Time,
    pub rule: Rule,
}

impl Wait {
    pub fn new(until: Time, rule: Rule) -> Self {
        Self { until, rule }
    }

    /// The wait that ends later; `self` if they end together.
    pub fn or_longer(self, other: Self) -> Self {
        if other.until > self.until { other } else { self }
    }
}

/// Why a request is not sent at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    pub rule: Rule,
    pub reason: String,
    /// When it is worth asking again, if ever.
    pub until: Option<Time>,
}

impl Denial {
    pub fn new(rule: Rule, reason: impl Into<String>, until: Option<Time>) -> Self {
        Self { rule, reason: reason.into(), until }
    }
}

impl From<Wait> for Denial {
    fn from(wait: Wait) -> Self {
        let reason = match wait.rule {
            Rule::Gap => "the host is left quiet between requests",
            Rule::CrawlDelay => "the host's robots.txt asks for a delay between requests",
            Rule::Round => "the host's pages for this round are used up",
            Rule::Restart => "the node stopped uncleanly, so the host gets one full gap first",
            Rule::Refusal => "the host refused a request and is paused",
            Rule::Platform => "the hosts under its domain share one pace, and pause together when they refuse",
            Rule::Crowded => "more requests wait for the host or its platform than their pace allows",
            Rule::Growth => "the source has added more than storage.max_growth allows, and is slowed",
            Rule::HostDown => "the host seems to be down and is paused",
            Rule::RetryAfter => "the site asked us to come back later (Retry-After)",
            Rule::Publisher => "the publisher asked us to come less often",
            Rule::SourceBackoff => "the source is failing and is backed off",
            Rule::Cadence => "the source is polled at its cadence",
            Rule::PageTransient => "the page failed and will be tried again",
            Rule::PageRefused => "the site refused the page, which now rests",
            Rule::Offline => "this node seems to be offline",
            Rule::OwnFault => "this node cannot send just now, through no fault of the site",
            Rule::MinFree => "the disk has less free space than storage.min_free",
            Rule::RobotsCache => "robots.txt has to be read first",
            Rule::Sitemaps => "an index's children are read after its polls, ten at a time and only while recent",
            _ => "it waits for its turn",
        };
        Self::new(wait.rule, reason, Some(wait.until))
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (rule {})", self.reason, self.rule)?;
        self.until.map_or(Ok(()), |until| write!(f, "; try again after {until}"))
    }
}
