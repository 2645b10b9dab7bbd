//! The leases that this node holds. A node that has its store to itself holds all of them for good.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Poll;
use std::time::{Duration, Instant};

use kibar_core::cluster::lease::{Lease, REQUESTS_SEEN_WITHIN, SHARDS, SILENT_AFTER};
use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::cluster::roster::{Holding, NodeId, Role, Roster};
use kibar_core::model::mode::Mode;
use kibar_core::time::Time;
use kibar_store::postgres::Membership;
use tokio::sync::watch;

use crate::error::{Error, Result};
use crate::lock::locked;

#[derive(Clone, Default)]
pub struct Share(Option<Arc<Cluster>>);

/// What a node of a cluster knows of it.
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

pub struct HeldLease {
    /// Each [`Hold`] is one of its receivers.
    is_leaving: watch::Sender<bool>,
    recovered_at: Time,
}

impl HeldLease {
    pub fn new(holding: Holding) -> Self {
        Self { is_leaving: watch::Sender::new(false), recovered_at: holding.recovered_at }
    }

    pub fn is_leaving(&self) -> bool {
        *self.is_leaving.borrow()
    }

    pub fn begin_leaving(&self) {
        self.is_leaving.send_replace(true);
    }

    /// Whether it is leaving, and no work is going on under it any more.
    pub fn is_let_go(&self) -> bool {
        self.is_leaving() && self.is_leaving.is_closed()
    }
}

/// A lease is not handed back while one of these lives.
pub struct Hold {
    is_leaving: Option<watch::Receiver<bool>>,
    /// Each host of the shard waits one full gap from then.
    pub recovered_at: Time,
}

impl Hold {
    /// Whether the holder is to finish its work, and begin no more.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving.as_ref().is_some_and(|is_leaving| *is_leaving.borrow())
    }

    async fn leaving(&mut self) {
        match &mut self.is_leaving {
            Some(is_leaving) => _ = is_leaving.wait_for(|is_leaving| *is_leaving).await,
            None => std::future::pending().await,
        }
    }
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

    fn hold(&self, lease: Lease) -> Option<Hold> {
        let held = self.leases.get(&lease).filter(|held| !held.is_leaving())?;
        Some(Hold { is_leaving: Some(held.is_leaving.subscribe()), recovered_at: held.recovered_at })
    }
}

impl Share {
    pub fn of(cluster: Arc<Cluster>) -> Self {
        Self(Some(cluster))
    }

    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        self.0.as_ref()
    }

    pub fn node(&self) -> NodeId {
        self.cluster().map_or(NodeId::default(), |cluster| cluster.membership.node())
    }

    /// Returns a hold on the lease, if this node has it and is not giving it up.
    pub fn hold(&self, lease: Lease) -> Option<Hold> {
        match self.cluster() {
            Some(cluster) => cluster.state().hold(lease),
            None => Some(Hold { is_leaving: None, recovered_at: Time::default() }),
        }
    }

    pub fn holds(&self, lease: Lease) -> bool {
        self.hold(lease).is_some()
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
            let mut hold = cluster.wait_for(|state| state.hold(duty)).await;
            tokio::select! {
                () = work() => hold.leaving().await,
                () = hold.leaving() => {}
            }
        }
    }

    pub fn outage(&self) -> Option<Error> {
        self.cluster()?.state().outage.clone()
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
        self.outage().map_or(Ok(()), Err)?;
        Ok(cluster.membership.send(&[(addressee, message)])?)
    }

    /// For a command that needs a host's actor: takes all shards, unless another node crawls.
    pub fn ask_for_shards(&self) {
        if let Some(cluster) = self.cluster().filter(|cluster| cluster.mode == Mode::Command) {
            cluster.set_role(Role::Fetching);
        }
    }
}
