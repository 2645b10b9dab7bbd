//! The calls that WebSub hubs make.

use std::sync::Arc;

use kibar_core::http::{Failure, Head, Response};
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::{JobResult, websub};
use kibar_core::sources::websub::{HubSubscription, Intent};
use kibar_store::Store;
use tokio::sync::oneshot;

use super::health::Health;
use crate::clock::Clock;
use crate::crawl::memory::{Memory, Reservation};
use crate::crawl::messages::Finished;
use crate::crawl::parser::Parsers;
use crate::crawl::permits::Permit;
use crate::crawl::receive::{BodyLimit, Deadline, receive};
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::net::Body;
use crate::settings::LiveSettings;

#[derive(Clone)]
pub struct Callbacks {
    pub(super) store: Arc<dyn Store>,
    pub(super) settings: LiveSettings,
    pub(super) clock: Clock,
    pub(super) health: Health,
    pub(super) writer: Writer,
    pub(super) parsers: Parsers,
    pub(super) memory: Memory,
}

pub struct Delivery {
    response: Response,
    memory: Reservation,
}

impl Callbacks {
    fn subscription(&self, token: u128) -> Result<Option<HubSubscription>> {
        Ok(self.store.read(|state| state.hub_subscriptions.get(&token).cloned())?)
    }

    pub fn has_subscription(&self, token: u128) -> Result<bool> {
        Ok(self.settings.config().websub.enabled && self.subscription(token)?.is_some())
    }

    /// Returns whether we agree to what a hub asks of a callback.
    pub async fn verify_intent(&self, token: u128, intent: Intent) -> Result<bool> {
        self.writer.apply(move |state, context| websub::verify_intent(state, context, token, &intent)).await
    }

    /// Receives the body of a hub's delivery, within the limits of a feed.
    pub async fn receive(&self, head: Head, body: Body) -> std::result::Result<Delivery, Failure> {
        let network = &self.settings.config().network;
        let limit = BodyLimit::AtMost(network.max_feed_size.0 as usize);
        let (body, memory) = receive(&head, body, limit, Deadline::after(network.timeout), &self.memory).await?;
        Ok(Delivery { response: Response { head, body }, memory })
    }

    /// Treats a delivery like a poll's answer, if its signature proves it, and waits until it is on the disk.
    pub async fn deliver(&self, token: u128, Delivery { response, memory }: Delivery) -> Result<()> {
        let Some(subscription) = self.subscription(token)?.filter(|subscription| !subscription.is_leaving) else {
            return Ok(());
        };
        let Some(source) = self.store.source(subscription.source)? else { return Ok(()) };
        if !subscription.is_signed(response.head.text("x-hub-signature").unwrap_or_default(), &response.body) {
            let host = self.settings.config().owner_of(&source.url);
            log::info!(host, source:% = source.id, rule:% = Rule::Websub, error = "it is not signed with our secret"; "delivery dropped");
            return Ok(());
        }
        if let Some(problem) = self.health.disk_problem() {
            return Err(Error::Store(problem));
        }
        let mut permit = Permit::default();
        permit.memory = memory;
        let job =
            Job::new(Task::Delivery(source.id), Kind::Feed, source.url, Wait::new(self.clock.now(), Rule::Websub));
        let result = JobResult::new(None, job, Outcome::Answered(response));
        let (committed, is_committed) = oneshot::channel();
        self.parsers.parse(Finished { result, permit: Some(permit), committed: Some(committed) });
        Ok(is_committed.await?)
    }
}
