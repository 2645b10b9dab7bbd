//! The [`Engine`]: what the rest of the program holds of a node.

mod commands;
mod lifecycle;
mod reads;
pub mod views;

pub use commands::RefreshOptions;
pub use reads::{EntryFilter, EntryOrder, HostFilter, PrivateEntries, SourceFilter, StoryFilter, StoryOrder};

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_core::politeness::signing::Signer;
use kibar_core::time::Time;
use kibar_store::Folder;
use kibar_store::index::Index;
use tokio::sync::Semaphore;

use crate::copies::SourceCopies;
use crate::engine::commands::Commands;
use crate::engine::lifecycle::Lifecycle;
use crate::engine::reads::Reads;
use crate::environment::Environment;
use crate::error::Result;
use crate::node::{LISTINGS_AT_ONCE, Node};
use crate::random::JitterSource;
use crate::settings::{LiveSettings, Settings, load_signer, read_former_owners};
use crate::shutdown::Shutdown;

/// The three handles on a node. Any thread may hold a clone.
#[derive(Clone)]
pub struct Engine {
    pub reads: Reads,
    pub commands: Commands,
    pub lifecycle: Lifecycle,
    pub(crate) node: Arc<Node>,
    data_folder: PathBuf,
}

impl Engine {
    /// Opens the store and starts the actors, within an actix system. No source is polled before
    /// [`Lifecycle::crawl`].
    pub async fn open(config: Config, folder: Folder, mode: Mode) -> Result<Self> {
        let environment = Environment::real(&config, folder, mode).await?;
        let engine = Self::start(config, mode, environment)?;
        // In a cluster the takedown may well be under way at another node, and those that run finish it anyway.
        if mode != Mode::Command || !engine.config().is_clustered() {
            engine.commands.finish_takedowns().await?;
        }
        Ok(engine)
    }

    pub(crate) fn start(config: Config, mode: Mode, environment: Environment) -> Result<Self> {
        let Environment { store, clock, leases, .. } = &environment;
        let settings = Settings {
            signer: load_signer(&config)?.map(Arc::new),
            former_owners: read_former_owners(&**store, &config, clock.now())?.into(),
            config: config.into(),
            mode,
            recovered_at: Time::default(),
            is_sending: true,
        };
        let node = Arc::new(Node {
            store: store.clone(),
            index: Arc::new(Index::new(store.clone(), &environment.data_folder)),
            listing_turns: Arc::new(Semaphore::new(LISTINGS_AT_ONCE)),
            settings: LiveSettings::new(settings),
            clock: clock.clone(),
            jitter: JitterSource::new(environment.seed),
            monitor: Arc::default(),
            shutdown: Shutdown::new(leases.clone()),
            leases: leases.clone(),
            copies: SourceCopies::default(),
        });
        let lifecycle = Lifecycle::start(&node, &environment)?;
        let commands = Commands::new(node.clone(), lifecycle.crawl.clone());
        Ok(Self { reads: lifecycle.reads.clone(), commands, lifecycle, node, data_folder: environment.data_folder })
    }

    /// The settings that are in force.
    pub fn config(&self) -> Arc<Config> {
        self.node.config()
    }

    pub fn signer(&self) -> Option<Arc<Signer>> {
        self.node.settings.get().signer.clone()
    }

    pub fn data_folder(&self) -> &Path {
        &self.data_folder
    }
}
