//! What follows from a decision besides its changed rows. None of it happens before they are committed.

use crate::cluster::message::{Addressee, NodeMessage};
use crate::model::ids::SourceId;
use crate::model::rule::Rule;
use crate::politeness::host::message::HostMessage;
use crate::time::Time;

#[derive(Debug, Default)]
pub struct Effects {
    pub followups: Vec<Followup>,
    /// For other nodes. These are committed with the changes.
    pub messages: Vec<(Addressee, NodeMessage)>,
    /// The inquiries that have ended, by number. The commands that wait for them are to get their results.
    pub answered: Vec<u64>,
    pub log: Vec<LogLine>,
    /// Whether the changes must be on the disk before anything follows from them.
    pub must_sync: bool,
    /// Polls that have ended, with a request or without.
    pub polls: u64,
    /// Those after which the source was in trouble.
    pub failed_polls: u64,
    pub new_entries: u64,
}

/// Work for the scheduler.
#[derive(Debug, PartialEq)]
pub enum Followup {
    /// A source's time was changed by something other than its poll.
    SourceDue(SourceId, Time),
    /// With the time of the next poll, if there is one.
    PollEnded(SourceId, Option<Time>),
    Tell(String, HostMessage),
    /// Every running host is to decide anew.
    ReconsiderAll,
    /// The store has something to do at this time.
    SweepAt(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Importance {
    /// Shown at `debug`, or while the host is traced.
    Detail,
    Info,
    Warning,
}

/// A line for the log. The fields that are `None` are left out.
#[derive(Debug, PartialEq)]
pub struct LogLine {
    pub importance: Importance,
    pub message: &'static str,
    pub host: String,
    pub source: Option<SourceId>,
    pub url: Option<String>,
    pub rule: Rule,
    pub until: Option<Time>,
    pub error: Option<String>,
}

impl LogLine {
    pub fn info(message: &'static str, host: String, rule: Rule) -> Self {
        Self { importance: Importance::Info, message, host, source: None, url: None, rule, until: None, error: None }
    }
}
