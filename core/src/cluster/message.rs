//! What nodes tell each other through the store.

use serde::{Deserialize, Serialize};

use super::lease::Lease;
use super::roster::NodeId;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Outcome};
use crate::politeness::host::backoff::Trip;
use crate::politeness::host::message::HostMessage;
use crate::time::Time;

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
}

impl NodeMessage {
    /// Whether it only says what the store says too. A node that takes a lease reads that for itself.
    pub fn is_hint(&self) -> bool {
        matches!(
            self,
            Self::SourceChanged(_) | Self::SourceDue(..) | Self::SweepAt(_) | Self::Tell(_, HostMessage::Queued(_))
        )
    }
}
