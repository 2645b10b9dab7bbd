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
use crate::sources::websub::{HubSubscription, Intent, Push, Verified};
use crate::state::effects::LogLine;
use crate::state::rows::Timer;
use crate::state::{Decision, Loaded, WritesHubs, WritesSources};
use crate::time::Time;

/// After a good poll: subscribes at the hub that the source names, and leaves one that it no longer names.
pub(super) fn want_hub(state: &mut impl WritesHubs, context: &Context, source: &mut Source) -> Loaded<()> {
    let wanted: Option<(Url, Url)> = match &source.push.hub {
        Some((hub, topic)) if context.config.websub.enabled && !source.is_private() => {
            hub.parse().ok().zip(topic.parse().ok())
        }
        _ => None,
    };
    let current = match source.push.token {
        Some(token) => state.hub_subscriptions.get(&token)?,
        None => None,
    };
    if current.map(|current| (current.hub.clone(), current.topic.clone())) == wanted {
        return Ok(());
    }
    leave_hub(state, context, source)?;
    // Only a node that keeps running can answer a hub.
    if let Some((hub, topic)) = wanted
        && context.mode == Mode::Serve
    {
        let token = derive_secret(context, source.id, "token");
        let secret = derive_secret(context, source.id, "secret");
        source.push.token = Some(token);
        ask_hub(state, context, token, HubSubscription::new(source.id, hub, topic, secret));
    }
    Ok(())
}

fn derive_secret(context: &Context, source: SourceId, purpose: &str) -> u128 {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &context.entropy);
    let tag = hmac::sign(&key, format!("{purpose} {source}").as_bytes());
    u128::from_le_bytes(*tag.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}

pub(super) fn leave_hub(state: &mut impl WritesHubs, context: &Context, source: &mut Source) -> Loaded<()> {
    let Some(token) = source.push.token else { return Ok(()) };
    source.push = Push { hub: source.push.hub.take(), ..Push::default() };
    if let Some(mut subscription) = state.hub_subscriptions.cloned(&token)? {
        subscription.leave();
        ask_hub(state, context, token, subscription);
    }
    Ok(())
}

pub(super) fn leave_hub_if_stopped(state: &mut impl WritesHubs, context: &Context, source: &mut Source) -> Loaded<()> {
    if source.stopped().is_some() { leave_hub(state, context, source) } else { Ok(()) }
}

pub(super) fn ask_hub_if_due(state: &mut impl WritesHubs, context: &Context, token: u128) -> Loaded<()> {
    if let Some(subscription) = state.hub_subscriptions.cloned(&token)?
        && subscription.next_at <= context.now
    {
        ask_hub(state, context, token, subscription);
    }
    Ok(())
}

fn ask_hub(state: &mut impl WritesHubs, context: &Context, token: u128, mut subscription: HubSubscription) {
    if !subscription.ask(context.now, context.jitter) {
        return state.hub_subscriptions_mut().delete(token);
    }
    if context.mode != Mode::Round {
        let job = Job::new(Task::Hub(token), Kind::Hub, subscription.hub.clone(), Wait::new(context.now, Rule::Websub));
        // With one date for all, a request that still waits is not queued twice.
        enqueue(state, context, Job { dated: Time::default(), ..job });
    }
    set_timer(state, subscription.next_at, Timer::AskHub(token));
    state.hub_subscriptions_mut().put(token, subscription);
}

/// The hub's real answer comes to the callback. If none does, the timer asks again.
pub(super) fn conclude_hub_request(state: &mut impl Decision, result: &JobResult) {
    if !matches!(result.status(), Some(200..300)) {
        state.effects().log.push(result.log_line("the hub did not take our request", Rule::Websub));
    }
}

/// Returns whether we agree to what a hub asks of the callback.
pub fn verify_intent(
    state: &mut (impl WritesHubs + WritesSources),
    context: &Context,
    token: u128,
    intent: &Intent,
) -> Loaded<bool> {
    let Some(mut subscription) = state.hub_subscriptions.cloned(&token)? else { return Ok(false) };
    let Some(verified) = subscription.verify(intent, context.now) else { return Ok(false) };
    let (message, until) = match verified {
        Verified::Left => ("unsubscribed from the hub", None),
        Verified::Until(until) if until > context.now => ("subscribed at the hub", Some(until)),
        Verified::Until(until) => ("the hub denied the subscription", Some(until)),
    };
    let line = LogLine::info(message, context.config.owner_of(&subscription.hub), Rule::Websub);
    state.effects().log.push(LogLine { source: Some(subscription.source), until, ..line });
    // The hub will sign with this secret from now on, so a crash must not lose it.
    state.effects().must_sync = true;
    let Some(until) = until else {
        state.hub_subscriptions_mut().delete(token);
        return Ok(true);
    };
    sources::change(state, subscription.source, |source| {
        source.leased(until, &context.config.policy_for(&source.url), context.now);
    })?;
    set_timer(state, subscription.next_at, Timer::AskHub(token));
    state.hub_subscriptions_mut().put(token, subscription);
    Ok(true)
}
