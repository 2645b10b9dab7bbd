//! What all the actors and handles of one node share.

use std::sync::Arc;

use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_store::Store;

use crate::clock::Clock;
use crate::copies::SourceCopies;
use crate::error::{Error, Result};
use crate::leases::Leases;
use crate::observe::monitor::Monitor;
use crate::random::JitterSource;
use crate::settings::LiveSettings;
use crate::shutdown::Shutdown;

pub struct Node {
    /// Only the storage actor writes to it.
    pub store: Arc<dyn Store>,
    pub settings: LiveSettings,
    pub clock: Clock,
    pub jitter: JitterSource,
    pub monitor: Arc<Monitor>,
    pub shutdown: Shutdown,
    pub leases: Leases,
    pub copies: SourceCopies,
}

impl Node {
    /// The settings that are in force.
    pub fn config(&self) -> Arc<Config> {
        self.settings.config()
    }

    pub fn is_serving(&self) -> bool {
        self.settings.mode == Mode::Serve
    }

    /// Runs a long read on a thread where it holds up no actor.
    pub async fn in_background<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Arc<dyn Store>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || read(&store)).await.map_err(|error| Error::Store(error.to_string()))?
    }
}
