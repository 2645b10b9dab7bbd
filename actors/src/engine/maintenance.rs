//! Looking after the store. The crawl goes on meanwhile.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use kibar_core::config::Config;
use kibar_store::Folder;
use kibar_store::Store;
use kibar_store::postgres::PostgresStore;
use kibar_store::sled::SledStore;

use super::background::in_background;
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Maintenance {
    pub(super) store: Arc<dyn Store>,
}

impl Maintenance {
    pub async fn backup(&self, mut file: File) -> Result<()> {
        in_background(&self.store, move |store| match store.backup(&mut file) {
            // A full disk under the backup is no failure of the store.
            Err(kibar_store::Error::Failed(cause)) => {
                Err(Error::Refused(format!("the backup could not be written: {cause}")))
            }
            written => Ok(written?),
        })
        .await
    }

    /// Returns what is wrong with the store, if anything.
    pub async fn verify(&self) -> Result<Vec<String>> {
        in_background(&self.store, |store| match store.verify().map_err(Error::from) {
            Err(error @ Error::Store(_)) => Ok(vec![error.to_string()]),
            verified => verified,
        })
        .await
    }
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
        None => Ok(config.storage.path.exists()),
    }
}
