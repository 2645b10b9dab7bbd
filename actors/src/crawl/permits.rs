//! The permits that bound how many requests are under way. A slow request steps aside, so that it holds up no other.

use std::sync::Arc;
use std::time::Duration;

use kibar_core::config::Network;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::memory::Reservation;

/// After this long a request counts as slow, and gives its place to another.
pub const SLOW_AFTER: Duration = Duration::from_secs(1);
/// Descriptors that are left for the store, the listeners and the threads.
const OTHER_DESCRIPTORS: usize = 48;
/// A request may hold one more for its name's lookup or a second address.
const DESCRIPTORS_PER_REQUEST: usize = 2;
const MOST_KEPT_CONNECTIONS: usize = 4096;

pub struct Permits {
    /// `network.max_in_flight`.
    quick: Pool,
    /// `network.max_slow`.
    slow: Pool,
    /// Hosts that are known to be slow hold at most half of all places, so that they cannot starve the others.
    slow_hosts: Pool,
    /// For the connections that hosts keep between requests. They get the descriptors that requests leave.
    pub kept_connections: Arc<Semaphore>,
}

struct Pool {
    places: Arc<Semaphore>,
    size: usize,
}

impl Pool {
    fn new(size: usize) -> Self {
        Self { places: Arc::new(Semaphore::new(size)), size }
    }

    async fn take(&self) -> OwnedSemaphorePermit {
        self.places.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    async fn drained(&self) {
        drop(self.places.acquire_many(self.size as u32).await);
    }
}

/// Taken when a request is sent and carried to storage, so that a slow disk slows fetching.
#[derive(Default)]
pub struct Permit {
    place: Option<OwnedSemaphorePermit>,
    /// Where it can step aside to, until it has.
    slow_places: Option<Arc<Semaphore>>,
    pub slow_host: Option<SlowHostShare>,
    pub memory: Reservation,
}

pub struct SlowHostShare {
    _place: OwnedSemaphorePermit,
}

impl Permits {
    /// There are never more permits than the process has `descriptors` for.
    pub fn new(network: &Network, descriptors: usize) -> Self {
        let affordable = (descriptors.saturating_sub(OTHER_DESCRIPTORS) / DESCRIPTORS_PER_REQUEST).max(1);
        let quick = affordable.min(network.max_in_flight.get().into());
        let spare = affordable - quick;
        // Where descriptors are short, kept connections still get a quarter of the spare ones.
        let slow = (spare - spare / 4).min(network.slow_requests());
        let kept = (spare - slow).saturating_mul(DESCRIPTORS_PER_REQUEST).min(MOST_KEPT_CONNECTIONS);
        Self {
            quick: Pool::new(quick),
            slow: Pool::new(slow),
            slow_hosts: Pool::new((quick + slow).div_ceil(2)),
            kept_connections: Semaphore::new(kept).into(),
        }
    }

    /// How many requests may be within their first second.
    pub fn quick(&self) -> usize {
        self.quick.size
    }

    pub fn total(&self) -> usize {
        self.quick.size + self.slow.size
    }

    fn permit(&self, place: OwnedSemaphorePermit) -> Permit {
        Permit { place: Some(place), slow_places: Some(self.slow.places.clone()), ..Permit::default() }
    }

    pub fn try_take(&self) -> Option<Permit> {
        self.quick.places.clone().try_acquire_owned().ok().map(|place| self.permit(place))
    }

    pub async fn take(&self) -> Permit {
        self.permit(self.quick.take().await)
    }

    pub async fn share_of_slow_hosts(&self) -> SlowHostShare {
        SlowHostShare { _place: self.slow_hosts.take().await }
    }

    /// Waits until all that was sent has been stored.
    pub async fn drained(&self) {
        self.quick.drained().await;
        self.slow.drained().await;
    }
}

impl Permit {
    /// Swaps its place for one among the slow requests, as soon as there is one.
    pub async fn move_to_slow_pool(&mut self) {
        let Some(slow_places) = self.slow_places.clone() else { return };
        if let Ok(place) = slow_places.acquire_owned().await {
            self.place = Some(place);
            self.slow_places = None;
        }
    }

    pub fn try_move_to_slow_pool(&mut self) {
        if let Some(Ok(place)) = self.slow_places.take().map(Semaphore::try_acquire_owned) {
            self.place = Some(place);
        }
    }
}
