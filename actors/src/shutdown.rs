//! The two ways in which a run ends: it is asked to stop, or the store fails.

use tokio::sync::watch;

use crate::error::Error;

#[derive(Clone, Default)]
pub struct Shutdown {
    is_requested: watch::Sender<bool>,
    /// The first error that the run cannot go on after.
    failure: watch::Sender<Option<Error>>,
}

impl Shutdown {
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

    pub fn fail(&self, error: Error) {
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
