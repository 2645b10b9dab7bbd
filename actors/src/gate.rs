//! What every request must pass, whatever its host: a permit, enough disk, and a network that works.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use kibar_core::model::job::Outcome;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::politeness::offline::{Connectivity, PROBE_EVERY};
use kibar_core::time::{SECOND, Time};
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

use crate::node::{Mode, Node, locked};

const DISK_LOOKED_AT_EVERY: Duration = SECOND;

/// Taken when a request is sent and carried to storage, so that a slow disk slows fetching.
pub struct Permit {
    _held: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
}

impl From<OwnedSemaphorePermit> for Permit {
    fn from(permit: OwnedSemaphorePermit) -> Self {
        Self { _held: (permit, None) }
    }
}

pub struct Gate {
    node: Arc<Node>,
    permits: Arc<Semaphore>,
    /// Hosts that are known to be slow hold at most half of the permits, so that they cannot starve the others.
    slow_permits: Arc<Semaphore>,
    /// Each host that waits for a permit holds a clone, so that one which gives up is not counted on.
    waiting: Rc<()>,
    is_closed: Cell<bool>,
    connectivity: RefCell<Connectivity>,
    /// Hosts queue for this while the node is offline, so each probe goes to another.
    probe: Mutex<()>,
    online: Notify,
    /// When the disk was looked at, and whether it was too full.
    disk: Cell<(Time, bool)>,
}

impl Gate {
    pub fn new(node: Arc<Node>) -> Self {
        let size = usize::from(node.config.network.max_in_flight.get());
        let (permits, slow_permits) = (Semaphore::new(size).into(), Semaphore::new(size.div_ceil(2)).into());
        let (waiting, is_closed, connectivity, probe, online, disk) = Default::default();
        Self { node, permits, slow_permits, waiting, is_closed, connectivity, probe, online, disk }
    }

    fn size(&self) -> u32 {
        self.node.config.network.max_in_flight.get().into()
    }

    /// Whether so many hosts wait for a permit that handing out more work would only fill memory.
    pub fn is_crowded(&self) -> bool {
        Rc::strong_count(&self.waiting) > self.size().max(256) as usize
    }

    /// A permit if one can be had without waiting.
    pub fn try_admit(&self, is_slow: bool) -> Option<Permit> {
        if is_slow || self.is_closed.get() || self.connectivity.borrow().is_offline() || self.is_disk_low() {
            return None;
        }
        self.permits.clone().try_acquire_owned().ok().map(Permit::from)
    }

    /// Waits for a permit. The error says why a person, or a single round, should not wait for one.
    pub async fn admit(&self, is_slow: bool, person_waits: bool) -> Result<Permit, Wait> {
        let slow = if is_slow && !person_waits { self.slow_permits.clone().acquire_owned().await.ok() } else { None };
        let _counted = self.waiting.clone();
        Ok(Permit { _held: (self.pass(person_waits).await?, slow) })
    }

    async fn pass(&self, person_waits: bool) -> Result<OwnedSemaphorePermit, Wait> {
        let (is_patient, mut may_probe) = (self.node.mode == Mode::Serve && !person_waits, person_waits);
        let give_up = |rule| Err(Wait::new(self.node.clock.now() + PROBE_EVERY, rule));
        loop {
            let permit = self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
            let (is_disk_low, is_offline) = (self.is_disk_low(), self.connectivity.borrow().is_offline());
            if !self.is_closed.get() && !is_disk_low && (!is_offline || may_probe) {
                return Ok(permit);
            }
            drop(permit);
            match (is_disk_low, is_patient) {
                _ if self.is_closed.get() => std::future::pending().await,
                (true, true) => tokio::time::sleep(5 * DISK_LOOKED_AT_EVERY).await,
                (true, false) => return give_up(Rule::MinFree),
                (false, true) => may_probe = self.await_probe().await,
                (false, false) => {
                    // A request that is still under way may yet show that the network works.
                    self.drained().await;
                    if self.connectivity.borrow().is_offline() {
                        return give_up(Rule::Offline);
                    }
                }
            }
        }
    }

    /// Waits until it is this host's turn to probe (`true`), or until the node is online again.
    async fn await_probe(&self) -> bool {
        let _turn = self.probe.lock().await;
        if !self.connectivity.borrow().is_offline() {
            return false;
        }
        let left = self.connectivity.borrow().next_probe().since(self.node.clock.now());
        let is_turn = tokio::time::timeout(left, self.online.notified()).await.is_err();
        self.connectivity.borrow_mut().probe(self.node.clock.now());
        is_turn
    }

    /// Takes in how a request ended. Whether its failure is ours, and so must not be counted.
    pub fn excuses(&self, host: &str, outcome: &Outcome) -> bool {
        let mut connectivity = self.connectivity.borrow_mut();
        let was_offline = connectivity.is_offline();
        let is_unreached = matches!(outcome, Outcome::Failed(failure) if failure.is_unreached());
        if is_unreached {
            connectivity.unreached(host, self.node.clock.now());
        } else if matches!(outcome, Outcome::Answered(_)) {
            connectivity.reached();
        }
        match (was_offline, connectivity.is_offline()) {
            (false, true) => {
                log::warn!(rule:% = Rule::Offline; "no host can be reached, so this node seems to be offline")
            }
            (true, false) => {
                log::info!(host, rule:% = Rule::Offline; "online again");
                self.online.notify_waiters();
            }
            _ => return was_offline && is_unreached,
        }
        locked(&self.node.stats).is_offline = !was_offline;
        false
    }

    fn is_disk_low(&self) -> bool {
        let ((looked_at, was_low), now) = (self.disk.get(), self.node.clock.now());
        if now.since(looked_at) < DISK_LOOKED_AT_EVERY {
            return was_low;
        }
        let (free, min_free) = (self.node.store.folder.free_bytes(), self.node.config.storage.min_free);
        let is_low = free < min_free.0;
        match (was_low, is_low) {
            (false, true) => {
                log::warn!(rule:% = Rule::MinFree, free, min_free:%; "the disk is nearly full, so nothing is sent")
            }
            (true, false) => log::info!(rule:% = Rule::MinFree, free; "the disk has room again"),
            _ => {}
        }
        self.disk.set((now, is_low));
        is_low
    }

    /// Admits nothing more.
    pub fn close(&self) {
        self.is_closed.set(true);
    }

    /// Waits until all that was sent has been stored.
    pub async fn drained(&self) {
        drop(self.permits.acquire_many(self.size()).await);
    }
}
