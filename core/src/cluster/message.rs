//! What nodes tell each other through the store.

use serde::{Deserialize, Serialize};

use super::lease::Lease;
use super::roster::NodeId;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Outcome, Task};
use crate::politeness::host::backoff::Trip;
use crate::politeness::host::message::HostMessage;
use crate::text::digest;
use crate::time::Time;
use crate::urls;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Addressee {
    /// Whoever holds the lease, now or next.
    Holder(Lease),
    Node(NodeId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum NodeMessage {
    /// A source has been changed, so a copy of it that waits to be polled is out of date.
    SourceChanged(SourceId),
    SourceDue(SourceId, Time),
    SweepAt(Time),
    Tell(String, HostMessage),
    /// A person has asked for this source's poll.
    Hurry(SourceId),
    /// An inquiry that may have been lost with a node. A node that has had it already ignores this.
    AskAgain(String, Box<Job>),
    /// How an inquiry ended at another node. The node that asked parses the body.
    Answer {
        job: Box<Job>,
        outcome: Outcome,
        trip: Option<Trip>,
    },
    Trace {
        host: String,
        is_on: bool,
    },
    /// The store is being compacted, so the search index must keep no trace of what was deleted.
    EraseIndex,
}

/// Names what a message asks for, so that the commit which does it can delete the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work(pub u64);

impl Work {
    pub fn inquiry(number: u64) -> Self {
        Self(digest(format!("inquiry {number}")))
    }

    pub fn poll(source: SourceId) -> Self {
        Self(digest(format!("poll {source}")))
    }

    pub fn reset(host: &str) -> Self {
        Self(digest(format!("reset {host}")))
    }

    pub fn robots(origin: &str) -> Self {
        Self(digest(format!("robots {origin}")))
    }

    fn of_task(task: &Task) -> Option<Self> {
        match task {
            Task::Inquiry(number) | Task::Verdict(number) => Some(Self::inquiry(*number)),
            Task::Robots(url) => Some(Self::robots(&urls::origin(url))),
            // The store holds the other tasks.
            _ => None,
        }
    }
}

impl NodeMessage {
    /// `None` if nothing is lost with the node that has taken the message.
    pub fn work(&self) -> Option<Work> {
        match self {
            Self::Tell(_, HostMessage::Job(job)) | Self::AskAgain(_, job) => Work::of_task(&job.task),
            Self::Tell(_, HostMessage::Robots(url, _) | HostMessage::ExpireRobots(url)) => {
                Some(Work::robots(&urls::origin(url)))
            }
            Self::Tell(host, HostMessage::Reset) => Some(Work::reset(host)),
            Self::Hurry(source) => Some(Work::poll(*source)),
            _ => None,
        }
    }

    /// Whether it only says what the store says too. A node that takes a lease reads that for itself.
    pub fn is_hint(&self) -> bool {
        matches!(
            self,
            Self::SourceChanged(_) | Self::SourceDue(..) | Self::SweepAt(_) | Self::Tell(_, HostMessage::Queued(_))
        )
    }
}
