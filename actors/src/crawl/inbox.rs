//! Where results gather for the storage actor, so that it wakes once, and writes once, for many.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Message, Recipient};
use kibar_core::model::job::Urgency;
use kibar_core::outcome::hosts::{HostChange, HostReport};
use kibar_store::locked;

use super::messages::Finished;
use super::permits::Permit;

/// sled writes to the disk for every batch, so results that arrive this close together share one.
const GATHER_FOR: Duration = Duration::from_millis(50);
/// Each result weighs one, and one more for each item that it holds in memory.
const BATCH_WEIGHT: usize = 256;

/// Tells storage to take what has gathered, after this long.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Collect(pub Duration);

/// What is committed together. A host reports on a request before it passes the result on, so the reports go first.
#[derive(Default)]
pub struct Batch {
    pub reports: Vec<HostReport>,
    pub results: Vec<Finished>,
    /// Those of the requests that have no result, which are the ones for robots.txt.
    permits: Vec<Permit>,
    weight: usize,
}

impl Batch {
    /// Takes out the later half of the results. All the reports stay, so they still go first.
    pub fn split_off_half(&mut self) -> Self {
        Self { results: self.results.split_off(self.results.len() / 2), ..Self::default() }
    }

    fn len(&self) -> usize {
        self.reports.len() + self.results.len()
    }
}

#[derive(Default)]
pub struct Gathered {
    /// The batches that wait no longer.
    closed: Vec<Batch>,
    open: Batch,
}

impl Gathered {
    /// In the order of their arrival.
    pub fn into_batches(self) -> impl Iterator<Item = Batch> {
        self.closed.into_iter().chain([self.open]).filter(|batch| batch.len() > 0)
    }
}

#[derive(Clone)]
pub struct Inbox {
    pub gathered: Arc<Mutex<Gathered>>,
    pub storage: Recipient<Collect>,
    /// How many permits there are in all.
    pub permits: usize,
}

impl Inbox {
    pub fn put_result(&self, finished: Finished) {
        let result = &finished.result;
        let is_urgent = result.job.urgency != Urgency::Scheduled || result.is_refusal() || finished.committed.is_some();
        let items = result.parsed.document().into_iter().flat_map(|document| &document.items);
        let weight = 1 + items.filter(|item| !item.is_skipped()).count();
        self.put(is_urgent, |batch| {
            batch.weight += weight;
            batch.results.push(finished);
        });
    }

    pub fn put_report(&self, report: HostReport, permit: Option<Permit>) {
        // A report that is not awaited has a result right behind it, which it should be committed with.
        let is_urgent = report.is_awaited && matches!(report.change, HostChange::Request { is_refusal: true, .. });
        self.put(is_urgent, |batch| {
            batch.reports.push(report);
            batch.permits.extend(permit);
        });
    }

    fn put(&self, is_urgent: bool, add: impl FnOnce(&mut Batch)) {
        let Gathered { closed, open } = &mut *locked(&self.gathered);
        add(open);
        // Waiting with more than half of the permits would hold up fetching.
        let holds_too_many = 2 * (open.results.len() + open.permits.len()) >= self.permits;
        if is_urgent || holds_too_many || open.weight >= BATCH_WEIGHT {
            closed.push(std::mem::take(open));
            self.storage.do_send(Collect(Duration::ZERO));
        } else if open.len() == 1 {
            self.storage.do_send(Collect(GATHER_FOR));
        }
    }
}
