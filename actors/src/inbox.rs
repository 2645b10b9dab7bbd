//! Where results gather for the storage actor, so that it wakes once, and writes once, for many.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Message, Recipient};
use kibar_core::model::job::Urgency;

use crate::messages::Fetched;
use crate::node::locked;

/// sled writes to the disk for every batch, so results that arrive this close together share one.
const GATHER_FOR: Duration = Duration::from_millis(25);
/// Each result weighs one, and one more for each item that it holds in memory.
const BATCH_WEIGHT: usize = 256;

/// Tells storage to take what has gathered, after this long.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Collect(pub Duration);

#[derive(Default)]
pub struct Gathered {
    /// The batches that wait no longer.
    closed: Vec<Vec<Fetched>>,
    open: Vec<Fetched>,
    weight: usize,
}

impl Gathered {
    /// In the order of their arrival.
    pub fn into_batches(self) -> impl Iterator<Item = Vec<Fetched>> {
        self.closed.into_iter().chain([self.open]).filter(|batch| !batch.is_empty())
    }
}

#[derive(Clone)]
pub struct Inbox {
    pub gathered: Arc<Mutex<Gathered>>,
    pub storage: Recipient<Collect>,
    pub permits: usize,
}

impl Inbox {
    pub fn put(&self, fetched: Fetched) {
        let is_urgent =
            fetched.job.urgency != Urgency::Scheduled || fetched.trip.as_ref().is_some_and(|trip| trip.is_refusal);
        let gathered = &mut *locked(&self.gathered);
        gathered.weight += 1 + fetched.parsed.document().map_or(0, |document| document.items.len());
        gathered.open.push(fetched);
        // Each holds a permit, so waiting for more than half of those would hold up fetching.
        if is_urgent || 2 * gathered.open.len() >= self.permits || gathered.weight >= BATCH_WEIGHT {
            gathered.weight = 0;
            gathered.closed.push(std::mem::take(&mut gathered.open));
            self.storage.do_send(Collect(Duration::ZERO));
        } else if gathered.open.len() == 1 {
            self.storage.do_send(Collect(GATHER_FOR));
        }
    }
}
