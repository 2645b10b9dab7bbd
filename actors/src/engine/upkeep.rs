//! The operator's levers: resetting and tracing a host, and looking after the store.

use std::fs::File;
use std::path::Path;

use super::handle::{Engine, new_epoch};
use super::views::HostView;
use crate::error::{Error, Result};
use crate::messages::ToHost;
use crate::node::locked;
use crate::scheduler::Order;
use crate::store::Folder;

impl Engine {
    /// Lifts a host's pause and slowdown, and its sources' Retry-After.
    pub async fn reset_host(&self, host: &str) -> Result<HostView> {
        let name = self.owner(host)?;
        let owner = name.clone();
        let ids = self.read(move |node| node.store.sources_near(&owner)).await?;
        let reset = self.writer.write(move |txn| {
            txn.reset_host(&name)?;
            for id in ids {
                txn.update_source(id, |txn, source| {
                    if txn.node.config.owner_of(&source.url) == name {
                        source.lift_retry_after(txn.now);
                    }
                    Ok(())
                })?;
            }
            Ok(())
        });
        reset.await?;
        self.host(host).await
    }

    /// Has every decision of one host's actor logged, or no longer. Returns the actor's name.
    pub fn trace(&self, host: &str, is_on: bool) -> Result<String> {
        let name = self.owner(host)?;
        if is_on {
            locked(&self.node.traced).insert(name.clone());
            self.scheduler.do_send(Order::Tell(name.clone(), ToHost::Reconsider));
        } else {
            locked(&self.node.traced).remove(&name);
        }
        Ok(name)
    }

    /// Writes a backup into `file`. Fetch results wait meanwhile.
    pub async fn backup(&self, file: File) -> Result<()> {
        // A full disk under the backup is no failure of the store.
        let written = self.writer.write(move |txn| Ok(txn.node.store.backup(&file))).await?;
        written.map_err(|error| Error::Refused(format!("the backup could not be written: {error}")))
    }

    pub fn is_backup(path: &Path) -> bool {
        crate::store::is_backup(path)
    }

    /// Fills an empty store from a backup. Cursors from before are no longer valid.
    pub fn restore(folder: Folder, backup: &Path) -> Result<()> {
        folder.restore(backup, new_epoch())
    }

    /// What is wrong with the store, if anything. Fetch results wait meanwhile.
    pub async fn verify(&self) -> Result<Vec<String>> {
        self.writer.write(|txn| Ok(txn.node.store.verify().unwrap_or_else(|error| vec![error.to_string()]))).await
    }

    pub fn data_folder(&self) -> &Path {
        self.node.store.folder.path()
    }
}
