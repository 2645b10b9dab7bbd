//! What all hosts work with.

use std::sync::Arc;

use actix::Recipient;
use kibar_core::politeness::host::HostContext;
use kibar_core::politeness::publisher::Publishers;
use kibar_store::Store;
use tokio::sync::Semaphore;

use crate::clock::Clock;
use crate::crawl::fetch_threads::FetchThreads;
use crate::crawl::gate::Gate;
use crate::crawl::inbox::Inbox;
use crate::crawl::memory::Memory;
use crate::crawl::messages::ToScheduler;
use crate::crawl::parser::Parsers;
use crate::observe::monitor::Monitor;
use crate::random::JitterSource;
use crate::settings::{LiveSettings, Settings};
use crate::shutdown::Shutdown;

pub struct HostServices {
    pub settings: LiveSettings,
    pub clock: Clock,
    pub jitter: JitterSource,
    /// For reading only.
    pub store: Arc<dyn Store>,
    pub monitor: Arc<Monitor>,
    pub shutdown: Shutdown,
    pub gate: Gate,
    pub memory: Memory,
    pub fetch_threads: FetchThreads,
    pub kept_connections: Arc<Semaphore>,
    pub parsers: Parsers,
    pub storage: Inbox,
    pub scheduler: Recipient<ToScheduler>,
}

impl HostServices {
    /// What a host needs to know of the node now.
    pub fn context<'a>(&self, settings: &'a Settings, publishers: &'a Publishers) -> HostContext<'a> {
        HostContext {
            config: &settings.config,
            publishers,
            now: self.clock.now(),
            recovered_at: settings.recovered_at,
            round_began: settings.round_began(&self.clock),
        }
    }
}
