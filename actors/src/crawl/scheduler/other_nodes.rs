//! The scheduler's dealings with the other nodes of a cluster.

use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::model::job::Task;
use kibar_core::outcome::JobResult;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::effects::Followup;
use tokio::sync::oneshot;

use super::Scheduler;
use crate::crawl::messages::LetGo;

const INQUIRIES_REMEMBERED: usize = 1024;

/// Whether a host whose shard is leaving still takes this message, which gives it no new work.
pub fn is_for_leaving_host(message: &HostMessage) -> bool {
    matches!(message, HostMessage::LaneAdvanced(_) | HostMessage::Robots(..) | HostMessage::Reconsider)
}

impl Scheduler {
    /// Sends on a message for a host that this node does not hold, unless the store tells its holder the same.
    pub(super) fn forward(&mut self, host: String, message: HostMessage) {
        match message {
            HostMessage::Job(job) if let Task::Poll(source) = job.task => self.end_poll(source, None),
            HostMessage::Job(_) | HostMessage::Robots(..) | HostMessage::Reset | HostMessage::ExpireRobots(_) => {
                self.send_to_holder(&host, NodeMessage::Tell(host.clone(), message));
            }
            HostMessage::Queued(_)
            | HostMessage::LaneAdvanced(_)
            | HostMessage::Hurry(_)
            | HostMessage::Reconsider
            | HostMessage::NodeLost => {}
        }
    }

    pub(super) fn send_to_holder(&self, host: &str, message: NodeMessage) {
        let holder = Addressee::Holder(Lease::of_host(host));
        drop(self.services.loader.run(move |node| node.leases.send(holder, message)));
    }

    pub(super) fn receive(&mut self, message: NodeMessage) {
        match message {
            NodeMessage::SourceDue(source, at) => self.follow(Followup::SourceDue(source, at)),
            NodeMessage::SweepAt(at) => self.follow(Followup::SweepAt(at)),
            NodeMessage::Tell(host, message) => {
                if let HostMessage::Job(job) = &message {
                    self.note_inquiry(&job.task);
                }
                self.follow(Followup::Tell(host, message));
            }
            NodeMessage::AskAgain(host, job) => {
                if !self.received_inquiries.contains(&job.task) {
                    self.receive(NodeMessage::Tell(host, HostMessage::Job(job)));
                }
            }
            NodeMessage::Hurry(source) => {
                // The node that asked watches the store for the end of the poll.
                let (no_one, _) = oneshot::channel();
                self.hurried.push((source, no_one));
            }
            // The coordinator has dropped the copy already.
            NodeMessage::SourceChanged(_) => {}
            NodeMessage::Answer { job, outcome, trip } => {
                self.services.hand_on(JobResult { trip, ..JobResult::new(None, *job, outcome) }, None);
            }
            NodeMessage::EraseIndex => {
                let index = self.node.index.clone();
                tokio::task::spawn_blocking(move || {
                    index.erase().unwrap_or_else(|error| log::warn!(error:%; "the search index is not erased"));
                });
            }
            NodeMessage::Trace { host, is_on } => {
                self.node.monitor.set_traced(&host, is_on);
                self.tell(host, HostMessage::Reconsider);
            }
        }
    }

    fn note_inquiry(&mut self, task: &Task) {
        if matches!(task, Task::Inquiry(_) | Task::Verdict(_)) {
            self.received_inquiries.truncate(INQUIRIES_REMEMBERED);
            self.received_inquiries.push_front(task.clone());
        }
    }

    pub(super) fn let_go(&self) {
        for leaving in self.hosts.values().filter(|host| !self.node.leases.holds(host.shard)) {
            leaving.actor.do_send(LetGo);
        }
    }

    pub(super) fn forget(&mut self) {
        self.heap.clear();
        self.polling.clear();
        self.node.copies.forget_all();
        self.await_poll.clear();
        self.received_inquiries.clear();
    }
}
