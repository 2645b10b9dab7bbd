//! The operator's levers, and the two calls that WebSub hubs make.

use std::fs::File;
use std::path::Path;

use kibar_core::http::{Head, Response};
use kibar_core::job::{Job, Kind, Outcome, Task};
use kibar_core::rule::{Rule, Wait};
use kibar_core::websub::Intent;

use super::handle::{Engine, new_epoch};
use super::subscriptions::select;
use super::views::HostView;
use crate::error::{Error, Result};
use crate::messages::{Fetched, ToHost};
use crate::node::locked;
use crate::scheduler::Order;
use crate::store::{Folder, Read, keys};

impl Engine {
    /// Lifts a host's pause and slowdown, and its sources' Retry-After.
    pub async fn reset_host(&self, host: &str) -> Result<HostView> {
        let name = self.owner(host)?;
        let owner = name.clone();
        let sources = self.read(move |node| select(node, |source| node.config.owner_of(&source.url) == owner)).await?;
        let reset = self.writer.write(move |txn| {
            txn.reset_host(&name)?;
            sources.into_iter().try_for_each(|id| {
                let lift = |txn: &mut crate::storage::Txn, source: &mut kibar_core::source::Source| {
                    source.lift_retry_after(txn.now);
                    Ok(())
                };
                txn.update_source(id, lift).map(drop)
            })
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

    pub fn has_subscription(&self, token: u128) -> Result<bool> {
        Ok(self.node.config.websub.enabled && self.node.store.get(&keys::subscription(token))?.is_some())
    }

    /// Whether we agree to what a hub asks of a callback.
    pub async fn verify_intent(&self, token: u128, intent: Intent) -> Result<bool> {
        self.writer.write(move |txn| txn.verify_intent(token, &intent)).await
    }

    /// Sends a hub's delivery the way of a poll's answer, if `signature` proves it.
    pub async fn deliver(&self, token: u128, signature: &str, head: Head, body: Vec<u8>) -> Result<()> {
        let store = &self.node.store;
        let Some(subscription) = store.get(&keys::subscription(token))?.filter(|subscription| !subscription.is_leaving)
        else {
            return Ok(());
        };
        let Some(source) = store.get(&keys::source(subscription.source))? else { return Ok(()) };
        if !subscription.is_signed(signature, &body) {
            let host = self.node.config.owner_of(&source.url);
            log::info!(host, source:% = source.id, rule:% = Rule::Websub, error = "it is not signed with our secret"; "delivery dropped");
            return Ok(());
        }
        if let Some(problem) = self.disk_problem() {
            return Err(Error::Store(problem));
        }
        let permit = self.deliveries.clone().acquire_owned().await.map_err(|_| Error::Stopping)?;
        let job =
            Job::new(Task::Delivery(source.id), Kind::Feed, source.url, Wait::new(self.node.clock.now(), Rule::Websub));
        let fetched = Fetched::new(None, job, Outcome::Answered(Response { head, body }));
        self.parsers.parse(Fetched { _permit: Some(permit.into()), ..fetched });
        Ok(())
    }
}
