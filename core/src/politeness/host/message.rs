//! All that a host can be told. Every message can be stored, so it does not matter who owns the host.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::ids::SourceId;
use crate::model::job::{Job, Lane};
use crate::model::rule::Wait;
use crate::politeness::robots::RobotsAnswer;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HostMessage {
    Job(Box<Job>),
    /// A job of this lane waits on disk.
    Queued(Lane),
    /// How the request for this robots.txt ended at the host that its redirects led to, or why it was put off there.
    Robots(Url, Result<RobotsAnswer, Wait>),
    /// The result of this stored lane's first job is committed, so the next may be read.
    LaneAdvanced(Lane),
    /// The operator lifts the pause and the slowdown.
    Reset,
    /// The operator wants the robots.txt that speaks for this URL to be read again.
    ExpireRobots(Url),
    /// A person has asked for this source, whose poll the host may be holding.
    Hurry(SourceId),
    /// Something that the host's decision rests on has changed.
    Reconsider,
    /// A node has been lost, and with it perhaps a redirected request for a robots.txt.
    NodeLost,
}
