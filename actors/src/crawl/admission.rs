//! What every request must pass, whatever its host: a permit, enough disk, and a machine and a network that work.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use kibar_core::http::Failure;
use kibar_core::model::job::Outcome;
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::politeness::host::Contact;
use kibar_core::politeness::offline::PROBE_EVERY;
use kibar_core::politeness::own_fault::Throttle;
use kibar_core::time::{MINUTE, SECOND, Time};

use super::disk::Disk;
use super::offline::OfflineWatch;
use super::permits::{Permit, Permits, SlowHostShare};
use crate::clock::Clock;
use crate::error::Result;
use crate::node::Node;
use crate::observe::monitor::Monitor;

const WAITING_WHILE_ONLINE: usize = 256;
/// While the node is offline so many hosts may wait, so that one which can be reached is among them.
const WAITING_WHILE_OFFLINE: usize = 16_384;
const ASK_THROTTLE_EVERY: Duration = Duration::from_millis(100);

/// The host that asks to send.
pub struct PermitRequest {
    pub host: String,
    pub contact: Contact,
    pub is_slow: bool,
    pub person_waits: bool,
}

pub struct Admission {
    mode: Mode,
    clock: Clock,
    monitor: Arc<Monitor>,
    permits: Permits,
    disk: Disk,
    network: OfflineWatch,
    throttle: RefCell<Throttle>,
    /// Each host that waits for a permit holds a clone, so that one which gives up is not counted on.
    waiting: Rc<()>,
    is_closed: Cell<bool>,
    own_fault_logged_at: Cell<Time>,
}

impl Admission {
    pub fn new(node: &Node, permits: Permits) -> Self {
        Self {
            mode: node.settings.mode,
            disk: Disk::new(node.store.clone(), node.config().storage.min_free),
            network: OfflineWatch::new(node.clock.clone(), node.monitor.clone()),
            clock: node.clock.clone(),
            monitor: node.monitor.clone(),
            permits,
            throttle: RefCell::default(),
            waiting: Rc::default(),
            is_closed: Cell::default(),
            own_fault_logged_at: Cell::default(),
        }
    }

    /// Whether so many hosts wait for a permit that handing out more work would only fill memory.
    pub fn is_crowded(&self) -> bool {
        let room = if self.network.is_offline() { WAITING_WHILE_OFFLINE } else { WAITING_WHILE_ONLINE };
        Rc::strong_count(&self.waiting) > room.max(self.permits.quick())
    }

    /// A permit if one can be had without waiting.
    pub fn try_admit(&self, is_slow: bool) -> Option<Permit> {
        let now = self.clock.now();
        let is_open = !self.is_closed.get() && !self.network.is_offline() && !self.disk.is_low(now);
        if is_open && !is_slow && self.throttle.borrow().admits(now) { self.permits.try_take() } else { None }
    }

    /// A host that is known to be slow needs this before it waits for a permit.
    pub async fn share_if_slow(&self, request: &PermitRequest) -> Option<SlowHostShare> {
        if request.is_slow && !request.person_waits { Some(self.permits.share_of_slow_hosts().await) } else { None }
    }

    /// Waits for a permit. The error says why a person, or a single round, should not wait for one.
    pub async fn admit(&self, request: &PermitRequest, share: Option<SlowHostShare>) -> Result<Permit, Wait> {
        let _counted = self.waiting.clone();
        let mut permit = self.pass(request).await.map_err(|rule| Wait::new(self.clock.now() + PROBE_EVERY, rule))?;
        permit.slow_host = share;
        Ok(permit)
    }

    async fn pass(&self, request: &PermitRequest) -> Result<Permit, Rule> {
        let PermitRequest { host, contact, person_waits, .. } = request;
        let is_patient = self.mode == Mode::Serve && !person_waits;
        let mut may_probe = *person_waits;
        loop {
            let permit = self.permits.take().await;
            if !person_waits {
                self.await_throttle(is_patient).await?;
            }
            let is_disk_low = self.disk.is_low(self.clock.now());
            if !self.is_closed.get() && !is_disk_low && (!self.network.is_offline() || may_probe) {
                return Ok(permit);
            }
            drop(permit);
            match (is_disk_low, is_patient) {
                _ if self.is_closed.get() => std::future::pending().await,
                (true, true) => tokio::time::sleep(5 * SECOND).await,
                (true, false) => return Err(Rule::MinFree),
                (false, true) => may_probe = self.network.await_probe(host, *contact).await,
                (false, false) => {
                    may_probe = self.network.await_probe_of_a_round(host, *contact, &self.permits).await;
                    if !may_probe && self.network.is_offline() {
                        return Err(Rule::Offline);
                    }
                }
            }
        }
    }

    async fn await_throttle(&self, is_patient: bool) -> Result<(), Rule> {
        while !self.is_closed.get() && !self.throttle.borrow().admits(self.clock.now()) {
            if !is_patient && self.throttle.borrow().is_hopeless_for_a_round() {
                return Err(Rule::OwnFault);
            }
            tokio::time::sleep(ASK_THROTTLE_EVERY).await;
        }
        Ok(())
    }

    /// A request is being sent. [`Self::ended`] must follow.
    pub fn began(&self) {
        self.throttle.borrow_mut().began();
    }

    /// Takes in how a request ended. Returns the rule by which its failure is ours, and so must not be counted.
    pub fn ended(&self, host: &str, contact: Contact, outcome: &Outcome) -> Option<Rule> {
        let now = self.clock.now();
        let own_fault = outcome.failure().filter(|failure| failure.is_own());
        let mut throttle = self.throttle.borrow_mut();
        match own_fault {
            Some(failure) if failure.calls_for_sending_less() => throttle.failed(now),
            _ => throttle.ended(self.permits.total()),
        }
        // It is sent again as after a fault of ours, but the operator has nothing to mend, and so is not warned.
        if own_fault.is_some_and(Failure::is_of_kept_connection) {
            return Some(Rule::OwnFault);
        }
        self.monitor.stats().own_fault = if throttle.is_stuck() { own_fault.map(ToString::to_string) } else { None };
        let Some(failure) = own_fault else {
            return self.network.excuses(host, contact, outcome).then_some(Rule::Offline);
        };
        if now.since(self.own_fault_logged_at.get()) >= MINUTE {
            self.own_fault_logged_at.set(now);
            log::warn!(host, rule:% = Rule::OwnFault, error:% = failure; "a request failed on our side, and is tried again");
        }
        Some(Rule::OwnFault)
    }

    /// Admits nothing more.
    pub fn close(&self) {
        self.is_closed.set(true);
    }

    /// Waits until all that was sent has been stored.
    pub async fn drained(&self) {
        self.permits.drained().await;
    }
}
