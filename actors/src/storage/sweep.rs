//! What is done because its time has come: the stored timers, and expiry.

use kibar_core::time::{SECOND, Time};

use super::txn::Txn;
use crate::error::Result;
use crate::messages::Followup;
use crate::store::values::{Change, Timer};
use crate::store::{Read, keys};

/// A sweep is one batch and holds up the fetch results, so a backlog is cleared in many.
const TIMERS_PER_SWEEP: usize = 256;
const SOURCES_PER_SWEEP: usize = 32;

impl Txn<'_> {
    pub(super) fn sweep(&mut self) -> Result<()> {
        let (store, mut next) = (&self.node.store, Vec::<Time>::new());
        for (count, timer) in store.scan(&keys::timers()).enumerate() {
            let (key, timer) = timer?;
            if key.first_time() > self.now || count == TIMERS_PER_SWEEP {
                next.push(key.first_time());
                break;
            }
            self.delete(key);
            self.fire(timer)?;
        }
        for (count, expiry) in store.scan(&keys::expiries()).enumerate() {
            let (key, source) = expiry?;
            let at = self.expiry_of(key.first_time());
            if at > self.now || count == SOURCES_PER_SWEEP {
                next.push(at);
                break;
            }
            self.update_source(source, Self::expire)?;
        }
        let soon = self.now + SECOND;
        let next = next.into_iter().map(|at| if at > self.now { at.max(soon) } else { at }).map(Followup::Sweep);
        self.followups.extend(Vec::from_iter(next).into_iter().chain([Followup::Swept]));
        Ok(())
    }

    fn fire(&mut self, timer: Timer) -> Result<()> {
        match timer {
            Timer::Retry(job) => self.enqueue(&job),
            Timer::AskHub(token) => self.ask_hub_if_due(token),
            Timer::ForgetPage(key) => self.forget_page(key),
            Timer::ForgetIcon(site) => self.forget_site_icon(&site),
            Timer::ForgetHost(host) => self.forget_host_if_unused(&host),
            Timer::ForgetPreview(key) => {
                if self.get(&keys::preview(key))?.is_some_and(|(until, _)| until <= self.now) {
                    self.delete(keys::preview(key));
                }
                Ok(())
            }
            Timer::ForgetDeletions(first, last) => {
                for seq in first..=last {
                    if matches!(self.change(seq)?, Some(Change::Delete(_))) {
                        self.retract(seq)?;
                    }
                }
                self.meta.horizon = self.meta.horizon.max(last);
                Ok(())
            }
        }
    }
}
