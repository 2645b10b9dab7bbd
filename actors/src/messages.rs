//! What the actors tell each other. They know each other only as recipients of these.

use std::time::Duration;

use actix::Message;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Lane, Outcome, Sent};
use kibar_core::model::records::Icon;
use kibar_core::model::rule::Wait;
use kibar_core::parse::{Document, NotASource};
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::robots::{Robots, RobotsCopy};
use kibar_core::sources::page::PageFacts;
use kibar_core::time::Time;
use url::Url;

use crate::gate::Permit;

/// From the scheduler to a host.
#[derive(Message)]
#[rtype(result = "()")]
pub enum ToHost {
    Job(Box<Job>),
    /// A job of this lane waits on disk.
    Stored(Lane),
    /// The end of a request for this robots.txt, wherever its redirects led.
    Robots(Url, Result<Box<RobotsCopy>, Wait>),
    /// A result of this host is in the store. The lane is the one whose next job may now be read.
    Settled(Option<Lane>),
    /// An operator has lifted the pause and the slowdown in the stored state, which now has this version.
    Reset(u64),
    /// Something that the host's decision rests on has changed.
    Reconsider,
}

/// From a host to the scheduler: it has nothing left to do, after this many messages.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Idle {
    pub host: String,
    pub handled: u64,
}

/// A job that has ended, on its way from its host through a parser to storage.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Fetched {
    /// The actor that waits for it to be settled. A delivery has none.
    pub host: Option<String>,
    pub job: Job,
    pub outcome: Outcome,
    /// Present if a request was sent.
    pub trip: Option<Box<Trip>>,
    pub parsed: Parsed,
    /// Held until the result is stored.
    pub _permit: Option<Permit>,
}

pub struct Trip {
    pub sent: Sent,
    pub ended: Time,
    pub retry_after: Option<Duration>,
    /// The host's state right after it.
    pub state: HostState,
    /// Whether the site pushed back, which must reach the disk at once.
    pub is_refusal: bool,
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
    Robots(Robots, Vec<u8>),
    Page(PageFacts),
    Icon(Icon),
}

impl Parsed {
    pub fn document(&self) -> Option<&Document> {
        if let Self::Document(document, _) = self { Some(document) } else { None }
    }
}

impl Fetched {
    pub fn new(host: Option<String>, job: Job, outcome: Outcome) -> Self {
        Self { host, job, outcome, trip: None, parsed: Parsed::Nothing, _permit: None }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.trip.as_ref()?.retry_after
    }

    pub fn status(&self) -> Option<u16> {
        if let Outcome::Answered(response) = &self.outcome { Some(response.head.status) } else { None }
    }

    /// Why it is no good answer for a source, unless it is one.
    pub fn cause_if_bad(&self) -> Option<String> {
        let is_good = self.status() == Some(304) || matches!(self.parsed, Parsed::Document(..) | Parsed::Unchanged);
        (!is_good).then(|| self.cause())
    }

    /// Why it gave nothing, in words that stay the same while the cause does.
    pub fn cause(&self) -> String {
        match (&self.outcome, &self.parsed) {
            (_, Parsed::NotASource(what)) => what.to_string(),
            (Outcome::Answered(response), _) => match self.job.hop.follow(&response.head) {
                Err(cause) if response.head.is_redirect() => cause,
                _ => {
                    let status = response.head.status;
                    let reason = awc::http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
                    format!("HTTP {status} {}", reason.unwrap_or_default()).trim_end().to_owned()
                }
            },
            (Outcome::Failed(failure), _) => failure.to_string(),
            (Outcome::Denied(denial), _) => denial.to_string(),
            (Outcome::Postponed(wait), _) => kibar_core::model::rule::Denial::from(*wait).to_string(),
        }
    }
}

/// From storage to the scheduler: what follows from a batch that has been committed, in order.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Followups(pub Vec<Followup>);

pub enum Followup {
    /// A source's time was changed by something other than its poll.
    Due(SourceId, Time),
    PollEnded(SourceId, Option<Time>),
    Tell(String, ToHost),
    TellAll,
    Answer(u64, Box<Fetched>),
    /// The store has something to do at this time.
    Sweep(Time),
    Swept,
}

/// From the scheduler to storage: do what the stored timers and `storage.keep` ask for by now.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Sweep;
