//! A job that has ended, with all that was learnt from it.

use std::time::Duration;

use crate::model::fault::{ErrorCode, Fault};
use crate::model::job::{Job, Outcome};
use crate::model::page::PageFacts;
use crate::model::rule::{Denial, Rule};
use crate::parse::page::NoArticle;
use crate::parse::{Document, NotASource};
use crate::politeness::host::backoff::Trip;
use crate::sources::icon::StoredIcon;
use crate::state::effects::LogLine;

pub struct JobResult {
    /// The host that waits for it to be committed. A hub's delivery has none.
    pub host: Option<String>,
    pub job: Job,
    pub outcome: Outcome,
    /// Present if a request was sent.
    pub trip: Option<Trip>,
    pub parsed: Parsed,
}

/// What the parser made of a body.
#[derive(Default)]
pub enum Parsed {
    #[default]
    Nothing,
    /// The same bytes as last time.
    Unchanged,
    /// With the digest of its body.
    Document(Box<Document>, u64),
    NotASource(NotASource),
    /// With its article or why it gives none, if that was wanted.
    Page(PageFacts, Option<Result<String, NoArticle>>),
    Icon(StoredIcon),
}

impl Parsed {
    pub fn document(&self) -> Option<&Document> {
        if let Self::Document(document, _) = self { Some(document) } else { None }
    }
}

impl JobResult {
    pub fn new(host: Option<String>, job: Job, outcome: Outcome) -> Self {
        Self { host, job, outcome, trip: None, parsed: Parsed::Nothing }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.trip.as_ref()?.retry_after
    }

    pub fn is_refusal(&self) -> bool {
        self.trip.as_ref().is_some_and(|trip| trip.is_refusal)
    }

    pub fn status(&self) -> Option<u16> {
        self.outcome.status()
    }

    /// Whether it is a source's document, or word that the document has not changed.
    pub fn is_good_for_a_source(&self) -> bool {
        self.status() == Some(304) || matches!(self.parsed, Parsed::Document(..) | Parsed::Unchanged)
    }

    /// A line for the log about a job that has given nothing.
    pub fn log_line(&self, message: &'static str, rule: Rule) -> LogLine {
        let line = LogLine::info(message, self.host.clone().unwrap_or_default(), rule);
        LogLine { url: Some(self.job.shown_url()), error: Some(self.cause()), ..line }
    }

    /// Why it gave no source, for a program.
    pub fn fault(&self) -> Fault {
        let code = match (&self.parsed, &self.outcome) {
            (Parsed::NotASource(NotASource::Unreadable(failure)), _) | (_, Outcome::Failed(failure)) => {
                ErrorCode::of_failure(failure)
            }
            (_, outcome) if outcome.is_challenge() => ErrorCode::Challenge,
            (_, Outcome::Answered(response)) => ErrorCode::of_status(response.head.status),
            (_, Outcome::Denied(denial)) => return denial.clone().into(),
            (_, Outcome::Postponed(wait)) => return Denial::from(*wait).into(),
        };
        let retry_at = self
            .trip
            .as_ref()
            .filter(|trip| trip.is_refusal)
            .map(|trip| trip.refusals.paused_until.max(trip.ended + trip.retry_after.unwrap_or_default()));
        Fault { code, detail: self.cause(), upstream_status: self.status(), retry_at }
    }

    /// Why it gave nothing, in words that stay the same while the cause does.
    pub fn cause(&self) -> String {
        match &self.parsed {
            Parsed::NotASource(what) => what.to_string(),
            _ => self.outcome.cause(&self.job.hop),
        }
    }
}
