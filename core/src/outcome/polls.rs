//! What a poll, or a hub's delivery, does to its source.

use url::Url;

use super::context::Context;
use super::intake::{self, Listing};
use super::moves::{self, MovedBy};
use super::result::{JobResult, Parsed};
use super::{entries, icons, removal, sitemaps, sources, websub};
use crate::cluster::message::Work;
use crate::config::{Config, Pages};
use crate::http::{Head, Taken};
use crate::model::fault::Fault;
use crate::model::ids::SourceId;
use crate::model::job::{Kind, Outcome, Task};
use crate::model::records::SourceKind;
use crate::model::rule::{Denial, Rule};
use crate::model::warning::Warning;
use crate::parse::{Document, page};
use crate::politeness::host::backoff::Refusals;
use crate::politeness::publisher::Publishers;
use crate::sources::fingerprint::ROOT;
use crate::sources::icon;
use crate::sources::source::{Polled, Source};
use crate::sources::websub::HubTrust;
use crate::state::effects::LogLine;
use crate::state::rows::HostOrigin;
use crate::state::{Loaded, Tables, WritesContent, WritesEntries, WritesPublishers, WritesSitemaps};
use crate::time::{HOUR, Time};

/// Returns when the source is due next.
pub(super) fn conclude_poll(
    state: &mut impl WritesContent,
    context: &Context,
    id: SourceId,
    result: &JobResult,
) -> Loaded<Option<Time>> {
    let Some(mut source) = state.sources.cloned(&id)? else { return Ok(None) };
    source.apply_publisher_requests(&state.publishers);
    if source.schedule.is_hurried && !matches!(result.outcome, Outcome::Postponed(_)) {
        state.effects().finished.push(Work::poll(id));
    }
    let is_outdated = matches!(result.job.task, Task::Poll(_)) && result.job.revision != source.revision;
    if !is_outdated {
        note_pause(context, &state.publishers, &mut source, result);
    }
    let original = source.moves.moved_onto;
    if let Some(original) = original
        && source.is_on_trial()
        && !is_outdated
    {
        moves::conclude_trial(state, context, &mut source, original, result)?;
    }
    if source.stopped().is_none() && !is_outdated {
        apply_result(state, context, &mut source, result)?;
    }
    if !matches!(result.outcome, Outcome::Postponed(_)) {
        state.effects().polls += 1;
        state.effects().failed_polls += u64::from(source.state().is_trouble());
    }
    websub::leave_hub_if_stopped(state, context, &mut source)?;
    if source.stopped().is_none() && result.status().is_some() {
        moves::try_new_address(state, context, &source);
    }
    if result.status() == Some(410) && source.health.is_gone {
        unlist_everything(state, context, &mut source)?;
        moves::try_duplicates(state, context, id)?;
    }
    let next = source.due(&state.publishers).map(|due| due.until);
    sources::save(state, source)?;
    if let Some(original) = original {
        removal::remove_if_unwanted(state, context, original)?;
    }
    Ok(next)
}

/// A poll that its host has given back for a long pause is due again when that ends.
fn note_pause(context: &Context, publishers: &Publishers, source: &mut Source, result: &JobResult) {
    let Outcome::Postponed(wait) = result.outcome else {
        return source.warnings.set(Warning::HostPaused, false);
    };
    // The source may have a longer wait of its own, and a forced round polls it before its time.
    let is_held_up = source.due(publishers).is_some_and(|due| due.until + HOUR < wait.until);
    if is_held_up && result.job.is_made_late_by(wait, context.now) {
        source.warnings.set(Warning::HostPaused, true);
        source.reschedule(wait);
    }
}

fn apply_result(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    result: &JobResult,
) -> Loaded<()> {
    let policy = context.config.policy_for(&source.url);
    let no_refusals = Refusals::default();
    let polled = Polled {
        policy: &policy,
        now: result.trip.as_ref().map_or(context.now, |trip| trip.ended),
        wall: context.wall,
        round_began: context.round_began,
        refusals: result.trip.as_ref().map_or(&no_refusals, |trip| &trip.refusals),
        jitter: context.jitter,
    };
    let hop = &result.job.hop;
    let document = result.parsed.document();
    if let Some(document) = document
        && let Some(denial) = denial_of_sitemap(state, context.config, &hop.url, document)?
    {
        source.about.kind = Some(SourceKind::Sitemap);
        source.denied(denial, &policy, polled.now);
        return Ok(());
    }
    // A 304 says nothing about a source that has never been read, unless it was imported with its validators.
    let has_been_read = source.health.has_succeeded || !source.reading.validators.is_empty();
    let is_good = result.is_good_for_a_source() && (has_been_read || document.is_some());
    match &result.outcome {
        _ if source.about.kind == Some(SourceKind::Feed) && document.is_some_and(Document::is_text_sitemap) => {
            let fault = Fault { detail: "not a feed: it is plain text with an address in it".into(), ..result.fault() };
            source.failed(hop, fault, None, polled);
        }
        Outcome::Postponed(wait) if result.trip.is_some() => source.reschedule(*wait),
        Outcome::Postponed(_) => {}
        Outcome::Denied(denial) => source.denied(denial.clone(), &policy, polled.now),
        Outcome::Answered(response) if is_good => {
            apply_good_answer(state, context, source, result, &response.head, polled)?
        }
        _ => {
            source.failed(hop, result.fault(), result.retry_after(), polled);
            moves::move_to_what_its_page_offers(state, context, source, result)?;
        }
    }
    Ok(())
}

