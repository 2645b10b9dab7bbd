//! A ref's own subscription to a source.

use super::context::Context;
use super::lookup::subscription_of;
use crate::model::records::{DeleteReason, RecordType, Subscription};
use crate::sources::address::SourceAddress;
use crate::sources::source::Source;
use crate::sources::subscribers::Naming;
use crate::state::rows::StoredDeletion;
use crate::state::{Loaded, Tables, WritesSources, all};

/// More subscriptions than this are ended over several commits.
const ENDED_PER_COMMIT: usize = 1000;

/// Names the source for one ref, which subscribes if it had not. Without a ref, it is the operator who does.
pub(super) fn subscribe(
    state: &mut impl WritesSources,
    source: &mut Source,
    reference: Option<&str>,
    naming: &Naming,
) -> Loaded<Option<Subscription>> {
    give_addresses(state, source, reference)?;
    let Some(reference) = reference else {
        source.subscribers.has_operator = true;
        naming.apply(&mut source.choices.label, &mut source.choices.tags);
        return Ok(None);
    };
    // A source that has never had a subscription may be so new that the store need not be asked.
    let before =
        if source.subscribers.last_number == 0 { None } else { subscription_of(state, source.id, reference)?.cloned() };
    let mut subscription = match before.clone() {
        Some(subscription) => subscription,
        None => begin(state, source, reference)?,
    };
    naming.apply(&mut subscription.title, &mut subscription.tags);
    if before.as_ref() != Some(&subscription) {
        state.subscriptions_mut().put(subscription.id, subscription.clone());
    }
    Ok(Some(subscription))
}

fn begin(state: &mut impl WritesSources, source: &mut Source, reference: &str) -> Loaded<Subscription> {
    source.subscribers.subscriptions += 1;
    source.subscribers.last_number = state.numbering.value()?.after(source.subscribers.last_number);
    let id = source.id.subscription(source.subscribers.last_number);
    state.subscribers_mut().put((reference.to_owned(), source.id), id);
    Ok(Subscription { id, source: source.id, reference: reference.to_owned(), title: None, tags: Vec::new() })
}

pub(super) fn end(
    state: &mut impl WritesSources,
    context: &Context,
    source: &mut Source,
    subscription: &Subscription,
) -> Loaded<()> {
    source.subscribers.subscriptions -= 1;
    state.subscribers_mut().delete((subscription.reference.clone(), source.id));
    state.subscriptions_mut().delete(subscription.id);
    let deletion = StoredDeletion::new(subscription.id, RecordType::Subscription, DeleteReason::Removed);
    state.effects().record_deletion(deletion, context.now);
    take_addresses(state, source, Some(&subscription.reference))
}

/// Ends as many of a source's subscriptions as one commit may.
pub(super) fn end_some(state: &mut impl WritesSources, context: &Context, source: &mut Source) -> Loaded<()> {
    if source.subscribers.subscriptions == 0 {
        return Ok(());
    }
    let some = state.subscriptions_of(source.id, ENDED_PER_COMMIT)?;
    all(some.iter().map(|subscription| end(state, context, source, subscription))).map(drop)
}

pub(super) fn end_operators(state: &mut impl WritesSources, source: &mut Source) -> Loaded<()> {
    source.subscribers.has_operator = false;
    take_addresses(state, source, None)
}

/// Lets a subscriber of a private source find it by its URL alone, and by the one that redirects have moved it to.
fn give_addresses(state: &mut impl WritesSources, source: &Source, reference: Option<&str>) -> Loaded<()> {
    if !source.is_private() {
        return Ok(());
    }
    state.addresses_mut().put(SourceAddress::of_subscriber(source.own_url(), reference), source.id);
    let moved_to = SourceAddress::of_subscriber(&source.url, reference);
    if state.addresses.get(&moved_to)?.is_none() {
        state.addresses_mut().put(moved_to, source.id);
    }
    Ok(())
}

fn take_addresses(state: &mut impl WritesSources, source: &Source, reference: Option<&str>) -> Loaded<()> {
    if !source.is_private() {
        return Ok(());
    }
    for url in [source.own_url(), &source.url] {
        let address = SourceAddress::of_subscriber(url, reference);
        // The subscriber may have given the same URL again, with other credentials.
        if state.addresses.get(&address)? == Some(&source.id) {
            state.addresses_mut().delete(address);
        }
    }
    Ok(())
}

/// Call this before a source's URL or credentials change, and [`give_all_addresses`] afterwards.
pub(super) fn take_all_addresses(state: &mut impl WritesSources, source: &Source) -> Loaded<()> {
    all(private_subscribers(state, source)?.iter().map(|it| take_addresses(state, source, it.as_deref()))).map(drop)
}

pub(super) fn give_all_addresses(state: &mut impl WritesSources, source: &Source) -> Loaded<()> {
    all(private_subscribers(state, source)?.iter().map(|it| give_addresses(state, source, it.as_deref()))).map(drop)
}

/// Returns the refs of a private source's subscribers, with `None` for the operator.
fn private_subscribers(state: &Tables, source: &Source) -> Loaded<Vec<Option<String>>> {
    if !source.is_private() {
        return Ok(Vec::new());
    }
    let mut refs =
        Vec::from_iter(state.subscriptions_of(source.id, usize::MAX)?.into_iter().map(|it| Some(it.reference)));
    if source.subscribers.has_operator {
        refs.push(None);
    }
    Ok(refs)
}
