//! Bringing the sources of format 2 under the rules **private** and **history**, which that format did not keep.

use std::collections::HashSet;

use super::commands::{self, NewSource};
use super::context::Context;
use super::queue::set_continuation;
use super::{removal, sources, subscriptions};
use crate::http::Validators;
use crate::model::ids::{SourceId, SubscriptionId};
use crate::model::records::Subscription;
use crate::sources::source::{Past, Source};
use crate::sources::subscribers::Naming;
use crate::state::rows::Timer;
use crate::state::{Loaded, Tables, WritesContent, all};
use crate::urls;

/// Whether [`set_apart`] has anything to do for a source.
pub fn needs_setting_apart(source: &Source) -> bool {
    !source.is_removed && (source.is_private() || may_have_moved(source) || source.moves.moved_onto.is_some())
}

fn may_have_moved(source: &Source) -> bool {
    !source.moves.former_urls.is_empty() || may_have_been_edited(source)
}

/// An edit of the URL left no other trace than this, which `refresh --full` left too.
fn may_have_been_edited(source: &Source) -> bool {
    source.revision > 0
}

/// `ended` has the subscriptions that are known to have been there, and to have ended.
pub fn set_apart(
    state: &mut impl WritesContent,
    context: &Context,
    id: SourceId,
    ended: &HashSet<SubscriptionId>,
) -> Loaded<()> {
    let Some(mut source) = state.sources.cloned(&id)?.filter(|source| !source.is_removed) else { return Ok(()) };
    if source.moves.moved_onto.is_some() {
        source.reading.validators = Validators::default();
    }
    let first_url = source.moves.former_urls.first().cloned();
    let last_entry_number = source.reading.last_entry_number;
    if may_have_been_edited(&source) {
        source.moves.past = Some(Past { last_entry_number, first_url: None });
    } else if !source.is_private() && source.moves.former_urls.iter().any(|url| !urls::is_same_place(url, &source.url))
    {
        source.moves.past = Some(Past { last_entry_number, first_url: first_url.clone() });
    }
    if !source.is_private() {
        return sources::save(state, source);
    }
    // It may have been public before an edit.
    if may_have_been_edited(&source) {
        set_continuation(state, Timer::ContinueHiding(id.entry(last_entry_number)), false);
    }
    let joined = source.moves.moved_onto.take();
    let strangers = strangers_of(state, &source, ended)?;
    all(strangers.iter().map(|stranger| subscriptions::end(state, context, &mut source, stranger)))?;
    sources::free_addresses(state, &mut source);
    // Its first former URL may be a later subscriber's, so from now on no URL finds it for a newcomer.
    source.moves.is_detached = first_url.is_some();
    source.moves.given_url = first_url;
    state.addresses_mut().put(source.address(), id);
    subscriptions::give_all_addresses(state, &source)?;
    let new = NewSource::new(source.url.clone(), source.credentials.clone());
    sources::save(state, source)?;
    for Subscription { reference, title, tags, .. } in strangers {
        let naming = Naming { title, tags, dropped_tags: Vec::new() };
        commands::subscribe(state, context, &NewSource { naming, reference: Some(reference), ..new.clone() })?;
    }
    joined.into_iter().chain([id]).try_for_each(|id| removal::remove_if_unwanted(state, context, id))
}

/// Returns the subscriptions that may have been made with another URL than the source's first. Nothing says which URL
/// a subscriber gave, so that is all but the one that the source was surely made for.
fn strangers_of(state: &Tables, source: &Source, ended: &HashSet<SubscriptionId>) -> Loaded<Vec<Subscription>> {
    if !may_have_moved(source) {
        return Ok(Vec::new());
    }
    let mut strangers = state.subscriptions_of(source.id, usize::MAX)?;
    // Subscriptions are numbered from one, or from far above after a crash.
    let is_first = |subscription: &Subscription| match subscription.id.number {
        1 => true,
        number => number > u32::MAX.into() && !ended.contains(&source.id.subscription(number - 1)),
    };
    if !source.subscribers.has_operator && strangers.first().is_some_and(is_first) {
        strangers.remove(0);
    }
    Ok(strangers)
}
