//! The leases that this node holds. A node that has its store to itself holds all of them for good.

mod cluster;
mod guard;

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use kibar_core::cluster::lease::{Lease, REQUESTS_SEEN_WITHIN, SHARDS};
use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::cluster::roster::{NodeId, Role, Roster};
use kibar_core::model::mode::Mode;

use crate::error::{Error, Result};

pub use cluster::{Cluster, ClusterState};
pub use guard::{HeldLease, LeaseGuard};

#[derive(Clone, Default)]
pub struct Leases(Option<Arc<Cluster>>);

impl Leases {
    pub fn of(cluster: Arc<Cluster>) -> Self {
        Self(Some(cluster))
    }

    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        self.0.as_ref()
    }

    pub fn node(&self) -> NodeId {
        self.cluster().map_or(NodeId::default(), |cluster| cluster.membership.node())
    }

    /// Returns a guard for the lease, if this node has it and is not giving it up.
    pub fn guard(&self, lease: Lease) -> Option<LeaseGuard> {
        match self.cluster() {
            Some(cluster) => cluster.state().guard(lease),
            None => Some(LeaseGuard::default()),
        }
    }

    pub fn holds(&self, lease: Lease) -> bool {
        self.guard(lease).is_some()
    }

    pub fn holds_every_shard(&self) -> bool {
        self.cluster().is_none_or(|cluster| cluster.state().shards() == usize::from(SHARDS))
    }

    /// Whether a request may begin now, under a lease that this node holds.
    pub fn may_send(&self) -> bool {
        self.cluster().is_none_or(|cluster| {
            let state = cluster.state();
            Instant::now() < state.valid_until && state.requests_seen_at.elapsed() < REQUESTS_SEEN_WITHIN
        })
    }

    /// Runs a request only while no other node can have taken this node's leases. The clock is read right before
    /// each of its steps, and so before it connects and before it writes.
    pub async fn while_valid<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        let Some(cluster) = self.cluster() else { return Some(request.await) };
        let mut request = pin!(request);
        let mut end = pin!(tokio::time::sleep_until(Instant::now().into()));
        std::future::poll_fn(|context| {
            let valid_until = cluster.state().valid_until;
            end.as_mut().reset(valid_until.into());
            if end.as_mut().poll(context).is_ready() || Instant::now() >= valid_until {
                return Poll::Ready(None);
            }
            request.as_mut().poll(context).map(Some)
        })
        .await
    }

    /// Does the work of a duty whenever this node has its lease, from the start each time.
    pub async fn perform(&self, duty: Lease, mut work: impl AsyncFnMut()) {
        let Some(cluster) = self.cluster() else { return work().await };
        loop {
            let mut guard = cluster.wait_for(|state| state.guard(duty)).await;
            tokio::select! {
                () = work() => guard.leaving().await,
                () = guard.leaving() => {}
            }
        }
    }

    pub fn outage(&self) -> Option<Error> {
        self.cluster()?.state().outage.clone()
    }

    pub fn require_no_outage(&self) -> Result<()> {
        match self.outage() {
            Some(outage) => Err(outage),
            None => Ok(()),
        }
    }

    /// Why this node cannot use its store just now, if it cannot.
    pub fn problem(&self) -> Option<Error> {
        let state = self.cluster()?.state();
        state.outage.clone().or_else(|| state.silence())
    }

    /// Waits until a host's shard has been taken over from a node that did not hand it back.
    pub async fn recovery_of(&self, host: &str) {
        let Some(cluster) = self.cluster() else { return std::future::pending().await };
        let before = self.roster().recovered_at(host);
        cluster.wait_for(|state| (state.roster.recovered_at(host) > before).then_some(())).await;
    }

    pub fn roster(&self) -> Arc<Roster> {
        self.cluster().map_or_else(Arc::default, |cluster| cluster.state().roster.clone())
    }

    pub fn send(&self, addressee: Addressee, message: NodeMessage) -> Result<()> {
        let Some(cluster) = self.cluster() else { return Ok(()) };
        self.require_no_outage()?;
        Ok(cluster.membership.send(&[(addressee, message)])?)
    }

    /// To every other node that crawls.
    pub fn send_to_others(&self, message: impl Fn() -> NodeMessage) -> Result<()> {
        for member in self.roster().crawling().filter(|member| member.id != self.node()) {
            self.send(Addressee::Node(member.id), message())?;
        }
        Ok(())
    }

    /// For a command that needs a host's actor: takes all shards, unless another node crawls.
    pub fn ask_for_shards(&self) {
        if let Some(cluster) = self.cluster().filter(|cluster| cluster.mode == Mode::Command) {
            cluster.set_role(Role::Fetching);
        }
    }
}
