//! The **redirect** rule's moves: a source takes a new URL and keeps its id.

use url::Url;

use super::context::Context;
use super::queue::enqueue;
use super::result::JobResult;
use super::{history, lookup, sources, websub};
use crate::http::Validators;
use crate::model::ids::SourceId;
use crate::model::job::{Hop, Job, Kind, Outcome, Task};
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::LogLine;
use crate::time::Time;
use crate::urls;

/// What has told a source to move.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MovedBy {
    /// Its server, with permanent redirects. The source has been read at the new URL.
    Redirect,
    /// Its own text. The new URL has only been seen to be a feed.
    Feed,
}

/// Gives the source the URL, or holds it if another source has that URL.
pub(super) fn move_to(state: &mut State, context: &Context, source: &mut Source, url: Url, by: MovedBy) {
    if source.is_private() {
        return source.move_privately(url, context.now);
    }
    match lookup::source_at(state, &url, None).cloned() {
        Some(other) if other.id == source.id => source.former_urls.retain(|former| *former != url),
        Some(other) if other.url == url => return give_way(state, context, source, &other),
        // The other source has left this URL, which now serves a feed again.
        Some(other) => sources::drop_former_url(state, other.id, &url),
        None => {}
    }
    if !urls::is_same_place(&url, &source.url) {
        source.note_departure();
        history::drop_icon(state, context, source);
    }
    if by == MovedBy::Feed {
        source.is_read_anew = true;
        websub::leave_hub(state, context, source);
    }
    let former = std::mem::replace(&mut source.url, url);
    sources::add_former_url(state, context, source, former);
    state.addresses.put(source.address(), source.id);
}

/// Whether permanent redirects have led a poll to the URL of another source, which is polled itself.
pub(super) fn leads_to_other_source(state: &State, source: &Source, hop: &Hop) -> bool {
    if source.is_private() {
        return false;
    }
    let Some(url) = hop.move_from(&source.url, false) else { return false };
    lookup::source_at(state, url, None).is_some_and(|other| other.url == *url && other.stopped().is_none())
}

/// Holds a source in favour of the one at its new URL, if that one is polled itself.
fn give_way(state: &mut State, context: &Context, source: &mut Source, other: &Source) {
    if other.stopped().is_some() {
        return;
    }
    let original = if history::is_open_to_newcomers(state, other, &other.url) {
        other.id
    } else {
        history::begin_anew(state, context, &other.url, None).id
    };
    sources::update(state, original, |state, original| {
        sources::share(state, context, original, &Validators::default())
    });
    source.hold_for(original, context.now);
}

/// Takes in the poll of a held source's own URL. It stays held unless that shows a feed of its own, or the source that
/// it reads is gone.
pub(super) fn conclude_trial(state: &State, context: &Context, source: &mut Source, result: &JobResult) {
    if let Outcome::Postponed(wait) = result.outcome {
        if result.trip.is_some() {
            source.postpone(wait);
        }
        return;
    }
    let Some(original) = source.moved_onto.and_then(|id| state.sources.get(&id)).filter(|it| !it.is_gone()) else {
        source.moved_onto = None;
        return;
    };
    let is_original = |url: &Url| {
        lookup::source_at(state, url, None).is_some_and(|it| it.id == original.id || Some(it.id) == original.moved_onto)
    };
    if let Some(document) = result.parsed.document()
        && !is_original(&result.job.hop.url)
        && !document.new_address.as_ref().is_some_and(is_original)
    {
        source.moved_onto = None;
        return;
    }
    source.note_retry_after(result.retry_after(), context.now, context.jitter);
    source.await_next_trial(context.now);
}

/// Has the sources that are held in favour of one that is gone tried at their own URLs.
pub(super) fn try_duplicates(state: &mut State, context: &Context, gone: SourceId) {
    for duplicate in lookup::duplicates_of(state, gone) {
        if duplicate.is_on_trial() {
            sources::update(state, duplicate.id, |_, duplicate| duplicate.refresh(context.now));
        }
    }
}

/// After a poll: has the address tried that the feed says it has moved to.
pub(super) fn try_new_address(state: &mut State, context: &Context, source: &Source) {
    let Some(address) = source.new_address.as_ref().filter(|address| address.not_before <= context.now) else { return };
    let due = Wait::new(context.now, Rule::Redirect);
    let job = Job::new(Task::NewAddress(source.id), Kind::Feed, address.url.clone(), due);
    // With one date for all, a request that still waits is not queued twice.
    enqueue(state, context, Job { dated: Time::default(), credentials: source.credentials.clone(), ..job });
}

pub(super) fn conclude_new_address(state: &mut State, context: &Context, id: SourceId, result: &JobResult) {
    sources::update(state, id, |state, source| {
        if source.stopped().is_some() {
            return;
        }
        let Some(mut address) = source.new_address.take() else { return };
        if let Some(objection) = objection(source, result) {
            address.failed(result.retry_after(), context.now, context.jitter);
            state.effects.log.push(LogLine {
                source: Some(id),
                url: Some(result.job.shown_url()),
                until: Some(address.not_before),
                error: Some(objection),
                ..LogLine::info(
                    "the feed's new address is not taken",
                    context.config.owner_of(&source.url),
                    Rule::Redirect,
                )
            });
        } else if address.succeeded() {
            // The old address's validators mean nothing at the new one.
            source.validators = Default::default();
            return move_to(state, context, source, address.url, MovedBy::Feed);
        }
        source.new_address = Some(address);
    });
}

/// Why the answer from a source's new address is no reason to move there.
fn objection(source: &Source, result: &JobResult) -> Option<String> {
    let Some(document) = result.parsed.document() else { return Some(result.cause()) };
    if document.kind != SourceKind::Feed {
        return Some("it is a sitemap, not a feed".into());
    }
    let leads_back = result.job.hop.url == source.url || document.new_address.as_ref() == Some(&source.url);
    leads_back.then(|| "it leads back to the old address".into())
}
