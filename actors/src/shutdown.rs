//! The two ways in which a run ends: it is asked to stop, or the store fails.

use kibar_core::model::mode::Mode;
use tokio::sync::watch;

use crate::error::{Error, Result};
use crate::leases::Leases;

#[derive(Clone)]
pub struct Shutdown {
    is_requested: watch::Sender<bool>,
    /// The first error that the run cannot go on after.
    failure: watch::Sender<Option<Error>>,
    leases: Leases,
}

impl Shutdown {
    pub fn new(leases: Leases) -> Self {
        Self { is_requested: watch::Sender::default(), failure: watch::Sender::default(), leases }
    }

    pub fn request(&self) {
        self.is_requested.send_replace(true);
    }

    /// Waits until a stop is asked for.
    pub async fn requested(&self) {
        let _ = self.is_requested.subscribe().wait_for(|is_requested| *is_requested).await;
    }

    /// Returns the value, or ends the run with the error.
    pub fn on_error<T>(&self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| self.fail(error.into())).ok()
    }

    /// A serving node outlasts the loss of its database or its leases, and any node a row that is refused.
    pub fn fail(&self, error: Error) {
        if matches!(error, Error::RowRefused(_)) {
            return log::warn!(error:%; "a change is not stored");
        }
        if let Some(cluster) = self.leases.cluster().filter(|cluster| cluster.mode == Mode::Serve)
            && matches!(error, Error::Away(_) | Error::Expelled)
        {
            return cluster.note_outage(error);
        }
        self.failure.send_modify(|first| {
            first.get_or_insert(error);
        });
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.borrow().clone()
    }

    /// Waits for the error that ends the run.
    pub async fn failed(&self) -> Error {
        let _ = self.failure.subscribe().wait_for(Option::is_some).await;
        self.failure().unwrap_or(Error::Stopping)
    }
}
