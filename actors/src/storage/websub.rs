//! WebSub subscriptions: taking them out, renewing them and ending them.

use kibar_core::model::job::{Job, Kind, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::sources::source::Source;
use kibar_core::sources::websub::{Intent, Subscription, Verified};
use kibar_core::time::Time;
use log::info;

use super::txn::Txn;
use crate::error::Result;
use crate::messages::Fetched;
use crate::node::{Mode, random_bytes};
use crate::store::values::Timer;
use crate::store::{Read, keys};

impl Txn<'_> {
    /// After a good poll: subscribes at the hub that the source names, and leaves one that it no longer names.
    pub(super) fn want_hub(&mut self, source: &mut Source) -> Result<()> {
        let named = source.hub.as_ref().filter(|_| self.node.config.websub.enabled && !source.is_private());
        let wanted = named.and_then(|(hub, topic)| hub.parse().ok().zip(topic.parse().ok()));
        let current = source.subscription.map(|token| self.get(&keys::subscription(token))).transpose()?.flatten();
        if current.map(|current| (current.hub, current.topic)) == wanted {
            return Ok(());
        }
        self.leave_hub(source)?;
        // Only a node that keeps running can answer a hub.
        let Some(wanted) = wanted.filter(|_| self.node.mode == Mode::Serve) else { return Ok(()) };
        let [token, secret] = [(); 2].map(|()| u128::from_le_bytes(random_bytes()));
        source.subscription = Some(token);
        self.ask_hub(token, Subscription::new(source.id, wanted, secret))
    }

    pub(super) fn leave_hub(&mut self, source: &mut Source) -> Result<()> {
        let Some(token) = source.subscription.take() else { return Ok(()) };
        source.pushed_until = Time::default();
        let Some(mut subscription) = self.get(&keys::subscription(token))? else { return Ok(()) };
        subscription.leave();
        self.ask_hub(token, subscription)
    }

    pub(super) fn ask_hub_if_due(&mut self, token: u128) -> Result<()> {
        let due = self.get(&keys::subscription(token))?.filter(|subscription| subscription.next_at <= self.now);
        due.map_or(Ok(()), |subscription| self.ask_hub(token, subscription))
    }

    fn ask_hub(&mut self, token: u128, mut subscription: Subscription) -> Result<()> {
        if !subscription.ask(self.now, self.node.jitter()) {
            self.delete(keys::subscription(token));
            return Ok(());
        }
        if self.node.mode != Mode::Round {
            let job =
                Job::new(Task::Hub(token), Kind::Hub, subscription.hub.clone(), Wait::new(self.now, Rule::Websub));
            // With one date for all, a request that still waits is not queued twice.
            self.enqueue(&Job { dated: Time::default(), ..job })?;
        }
        self.set_timer(subscription.next_at, Timer::AskHub(token))?;
        self.put(keys::subscription(token), &subscription)
    }

    /// The hub's real answer comes to the callback. If none does, the timer asks again.
    pub(super) fn conclude_hub(&self, fetched: &Fetched) {
        if !matches!(fetched.status(), Some(200..300)) {
            let (host, url, error) = (fetched.host.as_deref(), fetched.job.shown_url(), fetched.cause());
            info!(host, url, rule:% = Rule::Websub, error; "the hub did not take our request");
        }
    }

    /// Whether we agree to what a hub asks of the callback.
    pub fn verify_intent(&mut self, token: u128, intent: &Intent) -> Result<bool> {
        let Some(mut subscription) = self.get(&keys::subscription(token))? else { return Ok(false) };
        let (host, source) = (self.node.config.owner_of(&subscription.hub), subscription.source);
        match subscription.verify(intent, self.now) {
            None => return Ok(false),
            Some(Verified::Left) => {
                info!(host, source:%, rule:% = Rule::Websub; "unsubscribed from the hub");
                self.delete(keys::subscription(token));
            }
            Some(Verified::Until(until)) => {
                let event = if until > self.now { "subscribed at the hub" } else { "the hub denied the subscription" };
                info!(host, source:%, rule:% = Rule::Websub, until:%; "{event}");
                self.update_source(source, |txn, source| {
                    source.pushed(until, &txn.node.config.policy_for(&source.url), txn.now);
                    Ok(())
                })?;
                self.set_timer(subscription.next_at, Timer::AskHub(token))?;
                self.put(keys::subscription(token), &subscription)?;
            }
        }
        // The hub will sign with this secret from now on, so a crash must not lose it.
        self.must_flush = true;
        Ok(true)
    }
}
