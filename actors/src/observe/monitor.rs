//! What the actors note about their work, for people to look at. No decision about a request rests on it.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use kibar_store::locked;
use log::Level;

use super::stats::Stats;

#[derive(Default)]
pub struct Monitor {
    stats: Mutex<Stats>,
    traced: Mutex<HashSet<String>>,
    /// How many jobs each running host holds, if it holds any.
    queued: Mutex<HashMap<String, usize>>,
    write_began: Mutex<Option<Instant>>,
}

/// A write is under way for as long as this lives.
pub struct Writing<'a>(&'a Monitor);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        *locked(&self.0.write_began) = None;
    }
}

impl Monitor {
    pub fn stats(&self) -> MutexGuard<'_, Stats> {
        locked(&self.stats)
    }

    pub fn begin_write(&self) -> Writing<'_> {
        *locked(&self.write_began) = Some(Instant::now());
        Writing(self)
    }

    /// How long the write that is under way has taken so far.
    pub fn write_wait(&self) -> Duration {
        locked(&self.write_began).map(|began| began.elapsed()).unwrap_or_default()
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
