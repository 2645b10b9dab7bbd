//! What a poll, or a hub's delivery, does to its source.

use url::Url;

use super::context::Context;
use super::intake::{self, Listing};
use super::result::{JobResult, Parsed};
use super::{entries, icons, sitemaps, sources, websub};
use crate::config::Config;
use crate::http::{Head, Validators};
use crate::model::ids::SourceId;
use crate::model::job::{Kind, Outcome};
use crate::model::records::SourceKind;
use crate::model::rule::{Denial, Rule};
use crate::parse::Document;
use crate::politeness::host::backoff::Refusals;
use crate::sources::identity::ROOT;
use crate::sources::source::{Polled, Source};
use crate::state::State;
use crate::state::effects::LogLine;
use crate::state::rows::HostOrigin;
use crate::time::Time;

/// Returns when the source is due next.
pub(super) fn conclude_poll(state: &mut State, context: &Context, id: SourceId, result: &JobResult) -> Option<Time> {
    let publishers = state.publishers();
    let mut source = state.sources.get(&id)?.clone();
    source.apply_publisher_requests(&publishers);
    if source.stopped().is_none() {
        apply_result(state, context, &mut source, result);
    }
    if !matches!(result.outcome, Outcome::Postponed(_)) {
        state.effects.polls += 1;
        state.effects.failed_polls += u64::from(source.state().is_trouble());
    }
    if source.stopped().is_some() {
        websub::leave_hub(state, context, &mut source);
    }
    if result.status() == Some(410) {
        unlist_everything(state, context, &mut source);
    }
    let next = source.due(&publishers).map(|due| due.until);
    sources::save(state, source);
    next
}

fn apply_result(state: &mut State, context: &Context, source: &mut Source, result: &JobResult) {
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
    let document = result.parsed.document();
    if let Some(denial) = document.and_then(|it| denial_of_sitemap(state, context.config, &result.job.hop.url, it)) {
        source.kind = Some(SourceKind::Sitemap);
        source.denied(denial, &policy, polled.now);
        return;
    }
    // A 304 says nothing about a source that has never been read.
    let is_good = result.is_good_for_a_source() && (source.last_good_poll.is_some() || document.is_some());
    match &result.outcome {
        Outcome::Postponed(wait) if result.trip.is_some() => source.postpone(*wait),
        Outcome::Postponed(_) => {}
        Outcome::Denied(denial) => source.denied(denial.clone(), &policy, polled.now),
        Outcome::Answered(response) if is_good => {
            let head = &response.head;
            read_answer(state, context, source, head, &result.parsed);
            let fresh_for = head.freshness(context.wall).unwrap_or_default();
            if let Some(url) = source.succeeded(&result.job.hop, head.status, fresh_for, polled) {
                sources::move_to(state, source, url);
            }
            source.apply_publisher_requests(&state.publishers());
            if source.stopped().is_none() {
                icons::want_icon(state, context, source, result.job.urgency);
                websub::want_hub(state, context, source);
            }
        }
        _ => source.failed(result.cause(), result.status(), result.retry_after(), polled),
    }
}

/// A source that was fetched under the rule for feeds may turn out to be a sitemap that robots.txt forbids.
pub fn denial_of_sitemap(state: &State, config: &Config, url: &Url, document: &Document) -> Option<Denial> {
    if document.kind != SourceKind::Sitemap {
        return None;
    }
    let copy = state.robots.get(&HostOrigin::of(url, config))?;
    copy.denial(url, Kind::Sitemap, &config.policy_for(url))
}

fn read_answer(state: &mut State, context: &Context, source: &mut Source, head: &Head, parsed: &Parsed) {
    match parsed {
        Parsed::Document(document, digest) => {
            return read_document(state, context, source, document, Validators::of(head, *digest));
        }
        Parsed::Unchanged => source.validators = Validators::of(head, source.validators.body_digest),
        _ => source.validators.refresh(head),
    }
    sitemaps::queue_children(state, context, source);
}

fn read_document(
    state: &mut State,
    context: &Context,
    source: &mut Source,
    document: &Document,
    validators: Validators,
) {
    describe(source, document);
    // Only now may it turn out to be the feed of a site that has asked not to be read.
    source.apply_publisher_requests(&state.publishers());
    if source.stopped().is_some() {
        return;
    }
    source.validators = validators;
    let listing = Listing::of(ROOT, document);
    match document.kind {
        SourceKind::Feed => intake::take_in(state, context, source, listing, |_| true),
        SourceKind::Sitemap => sitemaps::take_in_root(state, context, source, listing, &document.children),
    }
}

/// Copies what a document says about its source.
fn describe(source: &mut Source, document: &Document) {
    source.kind = Some(document.kind);
    if document.title.is_some() {
        source.title.clone_from(&document.title);
    }
    if let Some(url) = &document.site_url {
        source.set_site(url.clone());
    }
    source.declared_icon = document.icon.as_ref().map(Url::to_string);
    source.hints = document.hints.clone();
    let topic = document.topic.as_ref().unwrap_or(&source.url);
    source.hub = document.hub.as_ref().map(|hub| (hub.to_string(), topic.to_string()));
}

fn unlist_everything(state: &mut State, context: &Context, source: &mut Source) {
    // If it comes back, it must be read whole to list its entries again.
    source.validators = Validators::default();
    let mut documents = sitemaps::forget_children(state, source.id, |_| true);
    documents.insert(ROOT);
    entries::unlist_documents(state, context, source.id, &documents);
}

/// A delivery adds and edits, and says nothing about the entries that it leaves out.
pub(super) fn conclude_delivery(state: &mut State, context: &Context, id: SourceId, result: &JobResult) {
    // The hub is told that the delivery has arrived, and will not send it again.
    state.effects.must_sync = true;
    let Some(mut source) = state.sources.get(&id).filter(|source| source.stopped().is_none()).cloned() else { return };
    let Some(document) = result.parsed.document().filter(|document| document.kind == SourceKind::Feed) else {
        let line = LogLine::info("delivery dropped", context.config.owner_of(&source.url), Rule::Websub);
        state.effects.log.push(LogLine { source: Some(id), error: Some(result.cause()), ..line });
        return;
    };
    let listing = Listing { is_whole: false, ..Listing::of(ROOT, document) };
    intake::take_in(state, context, &mut source, listing, |_| true);
    sources::save(state, source);
}
