//! One lease that this node has, and the work that keeps it from being handed back.

use kibar_core::cluster::roster::Holding;
use kibar_core::time::Time;
use tokio::sync::watch;

pub struct HeldLease {
    /// Each [`LeaseGuard`] is one of its receivers.
    is_leaving: watch::Sender<bool>,
    recovered_at: Time,
}

impl HeldLease {
    pub fn new(holding: Holding) -> Self {
        Self { is_leaving: watch::Sender::new(false), recovered_at: holding.recovered_at }
    }

    /// Returns a guard for it, unless it is leaving.
    pub(super) fn guard(&self) -> Option<LeaseGuard> {
        let guard = || LeaseGuard { is_leaving: Some(self.is_leaving.subscribe()), recovered_at: self.recovered_at };
        (!self.is_leaving()).then(guard)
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

/// A lease is not handed back while one of these lives. The default is that of a node without a cluster.
#[derive(Default)]
pub struct LeaseGuard {
    is_leaving: Option<watch::Receiver<bool>>,
    /// Each host of the shard waits one full gap from then.
    pub recovered_at: Time,
}

impl LeaseGuard {
    /// Whether the holder is to finish its work, and begin no more.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving.as_ref().is_some_and(|is_leaving| *is_leaving.borrow())
    }

    pub(super) async fn leaving(&mut self) {
        match &mut self.is_leaving {
            Some(is_leaving) => _ = is_leaving.wait_for(|is_leaving| *is_leaving).await,
            None => std::future::pending().await,
        }
    }
}
