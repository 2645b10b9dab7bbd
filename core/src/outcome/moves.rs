//! The **redirect** rule's moves: a source takes a new URL and keeps its id.

use url::Url;

use super::context::Context;
use super::queue::enqueue;
use super::result::{JobResult, Parsed};
use super::{history, hosts, icons, lookup, sources, subscriptions, websub};
use crate::http::Validators;
use crate::model::ids::SourceId;
use crate::model::job::{Hop, Job, Kind, Outcome, Task};
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::parse::NotASource;
use crate::sources::discovery;
use crate::sources::source::Source;
use crate::state::effects::LogLine;
use crate::state::{Loaded, Tables, WritesContent, WritesSources, WritesWork, all};
use crate::time::Time;
use crate::urls;

/// What has told a source to move.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MovedBy {
    /// Its server, with permanent redirects. The source has been read at the new URL.
    Redirect,
    /// Its own text. The new URL has only been seen to be a feed.
    Feed,
    /// The web page that its URL has proved to be. The new URL has not been read yet.
    Page,
}

/// Gives the source the URL, or holds it if another source has that URL.
pub(super) fn move_to(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    url: Url,
    by: MovedBy,
) -> Loaded<()> {
    if source.is_private() {
        return move_privately(state, context, source, url);
    }
    match lookup::source_at(state, &url, None)?.cloned() {
        Some(other) if other.id == source.id => source.moves.former_urls.retain(|former| *former != url),
        Some(other) if other.url == url => return give_way(state, context, source, &other),
        // The other source has left this URL, which now serves a feed again.
        Some(other) => sources::drop_former_url(state, other.id, &url)?,
        None => {}
    }
    if !urls::is_same_place(&url, &source.url) {
        source.note_departure();
        icons::drop_icon(state, context, source)?;
    }
    if by == MovedBy::Feed {
        source.reading.is_read_anew = true;
        websub::leave_hub(state, context, source)?;
    }
    let former = std::mem::replace(&mut source.url, url);
    sources::add_former_url(state, source, former);
    source.moves.redirect_seen_at = context.now;
    state.addresses_mut().put(source.address(), source.id);
    Ok(())
}

/// The **discovery** rule, for a listed URL that has never been a source and proves to be a web page. This happens once.
pub(super) fn move_to_what_its_page_offers(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    result: &JobResult,
) -> Loaded<()> {
    let Parsed::NotASource(NotASource::Page { feeds, .. }) = &result.parsed else { return Ok(()) };
    let has_moved = !source.moves.former_urls.is_empty() || source.moves.given_url.is_some();
    let was_a_source = source.about.kind.is_some() || !source.reading.validators.is_empty();
    if has_moved || was_a_source || source.standing.preferred_by.is_some() {
        return Ok(());
    }
    let page = &result.job.hop.url;
    let robots = hosts::stored_robots(state, context.config, page)?.unwrap_or_default().rules;
    let mut offers = feeds.to_vec();
    if urls::is_home_page(page) {
        offers.extend(discovery::sitemaps(page, &robots));
    }
    let may_go_to =
        |url: &Url| *url != source.url && (!source.is_private() || urls::keeps_credentials(&source.url, url));
    let Some(url) = offers.into_iter().map(|offer| offer.url).find(may_go_to) else { return Ok(()) };
    move_to(state, context, source, url.clone(), MovedBy::Page)?;
    if source.url == url {
        source.start_afresh(context.now);
        source.apply_publisher_requests(&state.publishers);
        let message = "its URL is a web page, so it moves to the source that this offers";
        state.effects().log.push(LogLine::about(source, message, Rule::Redirect, context.config));
    }
    Ok(())
}

/// Has a private source polled at another URL, which finds it only for its own subscribers.
pub(super) fn move_privately(
    state: &mut impl WritesSources,
    context: &Context,
    source: &mut Source,
    url: Url,
) -> Loaded<()> {
    subscriptions::take_all_addresses(state, source)?;
    let given = source.own_url().clone();
    source.moves.given_url = (given != url).then_some(given);
    source.moves.redirect_seen_at = context.now;
    source.url = url;
    subscriptions::give_all_addresses(state, source)
}

