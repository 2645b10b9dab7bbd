//! The connection that a host keeps between two requests.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use kibar_store::locked;
use tokio::io::AsyncReadExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connection::Connection;

/// All that decides how a connection is opened. Only a request with the same route may use it again.
#[derive(PartialEq)]
pub(super) struct Route {
    pub origin: String,
    pub is_interactive: bool,
    pub is_ipv4_only: bool,
}

struct Idle {
    route: Route,
    connection: Box<dyn Connection>,
    /// How much of the last answer's body has not been read.
    unread: usize,
    _place: OwnedSemaphorePermit,
}

/// Holds one connection at most. A host shares it with its request under way.
#[derive(Clone)]
pub struct KeptConnection {
    idle: Arc<Mutex<Option<Idle>>>,
    /// All hosts share these, so that descriptors stay bounded.
    places: Arc<Semaphore>,
}

impl KeptConnection {
    pub fn new(places: Arc<Semaphore>) -> Self {
        Self { idle: Arc::default(), places }
    }

    pub fn is_open(&self) -> bool {
        locked(&self.idle).is_some()
    }

    pub fn close(&self) {
        *locked(&self.idle) = None;
    }

    /// Closes the connection if there is no place for it.
    pub(super) fn put(&self, route: Route, connection: Box<dyn Connection>, unread: usize) {
        let place = self.places.clone().try_acquire_owned().ok();
        *locked(&self.idle) = place.map(|place| Idle { route, connection, unread, _place: place });
    }

    /// Closes the connection unless it is fit for a request on this route.
    pub(super) fn take(&self, route: &Route) -> Option<Box<dyn Connection>> {
        let mut idle = locked(&self.idle).take().filter(|idle| idle.route == *route)?;
        let mut buffer = [0; 1024];
        while let Some(read) = idle.connection.read(&mut buffer).now_or_never() {
            // The site has hung up, or has sent more than it declared.
            let length = read.ok().filter(|length| *length > 0)?;
            idle.unread = idle.unread.checked_sub(length)?;
        }
        (idle.unread == 0).then_some(idle.connection)
    }
}
