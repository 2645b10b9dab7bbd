//! What a host hands on, and the count of what it has yet to hear is committed.

use std::rc::Rc;

use kibar_core::outcome::JobResult;
use kibar_core::outcome::hosts::{HostChange, HostReport};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::effects::Followup;

use super::services::HostServices;
use crate::crawl::messages::ToScheduler;
use crate::crawl::permits::Permit;

pub struct Outbox {
    host: String,
    services: Rc<HostServices>,
    uncommitted: usize,
}

impl Outbox {
    pub fn new(host: String, services: Rc<HostServices>) -> Self {
        Self { host, services, uncommitted: 0 }
    }

    pub fn send_result(&mut self, result: JobResult, permit: Option<Permit>) {
        self.uncommitted += 1;
        self.services.hand_on(result, permit);
    }

    pub fn report(&mut self, change: HostChange, permit: Option<Permit>) {
        self.uncommitted += 1;
        self.services.storage.put_report(HostReport { host: self.host.clone(), change, is_awaited: true }, permit);
    }

    /// For a change whose result is sent next. That is committed no sooner, so waiting for it is enough.
    pub fn report_before_result(&self, change: HostChange) {
        self.services.storage.put_report(HostReport { host: self.host.clone(), change, is_awaited: false }, None);
    }

    pub fn tell_other_host(&self, host: String, message: HostMessage) {
        self.services.scheduler.do_send(ToScheduler::Followups(vec![Followup::Tell(host, message)]));
    }

    pub fn note_committed(&mut self) {
        self.uncommitted -= 1;
    }

    pub fn is_all_committed(&self) -> bool {
        self.uncommitted == 0
    }
}
