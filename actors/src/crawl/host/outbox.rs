//! What a host hands on, and the count that keeps it alive until all of that is committed.

use std::cell::Cell;
use std::rc::Rc;

use kibar_core::outcome::JobResult;
use kibar_core::outcome::hosts::{HostChange, HostReport};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::effects::Followup;

use super::services::HostServices;
use crate::crawl::messages::ToScheduler;
use crate::crawl::permits::Permit;

/// A host and the scheduler run on one thread and share this, so they need no messages to agree that the host is done.
#[derive(Default)]
pub struct Workload {
    /// The messages that the host has yet to take in, and what it has handed on that is not yet committed.
    open: Cell<usize>,
    /// Whether the host has no job, and waits for nothing.
    pub(super) is_idle: Cell<bool>,
}

impl Workload {
    pub fn add(&self) {
        self.open.update(|open| open + 1);
    }

    pub fn finish(&self) {
        self.open.update(|open| open - 1);
    }

    pub fn has_open(&self) -> bool {
        self.open.get() > 0
    }

    pub fn is_done(&self) -> bool {
        self.is_idle.get() && !self.has_open()
    }
}

pub struct Outbox {
    pub host: String,
    pub services: Rc<HostServices>,
    pub workload: Rc<Workload>,
}

impl Outbox {
    pub fn send_result(&self, result: JobResult, permit: Option<Permit>) {
        self.workload.add();
        self.services.hand_on(result, permit);
    }

    pub fn report(&self, change: HostChange, permit: Option<Permit>) {
        self.workload.add();
        self.services.storage.put_report(HostReport { host: self.host.clone(), change, is_awaited: true }, permit);
    }

    /// For a change that a result or an awaited report follows. That is committed no sooner, so waiting for it is enough.
    pub fn report_with_next(&self, change: HostChange) {
        self.services.storage.put_report(HostReport { host: self.host.clone(), change, is_awaited: false }, None);
    }

    /// This host stays until the other has been told, so that the node never looks quiet in between.
    pub fn tell_other_host(&self, host: String, message: HostMessage) {
        self.workload.add();
        let followups = vec![Followup::Tell(host, message), Followup::Committed(self.host.clone())];
        self.services.scheduler.do_send(ToScheduler::Followups(followups));
    }
}
