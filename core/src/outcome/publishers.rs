//! What a publisher's request does to the data.

use std::sync::Arc;

use super::commands::{self, NewSource};
use super::context::Context;
use super::input::public_url;
use super::queue::set_continuation;
use super::rejection::Rejection;
use super::{entries, sitemaps, sources, websub};
use crate::model::ids::SourceId;
use crate::model::records::DeleteReason;
use crate::politeness::publisher::{PublisherRequest, Publishers, StandingRequest};
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::Followup;
use crate::state::rows::Timer;

/// Adds to a site's standing requests. Returns the source that it prefers, if that is the request.
pub fn record_request(
    state: &mut State,
    context: &Context,
    site: &str,
    request: &PublisherRequest,
    note: Option<String>,
    is_purge: bool,
) -> Result<Option<SourceId>, Rejection> {
    let mut preferred = None;
    if let PublisherRequest::Prefer { url } = request {
        let new = NewSource::new(public_url(url.as_str())?, None);
        preferred = Some(commands::subscribe(state, context, &new).source.id);
    }
    let mut publishers = Publishers::clone(&state.publishers());
    publishers
        .set(site, StandingRequest { request: request.clone(), at: context.wall, note, source: preferred, is_purge });
    save(state, publishers);
    Ok(preferred)
}

pub fn clear_requests(state: &mut State, site: &str) -> Result<(), Rejection> {
    let mut publishers = Publishers::clone(&state.publishers());
    if !publishers.clear(site) {
        let problem = format!("the publisher of {site} has asked for nothing");
        return Err(Rejection::NotFound(problem));
    }
    save(state, publishers);
    Ok(())
}

fn save(state: &mut State, publishers: Publishers) {
    state.publishers.put((), Arc::new(publishers));
    state.effects.must_sync = true;
    state.effects.followups.push(Followup::ReconsiderAll);
}

/// Brings a source in line with the publishers' requests, which have just changed.
pub fn apply_to_source(state: &mut State, context: &Context, id: SourceId) -> Option<Source> {
    let publishers = state.publishers();
    let source = sources::update(state, id, |state, source| {
        source.apply_publisher_requests(&publishers);
        if source.is_blocked_at_a_redirect() && !source.redirects_to_a_block(&publishers) {
            source.refresh(context.now);
        }
        if source.stopped().is_some() {
            websub::leave_hub(state, context, source);
        }
    })?;
    // Its time may be sooner than the scheduler knows, now that a `slow` request is cleared.
    state.effects.followups.extend(source.due(&publishers).map(|due| Followup::SourceDue(id, due.until)));
    Some(source)
}

/// Notes that all of a blocked source's entries are to be withdrawn. [`continue_purge`] does it.
pub fn begin_purge(state: &mut State, id: SourceId) {
    // If the block is lifted, the source must be read whole.
    sources::update(state, id, |_, source| source.validators.clear());
    set_continuation(state, Timer::ContinuePurge(id), false);
}

/// Withdraws some of a source's entries, and returns whether the purge is over. Lifting the block ends it too.
pub fn continue_purge(state: &mut State, context: &Context, id: SourceId) -> bool {
    let publishers = state.publishers();
    let is_blocked = |source: &Source| {
        source.redirects_to_a_block(&publishers) || source.homes().any(|host| publishers.block(host).is_some())
    };
    let mut is_over = true;
    if state.sources.get(&id).is_some_and(is_blocked) {
        is_over = entries::delete_some(state, context, id, DeleteReason::Withdrawn);
        if is_over {
            sitemaps::forget_children(state, id, |_, _| true);
        }
    }
    set_continuation(state, Timer::ContinuePurge(id), is_over);
    is_over
}
