//! The **offline** rule: when every host seems to be down, the fault is ours.

use std::collections::HashSet;
use std::time::Duration;

use crate::time::Time;

const HOSTS_IN_A_ROW: usize = 50;
pub const PROBE_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Connectivity {
    unreached: HashSet<String>,
    last_probe: Time,
}

impl Connectivity {
    pub fn is_offline(&self) -> bool {
        self.unreached.len() >= HOSTS_IN_A_ROW
    }

    pub fn reached(&mut self) {
        self.unreached.clear();
    }

    pub fn unreached(&mut self, host: &str, now: Time) {
        if !self.is_offline() {
            self.unreached.insert(host.to_owned());
            self.last_probe = now;
        }
    }

    pub fn next_probe(&self) -> Time {
        self.last_probe + PROBE_EVERY
    }

    pub fn probe(&mut self, now: Time) {
        self.last_probe = now;
    }
}
