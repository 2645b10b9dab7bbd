//! The commands that wait for the result of a request. A job names its command only by a number.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::cluster::roster::NodeId;
use kibar_core::outcome::JobResult;
use kibar_store::locked;
use tokio::sync::oneshot;

use crate::error::Result;
use crate::leases::Leases;

pub struct WaitingCommands {
    leases: Leases,
    count: AtomicU32,
    by_number: Mutex<HashMap<u64, oneshot::Sender<JobResult>>>,
}

impl WaitingCommands {
    pub fn new(leases: Leases) -> Self {
        Self { leases, count: AtomicU32::default(), by_number: Mutex::default() }
    }

    /// Returns the number for a new job, and where its result will arrive.
    pub fn register(&self) -> (u64, oneshot::Receiver<JobResult>) {
        let number = self.leases.node().inquiry(self.count.fetch_add(1, Ordering::Relaxed));
        let (sender, receiver) = oneshot::channel();
        let mut by_number = locked(&self.by_number);
        // A job that was lost with another node never answers.
        by_number.retain(|_, command| !command.is_closed());
        by_number.insert(number, sender);
        (number, receiver)
    }

    pub fn answer(&self, number: u64, result: JobResult) -> Result<()> {
        let node = NodeId::of_inquiry(number);
        if node != self.leases.node() {
            let JobResult { job, outcome, trip, .. } = result;
            return self.leases.send(Addressee::Node(node), NodeMessage::Answer { job: Box::new(job), outcome, trip });
        }
        if let Some(command) = locked(&self.by_number).remove(&number) {
            // The command may have given up waiting.
            let _ = command.send(result);
        }
        Ok(())
    }
}
