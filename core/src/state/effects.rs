//! What follows from a decision besides its changed rows. None of it happens before they are committed.

use std::time::Duration;

use url::Url;

use super::rows::StoredDeletion;
use crate::cluster::message::{Addressee, NodeMessage, Work};
use crate::config::Config;
use crate::model::ids::SourceId;
use crate::model::journal::Sent;
use crate::model::rule::Rule;
use crate::politeness::host::message::HostMessage;
use crate::sources::source::Source;
use crate::time::{Time, days};

/// A cursor that is older than this may have missed a deletion, and is refused.
pub const DELETIONS_KEPT: Duration = days(30);

#[derive(Debug, Default)]
pub struct Effects {
    /// These are committed with the changes.
    pub history: History,
    pub followups: Vec<Followup>,
    /// For other nodes. These are committed with the changes.
    pub messages: Vec<(Addressee, NodeMessage)>,
    /// The messages that have asked for this work are deleted with the changes.
    pub finished: Vec<Work>,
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

/// Changes to the lists that decisions add to but never read: the hosts' journals, and the deletions.
#[derive(Debug, Default)]
pub struct History {
    /// Each under its host's name.
    pub requests: Vec<(String, Sent)>,
    /// The URLs that have become private. The journal is to show them no longer.
    pub hidden_urls: Vec<(String, Url)>,
    /// The hosts whose journals are to forget the runs that had no request since this time.
    pub forget_runs_by: Vec<(String, Time)>,
    /// The deletions that exports are to tell of, each with its time.
    pub deletions: Vec<(StoredDeletion, Time)>,
    /// The `seq` of each kept deletion that one of those takes the place of.
    pub superseded_deletions: Vec<u64>,
    /// The store is to forget the deletions up to this time. It may leave some of them for a later commit.
    pub forget_deletions_by: Option<Time>,
}

impl Effects {
    pub fn follow(&mut self, followup: Followup) {
        self.followups.push(followup);
    }

    /// Tells the readers of exports that a record is gone.
    pub fn record_deletion(&mut self, deletion: StoredDeletion, now: Time) {
        if self.history.deletions.is_empty() {
            self.follow(Followup::SweepAt(now + DELETIONS_KEPT));
        }
        self.history.deletions.push((deletion, now));
    }
}

/// Work for the scheduler.
#[derive(Debug, PartialEq)]
pub enum Followup {
    /// A source's time was changed by something other than its poll.
    SourceDue(SourceId, Time),
    /// With the time of the next poll, if there is one.
    PollEnded(SourceId, Option<Time>),
    Tell(String, HostMessage),
    /// One thing that this host has handed to storage is committed.
    Committed(String),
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
    pub fn about(source: &Source, message: &'static str, rule: Rule, config: &Config) -> Self {
        let line = Self::info(message, config.owner_of(&source.url), rule);
        Self { source: Some(source.id), url: Some(source.shown_url()), ..line }
    }
    pub fn info(message: &'static str, host: String, rule: Rule) -> Self {
        Self { importance: Importance::Info, message, host, source: None, url: None, rule, until: None, error: None }
    }
}
