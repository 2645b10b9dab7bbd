//! The store, the network and the clock that a node is given.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use kibar_core::cluster::roster::NodeId;
use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_store::Folder;
use kibar_store::Store;
use kibar_store::postgres::{Membership, PostgresStore};
use kibar_store::sled::SledStore;
use rustix::process::{Resource, getrlimit};

use crate::clock::{Clock, wall_clock};
use crate::error::{Error, Result};
use crate::net::{Network, Transport};
use crate::random::random_bytes;
use crate::share::{Cluster, Share};

/// What a node takes from outside, so that tests can run it in virtual time.
pub(crate) struct Environment {
    pub store: Arc<dyn Store>,
    pub share: Share,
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
        let (store, share) = opened.map_err(|error| Error::Store(error.to_string()))??;
        let network = Network::guarded(config)?;
        Ok(Self {
            store,
            share,
            data_folder,
            transport: Rc::new(network.clone()),
            network: Some(network),
            clock: Clock::new(wall_clock),
            seed: u64::from_le_bytes(random_bytes()),
            descriptors: getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize),
            has_threads: true,
        })
    }
}

fn open_store(config: &Config, folder: Folder, mode: Mode) -> Result<(Arc<dyn Store>, Share)> {
    let Some(url) = &config.storage.url else {
        return Ok((Arc::new(SledStore::open(folder, config.storage.cache.0)?), Share::default()));
    };
    let store = Arc::new(PostgresStore::open(url, folder)?);
    let node = NodeId(u32::from_le_bytes(random_bytes()).max(1));
    let membership = Membership::new(store.clone(), node, mode == Mode::Serve);
    Ok((store, Share::of(Cluster::new(membership, mode))))
}
