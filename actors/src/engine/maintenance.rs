//! Looking after the store. The crawl goes on meanwhile.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use kibar_store::Store;
use kibar_store::sled::{Folder, SledStore};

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
        in_background(&self.store, |store| {
            Ok(store.verify().unwrap_or_else(|error| vec![Error::from(error).to_string()]))
        })
        .await
    }
}

/// Fills an empty store from a backup. Cursors from before are no longer valid.
pub fn restore(folder: Folder, backup: &Path) -> Result<()> {
    Ok(SledStore::restore(folder, backup)?)
}
