//! Bringing the sources of format 2 under the rules **private** and **history**, which that format did not keep.

use super::commands::{self, NewSource};
use super::context::Context;
use super::queue::set_continuation;
use super::{removal, sources, subscriptions};
use crate::http::Validators;
use crate::model::ids::{SourceId, SubscriptionId};
use crate::model::records::Subscription;
use crate::sources::source::{Past, Source};
use crate::sources::subscribers::Naming;
use crate::state::State;
use crate::state::rows::Timer;
use crate::urls;

/// Whether [`set_apart`] has anything to do for a source.
pub fn needs_setting_apart(source: &Source) -> bool {
    let may_have_moved = !source.former_urls.is_empty() || may_have_been_edited(source);
    !source.is_removed && (source.is_private() || may_have_moved || source.moved_onto.is_some())
}

/// An edit of the URL left no other trace than this, which `refresh --full` left too.
fn may_have_been_edited(source: &Source) -> bool {
    source.revision > 0
}

/// `has_ended` says whether a subscription is known to have been there, and to have ended.
pub fn set_apart(state: &mut State, context: &Context, id: SourceId, has_ended: impl Fn(SubscriptionId) -> bool) {
    let Some(mut source) = state.sources.get(&id).filter(|source| !source.is_removed).cloned() else { return };
    if source.moved_onto.is_some() {
        source.validators = Validators::default();
    }
    if !source.is_private() {
        note_past(&mut source);
        return sources::save(state, source);
    }
    let joined = source.moved_onto.take();
    let strangers = end_strangers(state, context, &mut source, has_ended);
    let shared_url = source.url.clone();
    let credentials = source.credentials.clone();
    return_to_own_url(state, &mut source);
    sources::save(state, source);
    for Subscription { reference, title, tags, .. } in strangers {
        let naming = Naming { title, tags, dropped_tags: Vec::new() };
        let new = NewSource::new(shared_url.clone(), credentials.clone());
        commands::subscribe(state, context, &NewSource { naming, reference: Some(reference), ..new });
    }
    for id in joined.into_iter().chain([id]) {
        removal::remove_if_unwanted(state, context, id);
    }
}

fn note_past(source: &mut Source) {
    if may_have_been_edited(source) {
        source.past = Some(Past { last_entry_number: source.last_entry_number, first_url: None });
    } else if source.former_urls.iter().any(|former| !urls::is_same_place(former, &source.url)) {
        let first_url = source.former_urls.first().cloned();
        source.past = Some(Past { last_entry_number: source.last_entry_number, first_url });
    }
}

/// Ends and returns the subscriptions that may have been made with another URL than the source's first. Nothing says
/// which URL a subscriber gave, so that is all but the one that the source was made for.
fn end_strangers(
    state: &mut State,
    context: &Context,
    source: &mut Source,
    has_ended: impl Fn(SubscriptionId) -> bool,
) -> Vec<Subscription> {
    if source.former_urls.is_empty() && !may_have_been_edited(source) {
        return Vec::new();
    }
    let mut strangers: Vec<Subscription> = state.subscriptions_of(source.id, usize::MAX).into_iter().cloned().collect();
    // Subscriptions are numbered from one, or from far above after a crash.
    let is_founder = |first: &Subscription| match first.id.number {
        1 => true,
        number => number > u32::MAX.into() && !has_ended(source.id.subscription(number - 1)),
    };
    if strangers.first().is_some_and(is_founder) {
        strangers.remove(0);
    }
    for subscription in &strangers {
        subscriptions::end(state, context, source, subscription);
    }
    strangers
}

/// Has only the URL that was given find a private source.
fn return_to_own_url(state: &mut State, source: &mut Source) {
    let first_url = source.former_urls.first().cloned();
    sources::free_addresses(state, source);
    source.given_url = first_url;
    if may_have_been_edited(source) {
        source.past = Some(Past { last_entry_number: source.last_entry_number, first_url: None });
        // It may have been public before that edit.
        set_continuation(state, Timer::ContinueHiding(source.id.entry(source.last_entry_number)), false);
    }
    state.addresses.put(source.address(), source.id);
    for reference in subscriptions::subscribers_of(state, source) {
        subscriptions::give_address(state, source, reference.as_deref());
    }
}
