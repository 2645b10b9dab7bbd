//! The thread that keeps a node's lease alive. It never waits for the write lock, so it can end the transaction of a
//! frozen node that holds that.

use std::sync::Arc;
use std::time::Instant;

use kibar_core::cluster::lease::{renew_every, valid_for};
use kibar_core::cluster::roster::Profile;

use crate::clock::Clock;
use crate::error::Result;
use crate::settings::LiveSettings;
use crate::share::Cluster;
use crate::shutdown::Shutdown;

#[derive(Clone)]
pub struct Renewal {
    pub cluster: Arc<Cluster>,
    pub settings: LiveSettings,
    pub clock: Clock,
}

impl Renewal {
    /// Becomes a member that holds no lease.
    pub fn join(&self) -> Result<()> {
        self.cluster.membership.join(&self.profile(), self.settings.config().storage.lease.0)?;
        self.renew()
    }

    pub fn start(self, shutdown: Shutdown) {
        let cluster = self.cluster.clone();
        let thread = std::thread::spawn(move || {
            loop {
                std::thread::park_timeout(renew_every(self.settings.config().storage.lease.0));
                let renewed = self.renew();
                if self.cluster.state().has_left {
                    return;
                }
                shutdown.on_error(renewed);
            }
        });
        cluster.state().threads.push(thread.thread().clone());
    }

    fn profile(&self) -> Profile {
        Profile {
            name: format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id()),
            role: self.cluster.state().role,
            version: env!("CARGO_PKG_VERSION").into(),
            policy: self.settings.config().policy_digest(),
        }
    }

    fn renew(&self) -> Result<()> {
        let asked_at = Instant::now();
        let roster = Arc::new(self.cluster.membership.renew(&self.profile(), self.clock.now())?);
        let mut state = self.cluster.state();
        state.valid_until = state.valid_until.max(asked_at + valid_for(self.settings.config().storage.lease.0));
        state.roster = roster.clone();
        drop(state);
        self.cluster.announce_change();
        for member in roster.members.iter().filter(|member| member.seems_lost()) {
            self.cluster.membership.interrupt(member.id)?;
        }
        Ok(())
    }
}
