//! A ref's own subscription to a source.

use super::context::Context;
use super::deletion::record_deletion;
use super::lookup::subscription_of;
use crate::model::records::{DeleteReason, RecordType, Subscription};
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::State;

/// More subscriptions than this are ended over several commits.
const ENDED_PER_COMMIT: usize = 1000;

/// Names the source for one ref, which subscribes if it had not. Without a ref, it is the operator who does.
pub(super) fn subscribe(
    state: &mut State,
    source: &mut Source,
    reference: Option<&str>,
    naming: &Naming,
) -> Option<Subscription> {
    let Some(reference) = reference else {
        source.subscribers.has_operator = true;
        give_address(state, source, None);
        naming.apply(&mut source.label, &mut source.tags);
        return None;
    };
    let before = subscription_of(state, source.id, reference).cloned();
    let mut subscription = before.clone().unwrap_or_else(|| begin(state, source, reference));

    naming.apply(&mut subscription.title, &mut subscription.tags);

    if before.as_ref() != Some(&subscription) {
        state.subscriptions.put(subscription.id, subscription.clone());
    }
    Some(subscription)
}

fn begin(state: &mut State, source: &mut Source, reference: &str) -> Subscription {
    source.subscribers.subscriptions += 1;
    source.subscribers.last_number = state.numbering().after(source.subscribers.last_number);
    let id = source.id.subscription(source.subscribers.last_number);
    state.subscribers.put((reference.to_owned(), source.id), id);
    give_address(state, source, Some(reference));
    Subscription { id, source: source.id, reference: reference.to_owned(), title: None, tags: Vec::new() }
}

pub(super) fn end(state: &mut State, context: &Context, source: &mut Source, subscription: &Subscription) {
    source.subscribers.subscriptions -= 1;
    take_address(state, source, Some(&subscription.reference));
    state.subscribers.delete((subscription.reference.clone(), source.id));
    state.subscriptions.delete(subscription.id);
    record_deletion(state, context, subscription.id, RecordType::Subscription, DeleteReason::Removed);
}

/// Ends as many of a source's subscriptions as one commit may.
pub(super) fn end_some(state: &mut State, context: &Context, source: &mut Source) {
    if source.subscribers.subscriptions == 0 {
        return;
    }
    let some: Vec<Subscription> = state.subscriptions_of(source.id, ENDED_PER_COMMIT).into_iter().cloned().collect();
    for subscription in &some {
        end(state, context, source, subscription);
    }
}

pub(super) fn end_operators(state: &mut State, source: &mut Source) {
    if std::mem::take(&mut source.subscribers.has_operator) {
        take_address(state, source, None);
    }
}

/// Returns the refs of a source's subscribers, with `None` for the operator.
pub(super) fn subscribers_of(state: &mut State, source: &Source) -> Vec<Option<String>> {
    let subscriptions = state.subscriptions_of(source.id, usize::MAX).into_iter();
    let mut refs: Vec<_> = subscriptions.map(|subscription| Some(subscription.reference.clone())).collect();
    if source.subscribers.has_operator {
        refs.push(None);
    }
    refs
}

/// Lets a subscriber of a private source find it by its URL alone.
pub(super) fn give_address(state: &mut State, source: &Source, reference: Option<&str>) {
    if source.is_private() {
        state.addresses.put(SourceAddress::of_subscriber(source.own_url(), reference), source.id);
    }
}

pub(super) fn take_address(state: &mut State, source: &Source, reference: Option<&str>) {
    let address = SourceAddress::of_subscriber(source.own_url(), reference);
    // The subscriber may have given the same URL again, with other credentials.
    if source.is_private() && state.addresses.get(&address) == Some(&source.id) {
        state.addresses.delete(address);
    }
}
