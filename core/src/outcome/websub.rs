//! WebSub subscriptions: taking them out, renewing them and ending them.

use ring::hmac;
use url::Url;

use super::context::Context;
use super::queue::{enqueue, set_timer};
use super::result::JobResult;
use super::sources;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Task};
use crate::model::mode::Mode;
use crate::model::rule::{Rule, Wait};
use crate::sources::source::Source;
use crate::sources::websub::{HubSubscription, HubTrust, Intent, Verified};
use crate::state::State;
use crate::state::effects::LogLine;
use crate::state::rows::Timer;
use crate::time::Time;

/// After a good poll: subscribes at the hub that the source names, and leaves one that it no longer names.
pub(super) fn want_hub(state: &mut State, context: &Context, source: &mut Source) {
    let named = source.hub.as_ref().filter(|_| context.config.websub.enabled && !source.is_private());
    let wanted: Option<(Url, Url)> = named.and_then(|(hub, topic)| hub.parse().ok().zip(topic.parse().ok()));
    let current = source.hub_token.and_then(|token| state.hub_subscriptions.get(&token));
    if current.map(|current| (current.hub.clone(), current.topic.clone())) == wanted {
        return;
    }
    leave_hub(state, context, source);
    // Only a node that keeps running can answer a hub.
    let Some((hub, topic)) = wanted.filter(|_| context.mode == Mode::Serve) else { return };
    let token = derive_secret(context, source.id, "token");
    let secret = derive_secret(context, source.id, "secret");
    source.hub_token = Some(token);
    ask_hub(state, context, token, HubSubscription::new(source.id, hub, topic, secret));
}

fn derive_secret(context: &Context, source: SourceId, purpose: &str) -> u128 {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &context.entropy);
    let tag = hmac::sign(&key, format!("{purpose} {source}").as_bytes());
    u128::from_le_bytes(*tag.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}

pub(super) fn leave_hub(state: &mut State, context: &Context, source: &mut Source) {
    let Some(token) = source.hub_token.take() else { return };
    source.pushed_until = Time::default();
    source.hub_trust = HubTrust::Unproven;
    let Some(mut subscription) = state.hub_subscriptions.get(&token).cloned() else { return };
    subscription.leave();
    ask_hub(state, context, token, subscription);
}

pub(super) fn ask_hub_if_due(state: &mut State, context: &Context, token: u128) {
    let due = state.hub_subscriptions.get(&token).filter(|subscription| subscription.next_at <= context.now);
    if let Some(subscription) = due.cloned() {
        ask_hub(state, context, token, subscription);
    }
}

fn ask_hub(state: &mut State, context: &Context, token: u128, mut subscription: HubSubscription) {
    if !subscription.ask(context.now, context.jitter) {
        return state.hub_subscriptions.delete(token);
    }
    if context.mode != Mode::Round {
        let job = Job::new(Task::Hub(token), Kind::Hub, subscription.hub.clone(), Wait::new(context.now, Rule::Websub));
        // With one date for all, a request that still waits is not queued twice.
        enqueue(state, context, Job { dated: Time::default(), ..job });
    }
    set_timer(state, subscription.next_at, Timer::AskHub(token));
    state.hub_subscriptions.put(token, subscription);
}

/// The hub's real answer comes to the callback. If none does, the timer asks again.
pub(super) fn conclude_hub_request(state: &mut State, result: &JobResult) {
    if !matches!(result.status(), Some(200..300)) {
        let line =
            LogLine::info("the hub did not take our request", result.host.clone().unwrap_or_default(), Rule::Websub);
        state.effects.log.push(LogLine { url: Some(result.job.shown_url()), error: Some(result.cause()), ..line });
    }
}

/// Returns whether we agree to what a hub asks of the callback.
pub fn verify_intent(state: &mut State, context: &Context, token: u128, intent: &Intent) -> bool {
    let Some(mut subscription) = state.hub_subscriptions.get(&token).cloned() else { return false };
    let Some(verified) = subscription.verify(intent, context.now) else { return false };
    let host = context.config.owner_of(&subscription.hub);
    let source = Some(subscription.source);
    match verified {
        Verified::Left => {
            state
                .effects
                .log
                .push(LogLine { source, ..LogLine::info("unsubscribed from the hub", host, Rule::Websub) });
            state.hub_subscriptions.delete(token);
        }
        Verified::Until(until) => {
            let message = if until > context.now { "subscribed at the hub" } else { "the hub denied the subscription" };
            state.effects.log.push(LogLine {
                source,
                until: Some(until),
                ..LogLine::info(message, host, Rule::Websub)
            });
            sources::update(state, subscription.source, |_, source| {
                source.leased(until, &context.config.policy_for(&source.url), context.now);
            });
            set_timer(state, subscription.next_at, Timer::AskHub(token));
            state.hub_subscriptions.put(token, subscription);
        }
    }
    // The hub will sign with this secret from now on, so a crash must not lose it.
    state.effects.must_sync = true;
    true
}
