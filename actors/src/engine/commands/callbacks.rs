//! The calls that WebSub hubs make.

use kibar_core::http::{Failure, Head, Response};
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::{JobResult, websub};
use kibar_core::sources::websub::{HubSubscription, Intent};

use tokio::sync::oneshot;

use super::Commands;
use crate::crawl::memory::Reservation;
use crate::crawl::messages::Finished;
use crate::crawl::permits::Permit;
use crate::crawl::receive::{BodyLimit, Deadline, receive};
use crate::error::{Error, Result};
use crate::net::Body;

pub struct Delivery {
    response: Response,
    memory: Reservation,
}

impl Commands {
    fn hub_subscription(&self, token: u128) -> Result<Option<HubSubscription>> {
        Ok(self.node.store.read(|state| state.hub_subscriptions.cloned(&token))?)
    }

    pub fn has_hub_subscription(&self, token: u128) -> Result<bool> {
        Ok(self.node.config().websub.enabled && self.hub_subscription(token)?.is_some())
    }

    /// Returns whether we agree to what a hub asks of a callback.
    pub async fn verify_intent(&self, token: u128, intent: Intent) -> Result<bool> {
        self.writer.apply(move |state, context| websub::verify_intent(state, context, token, &intent)).await
    }

    /// Receives the body of a hub's delivery, within the limits of a feed.
    pub async fn receive_delivery(&self, head: Head, body: Body) -> Result<Delivery, Failure> {
        let network = &self.node.config().network;
        let limit = BodyLimit::AtMost(network.max_feed_size.0 as usize);
        let (body, memory) = receive(&head, body, limit, Deadline::after(network.timeout), &self.crawl.memory).await?;
        Ok(Delivery { response: Response { head, body }, memory })
    }

    /// Treats a delivery like a poll's answer, if its signature proves it, and waits until it is on the disk.
    pub async fn deliver(&self, token: u128, Delivery { response, memory }: Delivery) -> Result<()> {
        let Some(subscription) = self.hub_subscription(token)?.filter(|subscription| !subscription.is_leaving) else {
            return Ok(());
        };
        let Some(source) = self.node.store.source(subscription.source)? else { return Ok(()) };
        if !subscription.is_signed(response.head.text("x-hub-signature").unwrap_or_default(), &response.body) {
            let host = self.node.config().owner_of(&source.url);
            log::info!(host, source:% = source.id, rule:% = Rule::Websub, error = "it is not signed with our secret"; "delivery dropped");
            return Ok(());
        }
        if let Some(problem) = self.reads.disk_problem() {
            return Err(Error::Store(problem));
        }
        let mut permit = Permit::default();
        permit.memory = memory;
        let job =
            Job::new(Task::Delivery(source.id), Kind::Feed, source.url, Wait::new(self.node.clock.now(), Rule::Websub));
        let result = JobResult::new(None, job, Outcome::Answered(response));
        let (committed, is_committed) = oneshot::channel();
        self.crawl.parsers.parse(Finished { result, permit: Some(permit), committed: Some(committed) });
        Ok(is_committed.await?)
    }
}
