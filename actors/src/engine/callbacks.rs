//! The calls that WebSub hubs make.

use kibar_core::http::{Head, Response};
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::sources::websub::Intent;

use super::handle::Engine;
use crate::error::{Error, Result};
use crate::messages::Fetched;
use crate::store::{Read, keys};

impl Engine {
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
