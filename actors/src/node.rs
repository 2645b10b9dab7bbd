//! What all the actors and handles of one node share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_store::Store;
use kibar_store::index::Index;
use tokio::sync::Semaphore;

use crate::clock::Clock;
use crate::copies::SourceCopies;
use crate::error::{Error, Result};
use crate::leases::Leases;
use crate::observe::monitor::Monitor;
use crate::random::JitterSource;
use crate::settings::LiveSettings;
use crate::shutdown::Shutdown;

pub const LISTINGS_AT_ONCE: usize = 4;
const WRITE_IS_BLOCKED_AFTER: Duration = Duration::from_secs(5);

pub struct Node {
    /// Only the storage actor writes to it.
    pub store: Arc<dyn Store>,
    pub index: Arc<Index>,
    /// Listings take turns, so that they leave threads and memory to the crawl.
    pub listing_turns: Arc<Semaphore>,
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

    /// Says so if the database answers, but keeps a write waiting.
    pub fn blocked_write(&self) -> Option<String> {
        let wait = self.monitor.write_wait();
        (wait > WRITE_IS_BLOCKED_AFTER && self.leases.cluster().is_some())
            .then(|| format!("a write has waited {} s for the database; a table may be locked", wait.as_secs()))
    }

    /// Runs a long read on a thread where it holds up no actor.
    pub async fn in_background<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Arc<dyn Store>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || read(&store)).await.map_err(|error| Error::Store(error.to_string()))?
    }

    /// As [`Self::in_background`], for a listing. One that nobody waits for any more does not begin, or is told to end.
    pub async fn list<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Arc<dyn Store>, &Asker) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.listing_turns.clone().acquire_owned().await.map_err(|_| Error::Stopping)?;
        let waiting = Arc::new(());
        let asker = Asker(Arc::downgrade(&waiting));
        self.in_background(move |store| {
            let _turn = turn;
            read(store, &asker)
        })
        .await
    }
}

/// Whoever has asked for a listing.
pub struct Asker(Weak<()>);

impl Asker {
    pub fn is_waiting(&self) -> bool {
        self.0.strong_count() > 0
    }
}
