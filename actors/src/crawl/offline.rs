//! Carrying out the **offline** rule: noticing that no host answers, and letting hosts probe in turns.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use kibar_core::model::job::Outcome;
use kibar_core::model::rule::Rule;
use kibar_core::politeness::host::Contact;
use kibar_core::politeness::offline::{Connectivity, PROBES_OF_A_ROUND, Ticket};
use kibar_core::time::SECOND;
use tokio::sync::Notify;

use super::permits::Permits;
use crate::clock::Clock;
use crate::observe::monitor::Monitor;

pub struct OfflineWatch {
    clock: Clock,
    monitor: Arc<Monitor>,
    connectivity: RefCell<Connectivity>,
    online: Notify,
    probes_of_this_round: Cell<u8>,
}

/// A host's place in line, which it leaves when this is dropped.
struct InLine<'a> {
    connectivity: &'a RefCell<Connectivity>,
    ticket: Ticket,
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        self.connectivity.borrow_mut().leave(self.ticket);
    }
}

impl OfflineWatch {
    pub fn new(clock: Clock, monitor: Arc<Monitor>) -> Self {
        let connectivity = RefCell::default();
        Self { clock, monitor, connectivity, online: Notify::new(), probes_of_this_round: Cell::default() }
    }

    pub fn is_offline(&self) -> bool {
        self.connectivity.borrow().is_offline()
    }

    fn queue(&self, host: &str, contact: Contact) -> InLine<'_> {
        let ticket = self.connectivity.borrow_mut().queue(host, contact);
        InLine { connectivity: &self.connectivity, ticket }
    }

    /// Waits until it is this host's turn to probe (`true`), or until the node is online again.
    pub async fn await_probe(&self, host: &str, contact: Contact) -> bool {
        let in_line = self.queue(host, contact);
        while self.is_offline() {
            let now = self.clock.now();
            let turn = self.connectivity.borrow_mut().take_turn(in_line.ticket, now);
            let Err(ask_again_at) = turn else { return true };
            let _ = tokio::time::timeout(ask_again_at.since(now), self.online.notified()).await;
        }
        false
    }

    /// For a single round: returns whether this host is to probe. If not, the round's probes have ended.
    pub async fn await_probe_of_a_round(&self, host: &str, contact: Contact, permits: &Permits) -> bool {
        let in_line = self.queue(host, contact);
        // The other hosts get in line meanwhile, and a request that is under way may show that the network works.
        tokio::time::sleep(2 * SECOND).await;
        permits.drained().await;
        let is_first = self.connectivity.borrow_mut().is_first(in_line.ticket);
        if self.is_offline() && is_first && self.probes_of_this_round.get() < PROBES_OF_A_ROUND {
            self.probes_of_this_round.update(|probes| probes + 1);
            return true;
        }
        if self.is_offline() {
            tokio::time::sleep(SECOND).await;
            permits.drained().await;
        }
        false
    }

    /// Takes in how a request ended, and returns whether it failed while the node was offline.
    pub fn excuses(&self, host: &str, contact: Contact, outcome: &Outcome) -> bool {
        let mut connectivity = self.connectivity.borrow_mut();
        let was_offline = connectivity.is_offline();
        let is_unreached = matches!(outcome, Outcome::Failed(failure) if failure.is_unreached());
        if is_unreached {
            connectivity.unreached(host, contact, self.clock.now());
        } else if matches!(outcome, Outcome::Answered(_)) {
            connectivity.reached();
        }
        match (was_offline, connectivity.is_offline()) {
            (false, true) => {
                log::warn!(rule:% = Rule::Offline; "no host can be reached, so this node seems to be offline")
            }
            (true, false) => {
                log::info!(host, rule:% = Rule::Offline; "online again");
                self.probes_of_this_round.set(0);
                self.online.notify_waiters();
            }
            _ => return was_offline && is_unreached,
        }
        self.monitor.stats().is_offline = !was_offline;
        false
    }
}
