//! What the actors tell each other. They know each other only as recipients of these.

use actix::Message;
use kibar_core::outcome::JobResult;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::effects::Followup;
use kibar_core::time::Time;
use tokio::sync::oneshot;

use super::permits::Permit;

#[derive(Message)]
#[rtype(result = "()")]
pub struct ToHost {
    pub message: HostMessage,
    /// Told when the host has acted on the message, and handed what that changed to storage.
    pub handled: Option<oneshot::Sender<()>>,
}

/// From the scheduler to a host whose shard is leaving: give up all jobs, and say when you are idle.
///
/// It is repeated until the host has retired, so it does not count as work that keeps the host alive.
#[derive(Message)]
#[rtype(result = "()")]
pub struct LetGo;

/// From storage or a host to the scheduler.
#[derive(Message)]
#[rtype(result = "()")]
pub enum ToScheduler {
    /// To be carried out in order.
    Followups(Vec<Followup>),
    /// A sweep is committed. With the time of the next, if one is needed.
    Swept(Option<Time>),
    /// A host has run out of work, and all that it has handed on is committed.
    Idle(String),
}

/// From the scheduler to storage: do what the stored timers and `storage.keep` ask for by now.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Sweep;

/// A job that has ended, on its way from its host through a parser to storage.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Finished {
    pub result: JobResult,
    /// Held until the result is stored.
    pub permit: Option<Permit>,
    /// Told when the result is stored.
    pub committed: Option<oneshot::Sender<()>>,
}

/// Asks an actor only to answer, which shows that its thread is not stuck.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Ping;

impl From<HostMessage> for ToHost {
    fn from(message: HostMessage) -> Self {
        Self { message, handled: None }
    }
}