/// Whether permanent redirects have led a poll to the URL of another source, which is polled itself.
pub(super) fn leads_to_other_source(state: &Tables, source: &Source, hop: &Hop) -> Loaded<bool> {
    match hop.move_from(&source.url, false) {
        Some(url) if !source.is_private() => {
            Ok(lookup::source_at(state, url, None)?.is_some_and(|other| other.url == *url && other.stopped().is_none()))
        }
        _ => Ok(false),
    }
}

/// Holds a source in favour of the one at its new URL, if that one is polled itself.
fn give_way(state: &mut impl WritesContent, context: &Context, source: &mut Source, other: &Source) -> Loaded<()> {
    if other.stopped().is_some() {
        return Ok(());
    }
    let is_open = history::is_open_to_newcomers(state, other, &other.url)?;
    let mut original = if is_open { other.clone() } else { history::begin_anew(state, context, &other.url, None)? };
    sources::share(state, context, &mut original, &Validators::default());
    source.hold_for(original.id, context.now);
    sources::save(state, original)
}

/// Takes in the poll of a held source's own URL. It stays held unless that shows a feed of its own, or the source that
/// it reads is gone.
pub(super) fn conclude_trial(
    state: &Tables,
    context: &Context,
    source: &mut Source,
    original: SourceId,
    result: &JobResult,
) -> Loaded<()> {
    match result.outcome {
        Outcome::Postponed(wait) if result.trip.is_some() => source.reschedule(wait),
        Outcome::Postponed(_) => {}
        _ if still_leads_to(state, original, result)? => {
            source.note_retry_after(result.retry_after(), context.now, context.jitter);
            source.await_next_trial(context.now);
        }
        _ => source.moves.moved_onto = None,
    }
    Ok(())
}

fn still_leads_to(state: &Tables, original: SourceId, result: &JobResult) -> Loaded<bool> {
    let Some(original) = state.sources.get(&original)?.filter(|it| !it.health.is_gone) else { return Ok(false) };
    // An old URL may well fail, once its redirect has served its purpose.
    let Some(document) = result.parsed.document() else { return Ok(true) };
    let ends = document.new_address.iter().chain([&result.job.hop.url]);
    let found = all(ends.map(|url| lookup::source_at(state, url, None)))?;
    Ok(found.into_iter().flatten().any(|it| it.id == original.id || Some(it.id) == original.moves.moved_onto))
}

/// Has the sources that are held in favour of one that is gone tried at their own URLs.
pub(super) fn try_duplicates(state: &mut impl WritesSources, context: &Context, gone: SourceId) -> Loaded<()> {
    for duplicate in lookup::duplicates_of(state, gone)? {
        if duplicate.is_on_trial() {
            sources::change(state, duplicate.id, |duplicate| duplicate.refresh(context.now))?;
        }
    }
    Ok(())
}

/// After a poll: has the address tried that the feed says it has moved to.
pub(super) fn try_new_address(state: &mut impl WritesWork, context: &Context, source: &Source) {
    let Some(address) = source.moves.new_address.as_ref().filter(|address| address.not_before <= context.now) else {
        return;
    };
    let due = Wait::new(context.now, Rule::Redirect);
    let job = Job::new(Task::NewAddress(source.id), Kind::Feed, address.url.clone(), due);
    // With one date for all, a request that still waits is not queued twice.
    enqueue(state, context, Job { dated: Time::default(), credentials: source.credentials.clone(), ..job });
}

pub(super) fn conclude_new_address(
    state: &mut impl WritesContent,
    context: &Context,
    id: SourceId,
    result: &JobResult,
) -> Loaded<()> {
    sources::update(state, id, |state, source| {
        if source.stopped().is_some() {
            return Ok(());
        }
        let Some(mut address) = source.moves.new_address.take() else { return Ok(()) };
        if let Some(objection) = objection(source, result) {
            address.failed(result.retry_after(), context.now, context.jitter);
            state.effects().log.push(LogLine {
                url: Some(result.job.shown_url()),
                until: Some(address.not_before),
                error: Some(objection),
                ..LogLine::about(source, "the feed's new address is not taken", Rule::Redirect, context.config)
            });
        } else if address.succeeded() {
            // The old address's validators mean nothing at the new one.
            source.reading.validators = Validators::default();
            return move_to(state, context, source, address.url, MovedBy::Feed);
        }
        source.moves.new_address = Some(address);
        Ok(())
    })
    .map(drop)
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