fn apply_good_answer(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    result: &JobResult,
    head: &Head,
    polled: Polled,
) -> Loaded<()> {
    let hop = &result.job.hop;
    let last_entry_before = source.reading.last_entry_number;
    source.warnings.set(Warning::PossibleGap, false);
    // Its subscribers will get these entries through `same_as`, if the redirect lasts.
    let is_about_to_be_held = source.about.kind.is_some() && moves::leads_to_other_source(state, source, hop)?;
    if is_about_to_be_held {
        source.reading.validators.clear();
    } else {
        read_answer(state, context, source, head, &result.parsed)?;
    }
    review_warnings(context, source);
    source.push.trust = source.push.trust.after_poll(source.reading.last_entry_number > last_entry_before);
    let fresh_for = head.freshness(context.wall).unwrap_or_default();
    if let Some(url) = source.succeeded(hop, head.status, fresh_for, polled) {
        moves::move_to(state, context, source, url, MovedBy::Redirect)?;
    } else if is_about_to_be_held {
        source.confirm_redirect_soon();
    }
    source.apply_publisher_requests(&state.publishers);
    if source.stopped().is_some() {
        return Ok(());
    }
    icons::want_icon(state, context, source, result.job.urgency)?;
    websub::want_hub(state, context, source)
}

/// A source that was fetched under the rule for feeds may turn out to be a sitemap that robots.txt forbids.
pub fn denial_of_sitemap(state: &Tables, config: &Config, url: &Url, document: &Document) -> Loaded<Option<Denial>> {
    if document.kind != SourceKind::Sitemap {
        return Ok(None);
    }
    let copy = state.robots.get(&HostOrigin::of(url, config))?;
    Ok(copy.and_then(|copy| copy.denial(url, Kind::Sitemap, &config.policy_for(url))))
}

/// Looks at the warnings whose causes come and go without a new document.
fn review_warnings(context: &Context, source: &mut Source) {
    source.warnings.note_silence(source.last_entry_at(), &source.reading.rhythm, context.wall);
    source.warnings.note_time(context.wall);
    source.warnings.set(Warning::Flood, source.growth_wait().until > context.now);
    if source.warnings.has(Warning::Pages) && !are_pages_read(context.config, source) {
        source.warnings.note_page(true);
    }
}

/// A source's pages are on its site, which may be another host than its own.
fn are_pages_read(config: &Config, source: &Source) -> bool {
    let site = source.about.site.as_ref().and_then(|site| Url::parse(&site.url).ok());
    config.policy_for(site.as_ref().unwrap_or(&source.url)).pages != Pages::Never
}

fn read_answer(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    head: &Head,
    parsed: &Parsed,
) -> Loaded<()> {
    let is_first_reading = source.about.kind.is_none() || !source.health.has_succeeded;
    let reading = &mut source.reading;
    reading.is_at_backlog = is_first_reading || reading.is_at_backlog && reading.untaken_since.is_some();
    // A 304 need not repeat the header.
    reading.refuses_ai = page::refuses_ai(head, context.config) || reading.refuses_ai && head.status == 304;
    match parsed {
        Parsed::Document(document, digest) => {
            if let Some(taken) = read_document(state, context, source, document)? {
                source.reading.validators.after_document(head, *digest, taken);
            }
            return Ok(());
        }
        Parsed::Unchanged => {
            source.reading.validators.after_same_body(head);
            source.reading.is_archive_unread = false;
        }
        _ => source.reading.validators.after_not_modified(head),
    }
    sitemaps::queue_children(state, context, source, context.now)
}

