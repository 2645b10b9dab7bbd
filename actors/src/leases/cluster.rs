//! What a node knows of its cluster. The threads of [`crate::cluster`] keep it up to date.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use kibar_core::cluster::lease::{Lease, SHARDS, SILENT_AFTER};
use kibar_core::cluster::roster::{Role, Roster};
use kibar_core::model::mode::Mode;
use kibar_store::locked;
use kibar_store::postgres::Membership;
use tokio::sync::watch;

use super::{HeldLease, LeaseGuard};
use crate::error::{Error, Result};

pub struct Cluster {
    pub membership: Membership,
    pub mode: Mode,
    state: Mutex<ClusterState>,
    /// Tells of leases that are gained or handed back, and of each new roster.
    changes: watch::Sender<()>,
    /// Ends [`Self::sleep`] early. Parking would not do, since waiting for the database unparks a thread too.
    woken: Condvar,
}

pub struct ClusterState {
    pub role: Role,
    pub roster: Arc<Roster>,
    /// When the latest renewal that the database has confirmed was asked for.
    pub renewed_at: Instant,
    /// Until when no other node can have taken this node's leases.
    pub valid_until: Instant,
    pub requests_seen_at: Instant,
    /// While this is present, the node lets go of all its work, and then joins anew.
    pub outage: Option<Error>,
    pub has_left: bool,
    pub leases: BTreeMap<Lease, HeldLease>,
    /// The leases whose work has not been read from the store yet.
    pub gained: Vec<Lease>,
    /// How often the threads have been woken.
    wakes: u64,
}

impl Cluster {
    pub fn new(membership: Membership, mode: Mode) -> Arc<Self> {
        let state = ClusterState {
            role: Role::Idle,
            roster: Arc::default(),
            renewed_at: Instant::now(),
            valid_until: Instant::now(),
            requests_seen_at: Instant::now(),
            outage: None,
            has_left: false,
            leases: BTreeMap::new(),
            gained: Vec::new(),
            wakes: 0,
        };
        Arc::new(Self {
            membership,
            mode,
            state: state.into(),
            changes: watch::Sender::default(),
            woken: Condvar::new(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, ClusterState> {
        locked(&self.state)
    }

    pub fn announce_change(&self) {
        self.changes.send_replace(());
    }

    /// Waits until `look` finds something. It is tried after each change.
    pub async fn wait_for<T>(&self, mut look: impl FnMut(&mut ClusterState) -> Option<T>) -> T {
        let mut changes = self.changes.subscribe();
        loop {
            if let Some(found) = look(&mut self.state()) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }

    pub fn set_role(&self, role: Role) {
        self.state().role = role;
        self.wake_threads();
    }

    pub fn wake_threads(&self) {
        self.state().wakes += 1;
        self.woken.notify_all();
    }

    /// For a thread: waits so long, or until a wake that is not among the `seen_wakes`.
    pub fn sleep(&self, longest: Duration, seen_wakes: &mut u64) {
        if let Ok((state, _)) = self.woken.wait_timeout_while(self.state(), longest, |state| state.wakes == *seen_wakes)
        {
            *seen_wakes = state.wakes;
        }
    }

    /// Takes no more leases, and waits until all shards are handed back. The duties stay until [`Self::leave`].
    pub async fn hand_back_shards(&self) {
        self.state().begin_leaving();
        self.wake_threads();
        self.wait_for(|state| (state.shards() == 0 || state.outage.is_some()).then_some(())).await;
    }

    pub fn leave(&self) -> Result<()> {
        self.state().has_left = true;
        Ok(self.membership.leave()?)
    }

    /// Ends all sending at once.
    pub fn note_outage(&self, error: Error) {
        let mut state = self.state();
        if state.outage.is_none() {
            log::warn!(error:%; "this node sends nothing until it has joined the cluster again");
        }
        state.leases.values().for_each(HeldLease::begin_leaving);
        state.outage = Some(error);
    }
}

impl ClusterState {
    /// How many it has, counting those that are leaving.
    pub fn shards(&self) -> usize {
        self.leases.range(..Lease(SHARDS)).count()
    }

    /// Those that are not leaving.
    pub fn held(&self) -> Vec<Lease> {
        self.leases.iter().filter(|(_, held)| !held.is_leaving()).map(|(lease, _)| *lease).collect()
    }

    /// A database that hangs gives no error for a long time, so this tells of it sooner.
    pub fn silence(&self) -> Option<Error> {
        let silent_for = self.renewed_at.elapsed();
        let cause = || format!("it has not renewed this node's lease for {} s", silent_for.as_secs());
        (silent_for > SILENT_AFTER).then(|| kibar_store::Error::Away(cause()).into())
    }

    fn begin_leaving(&mut self) {
        self.role = Role::Idle;
        self.leases.values().for_each(HeldLease::begin_leaving);
    }

    pub(super) fn guard(&self, lease: Lease) -> Option<LeaseGuard> {
        self.leases.get(&lease)?.guard()
    }
}
