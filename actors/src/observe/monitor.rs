//! What the actors note about their work, for people to look at. No decision about a request rests on it.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};

use log::Level;

use super::stats::Stats;
use crate::lock::locked;

#[derive(Default)]
pub struct Monitor {
    stats: Mutex<Stats>,
    traced: Mutex<HashSet<String>>,
    /// How many jobs each running host holds, if it holds any.
    queued: Mutex<HashMap<String, usize>>,
}

impl Monitor {
    pub fn stats(&self) -> MutexGuard<'_, Stats> {
        locked(&self.stats)
    }

    /// The level at which the decisions about a host are logged.
    pub fn trace_level(&self, host: &str) -> Level {
        if locked(&self.traced).contains(host) { Level::Info } else { Level::Debug }
    }

    pub fn set_traced(&self, host: &str, is_traced: bool) {
        if is_traced {
            locked(&self.traced).insert(host.to_owned());
        } else {
            locked(&self.traced).remove(host);
        }
    }

    pub fn queued(&self, host: &str) -> usize {
        locked(&self.queued).get(host).copied().unwrap_or_default()
    }

    pub fn set_queued(&self, host: String, jobs: usize) {
        if jobs > 0 {
            locked(&self.queued).insert(host, jobs);
        } else {
            locked(&self.queued).remove(&host);
        }
    }
}