/// Returns `None` if the document may not be used.
fn read_document(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    document: &Document,
) -> Loaded<Option<Taken>> {
    source.reading.is_archive_unread |= source.about.kind.is_none() && document.kind == SourceKind::Sitemap;
    if source.about.kind == Some(SourceKind::Sitemap) && document.kind == SourceKind::Feed {
        let children = sitemaps::forget_children(state, source.id, |_, _| true)?;
        entries::unlist_documents(state, context, source.id, &children)?;
        source.warnings.set(Warning::Children, false);
    }
    describe(source, document, context.wall);
    // Only now may it turn out to be the feed of a site that has asked not to be read.
    source.apply_publisher_requests(&state.publishers);
    if source.stopped().is_some() {
        return Ok(None);
    }
    let window_start = sitemaps::window_start(context, source);
    let listing =
        Listing { is_read_anew: std::mem::take(&mut source.reading.is_read_anew), ..Listing::of(ROOT, document) };
    let taken = match document.kind {
        SourceKind::Feed => take_in_feed(state, context, source, listing, document)?,
        SourceKind::Sitemap => sitemaps::take_in_root(state, context, source, listing, &document.children)?,
    };
    source.reading.untaken_since = (taken == Taken::Partly).then_some(window_start);
    intake::log_if_incomplete(state, context, source, source.shown_url(), taken);
    Ok(Some(taken))
}

fn take_in_feed(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    source: &mut Source,
    listing: Listing,
    document: &Document,
) -> Loaded<Taken> {
    entries::apply_tombstones(state, context, source, &document.tombstones)?;
    let deleted = source.reading.tombstones.clone();
    intake::take_in(state, context, source, listing, |item| !deleted.cover(item.keys.guid, item.last_change()))
}

/// Copies what a document says about its source.
fn describe(source: &mut Source, document: &Document, wall: Time) {
    source.about.kind = Some(document.kind);
    if document.title.is_some() {
        source.about.title.clone_from(&document.title);
    }
    if let Some(url) = &document.site_url {
        source.set_site(url.clone());
    }
    source.about.description.clone_from(&document.description);
    source.about.language.clone_from(&document.language);
    // The address of an image on a private feed's own host may hold its secret.
    let is_safe = |image: &&Url| !source.is_private() || image.host() != source.url.host();
    source.about.image = document.image.as_ref().filter(is_safe).map(Url::to_string);
    icon::declare(source, document.icon.as_ref());
    source.reading.newest_listed = document.dates().filter(|date| *date <= wall).max();
    source.warnings.note_document(document, wall);
    source.reading.hints = document.hints.clone();
    source.set_new_address(document.new_address.as_ref());
    let topic = document.topic.as_ref().unwrap_or(&source.url);
    source.push.hub = document.hub.as_ref().map(|hub| (hub.to_string(), topic.to_string()));
}

fn unlist_everything(
    state: &mut (impl WritesEntries + WritesSitemaps),
    context: &Context,
    source: &mut Source,
) -> Loaded<()> {
    // If it comes back, it must be read whole to list its entries again.
    source.reading.validators.clear();
    let mut documents = sitemaps::forget_children(state, source.id, |_, _| true)?;
    documents.insert(ROOT);
    entries::unlist_documents(state, context, source.id, &documents)
}

/// A delivery adds and edits, and says nothing about the entries that it leaves out.
pub(super) fn conclude_delivery(
    state: &mut impl WritesContent,
    context: &Context,
    id: SourceId,
    result: &JobResult,
) -> Loaded<()> {
    // The hub is told that the delivery has arrived, and will not send it again.
    state.effects().must_sync = true;
    let feed = result.parsed.document().filter(|document| document.kind == SourceKind::Feed);
    sources::update(state, id, |state, source| {
        if source.stopped().is_some() {
            return Ok(());
        }
        if let Some(feed) = feed
            && source.growth_wait().until <= context.now
            && take_in_delivery(state, context, source, feed)?
        {
            // An earlier ping still explains what the next poll finds.
            if source.push.trust == HubTrust::Unproven {
                source.push.trust = HubTrust::Delivering;
            }
            return Ok(());
        }
        source.push.trust = HubTrust::Pinged;
        source.poll_soon(Rule::Websub, &context.config.policy_for(&source.url), context.now);
        let message = "the hub told of a change without all of it, so the source is polled";
        let line = LogLine::about(source, message, Rule::Websub, context.config);
        state.effects().log.push(LogLine { until: Some(source.schedule.next.until), ..line });
        Ok(())
    })
    .map(drop)
}

/// Returns whether the delivery has left nothing for a poll to fetch.
fn take_in_delivery(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    feed: &Document,
) -> Loaded<bool> {
    let listing = Listing { is_whole: false, is_delivery: true, ..Listing::of(ROOT, feed) };
    let taken = take_in_feed(state, context, source, listing, feed)?;
    review_warnings(context, source);
    let is_empty = feed.items.is_empty() && feed.tombstones.is_empty();
    Ok(taken != Taken::Partly && !feed.is_partial() && !is_empty)
}
