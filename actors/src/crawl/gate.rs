//! What every request must pass, whatever its host: a permit, enough disk, and a network that works.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use kibar_core::model::job::Outcome;
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::politeness::offline::{Connectivity, PROBE_EVERY};
use kibar_core::time::{SECOND, Time};
use kibar_store::Store;
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

use crate::clock::Clock;
use crate::observe::monitor::Monitor;
use crate::settings::Settings;

const CHECK_DISK_EVERY: Duration = SECOND;

/// Taken when a request is sent and carried to storage, so that a slow disk slows fetching.
pub struct Permit {
    _any: OwnedSemaphorePermit,
    _slow: Option<OwnedSemaphorePermit>,
}

impl From<OwnedSemaphorePermit> for Permit {
    fn from(permit: OwnedSemaphorePermit) -> Self {
        Self { _any: permit, _slow: None }
    }
}

pub struct Gate {
    settings: Arc<Settings>,
    clock: Clock,
    store: Arc<dyn Store>,
    monitor: Arc<Monitor>,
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
    disk_checked_at: Cell<Time>,
    was_disk_low: Cell<bool>,
}

impl Gate {
    pub fn new(settings: Arc<Settings>, clock: Clock, store: Arc<dyn Store>, monitor: Arc<Monitor>) -> Self {
        let size = usize::from(settings.config.network.max_in_flight.get());
        Self {
            settings,
            clock,
            store,
            monitor,
            permits: Arc::new(Semaphore::new(size)),
            slow_permits: Arc::new(Semaphore::new(size.div_ceil(2))),
            waiting: Rc::default(),
            is_closed: Cell::default(),
            connectivity: RefCell::default(),
            probe: Mutex::default(),
            online: Notify::new(),
            disk_checked_at: Cell::default(),
            was_disk_low: Cell::default(),
        }
    }

    fn size(&self) -> u32 {
        self.settings.config.network.max_in_flight.get().into()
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
        Ok(Permit { _any: self.pass(person_waits).await?, _slow: slow })
    }

    async fn pass(&self, person_waits: bool) -> Result<OwnedSemaphorePermit, Wait> {
        let is_patient = self.settings.mode == Mode::Serve && !person_waits;
        let mut may_probe = person_waits;
        let give_up = |rule| Err(Wait::new(self.clock.now() + PROBE_EVERY, rule));
        loop {
            let permit = self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
            let is_disk_low = self.is_disk_low();
            let is_offline = self.connectivity.borrow().is_offline();
            if !self.is_closed.get() && !is_disk_low && (!is_offline || may_probe) {
                return Ok(permit);
            }
            drop(permit);
            match (is_disk_low, is_patient) {
                _ if self.is_closed.get() => std::future::pending().await,
                (true, true) => tokio::time::sleep(5 * CHECK_DISK_EVERY).await,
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
        let left = self.connectivity.borrow().next_probe().since(self.clock.now());
        let is_turn = tokio::time::timeout(left, self.online.notified()).await.is_err();
        self.connectivity.borrow_mut().probe(self.clock.now());
        is_turn
    }

    /// Takes in how a request ended, and returns whether its failure is ours, and so must not be counted.
    pub fn excuses(&self, host: &str, outcome: &Outcome) -> bool {
        let mut connectivity = self.connectivity.borrow_mut();
        let was_offline = connectivity.is_offline();
        let is_unreached = matches!(outcome, Outcome::Failed(failure) if failure.is_unreached());
        if is_unreached {
            connectivity.unreached(host, self.clock.now());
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
        self.monitor.stats().is_offline = !was_offline;
        false
    }

    fn is_disk_low(&self) -> bool {
        let now = self.clock.now();
        let was_low = self.was_disk_low.get();
        if now.since(self.disk_checked_at.get()) < CHECK_DISK_EVERY {
            return was_low;
        }
        let free = self.store.bytes_free();
        let min_free = self.settings.config.storage.min_free;
        let is_low = free < min_free.0;
        match (was_low, is_low) {
            (false, true) => {
                log::warn!(rule:% = Rule::MinFree, free, min_free:%; "the disk is nearly full, so nothing is sent")
            }
            (true, false) => log::info!(rule:% = Rule::MinFree, free; "the disk has room again"),
            _ => {}
        }
        self.disk_checked_at.set(now);
        self.was_disk_low.set(is_low);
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
