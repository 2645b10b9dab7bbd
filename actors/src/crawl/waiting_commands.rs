//! The commands that wait for the result of a request. A job names its command only by a number.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use kibar_core::outcome::JobResult;
use tokio::sync::oneshot;

use crate::lock::locked;

#[derive(Default)]
pub struct WaitingCommands {
    last_number: AtomicU64,
    by_number: Mutex<HashMap<u64, oneshot::Sender<JobResult>>>,
}

impl WaitingCommands {
    /// Returns the number for a new job, and where its result will arrive.
    pub fn register(&self) -> (u64, oneshot::Receiver<JobResult>) {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, receiver) = oneshot::channel();
        locked(&self.by_number).insert(number, sender);
        (number, receiver)
    }

    pub fn answer(&self, number: u64, result: JobResult) {
        if let Some(command) = locked(&self.by_number).remove(&number) {
            // The command may have given up waiting.
            let _ = command.send(result);
        }
    }
}
