//! What a publisher's request does to the data.

use super::commands::{self, NewSource};
use super::context::{Context, Rejection, Stop};
use super::input::public_url;
use super::queue::set_continuation;
use super::{entries, sitemaps, sources, websub};
use crate::model::ids::SourceId;
use crate::model::records::DeleteReason;
use crate::politeness::publisher::{PublisherRequest, Publishers, RequestKind, StandingRequest};
use crate::sources::source::Source;
use crate::state::effects::Followup;
use crate::state::rows::Timer;
use crate::state::{
    Loaded, WritesContent, WritesEntries, WritesHubs, WritesPublishers, WritesSitemaps, WritesSources, WritesWork,
};

/// Adds to a site's standing requests. Returns the source that it prefers, if that is the request.
pub fn record_request(
    state: &mut impl WritesContent,
    context: &Context,
    site: &str,
    request: &PublisherRequest,
    note: Option<String>,
    is_purge: bool,
) -> Result<Option<SourceId>, Stop> {
    let mut preferred = None;
    if let PublisherRequest::Prefer { url } = request {
        let new = NewSource::new(public_url(url.as_str())?, None);
        preferred = Some(commands::subscribe(state, context, &new)?.source.id);
    }
    let mut publishers = Publishers::clone(&state.publishers);
    let standing = StandingRequest {
        request: request.clone(),
        at: context.wall,
        note,
        source: preferred,
        is_purge,
        is_purging: is_purge,
    };
    publishers.set(site, standing);
    save(state, publishers);
    Ok(preferred)
}

pub fn clear_requests(state: &mut impl WritesPublishers, site: &str, only: Option<RequestKind>) -> Result<(), Stop> {
    let mut publishers = Publishers::clone(&state.publishers);
    if !publishers.clear(site, only) {
        let what = only.map_or("nothing".into(), |kind| format!("no `{kind}`"));
        return Err(Rejection::NotFound(format!("the publisher of {site} has asked for {what}")).into());
    }
    save(state, publishers);
    Ok(())
}

/// Notes that a purge has found all there was.
pub fn end_purging(state: &mut impl WritesPublishers, site: &str) {
    let mut publishers = Publishers::clone(&state.publishers);
    publishers.end_purging(site);
    state.set_publishers(publishers);
}

fn save(state: &mut impl WritesPublishers, publishers: Publishers) {
    state.set_publishers(publishers);
    state.effects().must_sync = true;
    state.effects().follow(Followup::ReconsiderAll);
}

/// Brings a source in line with the publishers' requests, which have just changed.
pub fn apply_to_source(
    state: &mut (impl WritesSources + WritesHubs),
    context: &Context,
    id: SourceId,
) -> Loaded<Option<Source>> {
    let source = sources::update(state, id, |state, source| {
        source.apply_publisher_requests(&state.publishers);
        if source.is_blocked_at_a_redirect() && !source.redirects_to_a_block(&state.publishers) {
            source.refresh(context.now);
        }
        websub::leave_hub_if_stopped(state, context, source)
    })?;
    // Its time may be sooner than the scheduler knows, now that a `slow` request is cleared.
    if let Some(source) = &source {
        sources::announce_due(state, source);
    }
    Ok(source)
}

/// Notes that all of a blocked source's entries are to be withdrawn. [`continue_purge`] does it.
pub fn begin_purge(state: &mut (impl WritesSources + WritesWork), id: SourceId) -> Loaded<()> {
    set_continuation(state, Timer::ContinuePurge(id), false);
    // If the block is lifted, the source must be read whole.
    sources::change(state, id, |source| source.reading.validators.clear()).map(drop)
}

/// Withdraws some of a source's entries, and returns whether the purge is over. Lifting the block ends it too.
pub fn continue_purge(
    state: &mut (impl WritesEntries + WritesSitemaps),
    context: &Context,
    id: SourceId,
) -> Loaded<bool> {
    let is_blocked = |source: &Source| source.suppliers().any(|host| state.publishers.block(host).is_some());
    let mut is_over = true;
    if state.sources.get(&id)?.is_some_and(is_blocked) {
        is_over = entries::delete_some(state, context, id, DeleteReason::Withdrawn)?;
        if is_over {
            sitemaps::forget_children(state, id, |_, _| true)?;
        }
    }
    set_continuation(state, Timer::ContinuePurge(id), is_over);
    Ok(is_over)
}
