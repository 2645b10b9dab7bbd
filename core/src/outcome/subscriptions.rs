//! A ref's own subscription to a source.

use super::context::Context;
use super::deletion::record_deletion;
use super::lookup::subscription_of;
use crate::model::records::{DeleteReason, RecordType, Subscription};
use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::State;

/// More subscriptions than this are ended over several commits.
const ENDED_PER_COMMIT: usize = 1000;

/// Names the source for one ref, which subscribes if it had not. Without a ref, it is the operator who does.
pub(super) fn subscribe(
    state: &mut State,
    source: &mut Source,
    reference: Option<&String>,
    naming: &Naming,
) -> Option<Subscription> {
    let Some(reference) = reference else {
        source.subscribers.has_operator = true;
        naming.apply(&mut source.label, &mut source.tags);
        return None;
    };
    let before = subscription_of(state, source.id, reference).cloned();
    let mut subscription = before.clone().unwrap_or_else(|| begin(state, source, reference));
    let tags_before = subscription.tags.clone();
    naming.apply(&mut subscription.title, &mut subscription.tags);
    recount_tags(state, source, &tags_before, &subscription.tags);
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
    Subscription { id, source: source.id, reference: reference.to_owned(), title: None, tags: Vec::new() }
}

pub(super) fn end(state: &mut State, context: &Context, source: &mut Source, subscription: &Subscription) {
    source.subscribers.subscriptions -= 1;
    recount_tags(state, source, &subscription.tags, &[]);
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

fn recount_tags(state: &mut State, source: &mut Source, old: &[String], new: &[String]) {
    if old == new {
        return;
    }
    let mut counts = state.tag_counts.get(&source.id).cloned().unwrap_or_default();
    counts.replace(old, new);
    source.subscribers.tags = counts.commonest();
    if source.subscribers.tags.is_empty() {
        state.tag_counts.delete(source.id);
    } else {
        state.tag_counts.put(source.id, counts);
    }
}
