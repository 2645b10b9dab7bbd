//! The thread that keeps a node's lease alive. It needs no lock, so it can end the transaction of a frozen node that
//! holds one.

use std::sync::Arc;
use std::time::Instant;

use kibar_core::cluster::lease::{renew_every, valid_for};
use kibar_core::cluster::roster::Profile;
use kibar_core::time::SECOND;

use crate::error::Result;
use crate::leases::Cluster;
use crate::node::Node;

#[derive(Clone)]
pub struct Renewal {
    pub cluster: Arc<Cluster>,
    pub node: Arc<Node>,
}

impl Renewal {
    /// Becomes a member that holds no lease.
    pub fn join(&self) -> Result<()> {
        self.cluster.membership.join(&self.profile(), self.node.config().storage.lease.0)?;
        self.renew()
    }

    pub fn start(self) {
        let watched = self.clone();
        std::thread::spawn(move || log_silences(&watched.cluster, &watched.node));
        std::thread::spawn(move || {
            let mut seen_wakes = 0;
            loop {
                self.cluster.sleep(renew_every(self.node.config().storage.lease.0), &mut seen_wakes);
                let renewed = self.renew();
                if self.cluster.state().has_left {
                    return;
                }
                self.node.shutdown.on_error(renewed);
            }
        });
    }

    fn profile(&self) -> Profile {
        Profile {
            name: format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id()),
            role: self.cluster.state().role,
            version: env!("CARGO_PKG_VERSION").into(),
            policy: self.node.config().policy_digest(),
        }
    }

    fn renew(&self) -> Result<()> {
        let asked_at = Instant::now();
        let roster = Arc::new(self.cluster.membership.renew(&self.profile(), self.node.clock.now())?);
        let mut state = self.cluster.state();
        state.valid_until = state.valid_until.max(asked_at + valid_for(self.node.config().storage.lease.0));
        state.renewed_at = state.renewed_at.max(asked_at);
        state.roster = roster.clone();
        drop(state);
        self.cluster.announce_change();
        for member in roster.members.iter().filter(|member| member.may_be_frozen()) {
            self.cluster.membership.interrupt(member.id)?;
        }
        Ok(())
    }
}

/// This has a thread of its own, since every other may be waiting for the database.
fn log_silences(cluster: &Cluster, node: &Node) {
    let mut was_silent = false;
    while !cluster.state().has_left {
        std::thread::sleep(SECOND);
        let state = cluster.state();
        let silence = state.silence().map(|error| error.to_string()).or_else(|| node.blocked_write());
        match (&silence, was_silent) {
            // An outage has been logged already, and so will its end be.
            _ if state.outage.is_some() => {}
            (Some(error), false) => log::warn!(error:%; "this node sends nothing until the database answers"),
            (None, true) => log::info!("the database answers again"),
            _ => {}
        }
        was_silent = silence.is_some();
    }
}
