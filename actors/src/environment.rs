//! The store, the network and the clock that a node is given.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Addr, Arbiter, ArbiterHandle, Context};
use kibar_core::cluster::roster::NodeId;
use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_store::postgres::{Membership, PostgresStore};
use kibar_store::sled::SledStore;
use kibar_store::wall_clock;
use kibar_store::{Folder, Store};
use rustix::process::{Resource, getrlimit};

use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::leases::{Cluster, Leases};
use crate::net::{Network, Transport};
use crate::random::random_bytes;

/// What a node takes from outside, so that tests can run it in virtual time.
pub struct Environment {
    pub store: Arc<dyn Store>,
    pub leases: Leases,
    pub data_folder: PathBuf,
    pub clock: Clock,
    pub transport: Rc<dyn Transport>,
    /// The same as `transport`, if that is the real network, which other threads can use too.
    pub network: Option<Network>,
    pub seed: u64,
    /// How many descriptors the process may have open.
    pub descriptors: usize,
    /// Without threads, all actors run on the caller's, and the model and the webhook are reached through `transport` too.
    pub has_threads: bool,
}

impl Environment {
    pub async fn real(config: &Config, folder: Folder, mode: Mode) -> Result<Self> {
        let data_folder = folder.path().to_owned();
        let owned_config = config.clone();
        // A migration takes long, and the caller must be able to give up meanwhile.
        let opened = tokio::task::spawn_blocking(move || open_store(&owned_config, folder, mode)).await;
        let (store, leases) = opened.map_err(|error| Error::Store(error.to_string()))??;
        let network = Network::guarded(config)?;
        Ok(Self {
            store,
            leases,
            data_folder,
            transport: Rc::new(network.clone()),
            network: Some(network),
            clock: Clock::new(wall_clock),
            seed: u64::from_le_bytes(random_bytes()),
            descriptors: getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize),
            has_threads: true,
        })
    }

    pub fn new_thread(&self) -> ArbiterHandle {
        if self.has_threads { Arbiter::new().handle() } else { Arbiter::current() }
    }

    /// Starts an actor that talks to an endpoint of the operator's, on a thread of its own.
    pub fn start_with_direct_network<A: Actor<Context = Context<A>>>(
        &self,
        config: Arc<Config>,
        new_actor: impl FnOnce(Rc<dyn Transport>) -> A + Send + 'static,
    ) -> Addr<A> {
        if !self.has_threads {
            return new_actor(self.transport.clone()).start();
        }
        A::start_in_arbiter(&self.new_thread(), move |_| {
            new_actor(Rc::new(Network::direct(&config).expect("the same settings have made the crawl's network")))
        })
    }
}

fn open_store(config: &Config, folder: Folder, mode: Mode) -> Result<(Arc<dyn Store>, Leases)> {
    let Some(url) = &config.storage.url else {
        return Ok((Arc::new(SledStore::open(folder, config.storage.cache.0)?), Leases::default()));
    };
    let store = Arc::new(PostgresStore::open(url, folder)?);
    let node = NodeId(u32::from_le_bytes(random_bytes()).max(1));
    let membership = Membership::new(store.clone(), node, mode == Mode::Serve);
    Ok((store, Leases::of(Cluster::new(membership, mode))))
}

/// Fills an empty store from a backup. Cursors from before are no longer valid.
pub fn restore(config: &Config, folder: Folder, backup: &Path) -> Result<()> {
    match &config.storage.url {
        Some(url) => Ok(PostgresStore::restore(url, folder, backup)?),
        None => Ok(SledStore::restore(folder, backup)?),
    }
}

/// Whether there is a store where the settings say. It makes none.
pub fn has_store(config: &Config) -> Result<bool> {
    match &config.storage.url {
        Some(url) => Ok(PostgresStore::exists(url)?),
        None => Ok(Folder::is_in_use(&config.storage.path)),
    }
}
