//! What is kept of the requests to a host: the lines of its journal, and each day's totals.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::job::{Job, Kind, Outcome};
use super::rule::Rule;
use crate::http::Failure;
use crate::time::{Time, days};

pub const DAYS_KEPT: Duration = days(90);

/// One line of a host's journal: a request, or a run of requests for one source that got the same answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    /// When the request began. For a run, all fields but `count` and `first_at` are those of its latest request.
    pub at: Time,
    /// Redacted if it is private.
    pub url: String,
    /// What was asked for.
    pub kind: Kind,
    /// The answer's HTTP status.
    pub status: Option<u16>,
    /// Why there was no answer.
    pub error: Option<String>,
    /// The size of the body, as it was sent.
    pub bytes: u64,
    /// How long it took, in milliseconds.
    pub millis: u64,
    /// The rule whose wait ended last before the request.
    pub rule: Rule,
    /// How many requests this line stands for.
    #[serde(default = "one")]
    pub count: u64,
    /// When the first of them began, if there are several.
    #[serde(default)]
    pub first_at: Option<Time>,
}

fn one() -> u64 {
    1
}

impl Sent {
    /// `at` is when the request began, by the wall clock.
    pub fn new(job: &Job, outcome: &Outcome, rule: Rule, at: Time, took: Duration) -> Self {
        Self {
            at,
            url: job.shown_url(),
            kind: job.kind,
            status: outcome.status(),
            error: if outcome.is_challenge() {
                Some("a bot challenge".into())
            } else {
                outcome.failure().map(Failure::to_string)
            },
            bytes: if let Outcome::Answered(response) = outcome { response.body.len() as u64 } else { 0 },
            millis: took.as_millis() as u64,
            rule,
            count: 1,
            first_at: None,
        }
    }

    /// For people: why there was no answer, or how long the run is.
    pub fn note(&self) -> Option<String> {
        let run = || Some(format!("{} like this since {}", self.count, self.first_at?));
        self.error.clone().or_else(run)
    }

    /// Whether it may be part of a run. Each failure and refusal keeps a line of its own.
    pub fn is_routine(&self) -> bool {
        self.kind.is_source() && self.error.is_none() && matches!(self.status, Some(200..400))
    }

    /// Returns the longer run, if this request has got the same answer as the run before it.
    pub fn continuing(&self, run: &Self) -> Option<Self> {
        if !self.is_routine() || (&self.url, self.status, self.bytes) != (&run.url, run.status, run.bytes) {
            return None;
        }
        Some(Self { count: run.count + self.count, first_at: run.first_at.or(Some(run.at)), ..self.clone() })
    }
}

/// What a host was sent in one day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DayTotals {
    /// When the day began, in UTC.
    pub day: Time,
    /// All requests, of any kind.
    pub requests: u64,
    /// Those that were answered with 304.
    pub not_modified: u64,
    /// Those that the site refused.
    pub refusals: u64,
    /// Of the bodies, as they were sent.
    pub bytes: u64,
}

impl DayTotals {
    /// Counts a request. If it is the first of a new day, the totals of the day before are returned.
    pub fn count(&mut self, sent: &Sent, is_refusal: bool) -> Option<Self> {
        let day = sent.at.start_of_day();
        let mut before = None;
        if day != self.day {
            before = Some(std::mem::replace(self, Self { day, ..Self::default() }));
        }
        let not_modified = (sent.status == Some(304)).into();
        self.add(&Self { day, requests: 1, not_modified, refusals: is_refusal.into(), bytes: sent.bytes });
        before.filter(|before| before.requests > 0)
    }

    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.not_modified += other.not_modified;
        self.refusals += other.refusals;
        self.bytes += other.bytes;
    }
}
