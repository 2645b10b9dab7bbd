//! Taking in a sitemap, and the children of an index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use url::Url;

use super::context::Context;
use super::intake::{self, Listing};
use super::queue::enqueue;
use super::remembered::{remember, unremembered};
use super::result::{JobResult, Parsed};
use super::{entries, sources};
use crate::http::{Head, Taken};
use crate::limits::{INDEX_DEPTH, SITEMAP_URLS};
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Outcome, Task};
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::model::warning::Warning;
use crate::parse::{ParsedItem, Repair};
use crate::politeness::source_backoff::retry_at;
use crate::sources::sitemap::{self, Child};
use crate::sources::source::Source;
use crate::state::effects::LogLine;
use crate::state::{Selection, State};
use crate::text::digest;
use crate::time::Time;
use crate::urls;

/// A document of a sitemap source, as an index.
#[derive(Clone, Copy)]
struct Index<'a> {
    listing: Listing<'a>,
    children: &'a [(Url, Option<Time>)],
    /// The depth of its children.
    depth: u8,
}

/// Which of a sitemap's URLs count as recent.
#[derive(Clone, Copy)]
struct Window {
    start: Time,
    /// Whether this is the first reading, whose undated URLs were there before we came.
    is_archive: bool,
}

pub(super) fn window_start(context: &Context, source: &Source) -> Time {
    let start = sitemap::window_start(source.last_good_poll, &context.config.policy, context.wall);
    source.untaken_since.map_or(start, |since| since.min(start))
}

/// Takes in the document at a sitemap source's own URL.
pub(super) fn take_in_root(
    state: &mut State,
    context: &Context,
    source: &mut Source,
    listing: Listing,
    children: &[(Url, Option<Time>)],
) -> Taken {
    if !state.select(Selection::Children(source.id)) {
        return Taken::Some;
    }
    let is_archive = source.last_good_poll.is_none() || source.is_archive_unread;
    let window = Window { start: window_start(context, source), is_archive };
    source.is_archive_unread = is_archive && !listing.is_whole;
    take_in_children(state, context, source, Index { listing, children, depth: 0 }, window);
    queue_children(state, context, source, context.now);
    take_in_urls(state, context, source, listing, window)
}

fn take_in_urls(state: &mut State, context: &Context, source: &mut Source, listing: Listing, window: Window) -> Taken {
    let undated = listing.items.iter().filter(|item| item.date().is_none()).map(|item| item.keys.link);
    let appeared = unremembered(state, source.id, undated);
    // Later URLs are known by their entries, and one that this poll has no room for must stay new.
    if window.is_archive {
        remember(state, source.id, &appeared);
    }
    let admits = |item: &ParsedItem| {
        sitemap::admits(item.date(), window.start, !window.is_archive && appeared.contains(&item.keys.link))
    };
    intake::take_in(state, context, source, listing, admits)
}

/// Returns an index's stored children by their keys.
fn stored_children(state: &mut State, index: SourceId) -> BTreeMap<u64, &Child> {
    state.select(Selection::Children(index));
    let children = state.children.in_memory((index, 0)..=(index, u64::MAX));
    children.into_iter().map(|((_, key), child)| (*key, child)).collect()
}

/// Keeps a record of each listed child that is recent, and drops those that the index no longer lists.
fn take_in_children(state: &mut State, context: &Context, source: &Source, index: Index, window: Window) {
    let parent = index.listing.document;
    let listed: HashSet<u64> = index.children.iter().map(|(url, _)| digest(url.as_str())).collect();
    let appeared = unremembered(state, source.id, listed.iter().copied());
    remember(state, source.id, &appeared);
    let stored = stored_children(state, source.id);
    let mut room = SITEMAP_URLS.saturating_sub(stored.len());
    let mut changed = Vec::new();
    for (url, modified) in index.children.iter().filter(|(url, _)| *url != source.url) {
        let key = digest(url.as_str());
        match stored.get(&key) {
            // A child belongs to the first index that listed it, so indexes that list each other make no loop.
            Some(child) if child.modified == *modified || child.parent != parent => {}
            Some(&child) => changed.push((key, Child { modified: *modified, ..child.clone() })),
            None => {
                let is_archive = window.is_archive || !appeared.contains(&key);
                let child = Child::new(url.clone(), *modified, is_archive, window.start);
                if child.is_recent(window.start) && room > 0 {
                    room -= 1;
                    changed.push((key, Child { parent, depth: index.depth, ..child }));
                }
            }
        }
    }
    for (key, child) in changed {
        state.children.put((source.id, key), child);
    }
    if index.listing.is_whole {
        let dropped = forget_children(state, source.id, |key, child| child.parent == parent && !listed.contains(&key));
        entries::unlist_documents(state, context, source.id, &dropped);
    }
}

/// Drops some children, with all that they list in turn. Returns their keys.
pub(super) fn forget_children(
    state: &mut State,
    index: SourceId,
    is_dropped: impl Fn(u64, &Child) -> bool,
) -> BTreeSet<u64> {
    let mut children = Vec::from_iter(stored_children(state, index));
    children.sort_by_key(|(_, child)| child.depth);
    let mut dropped = BTreeSet::new();
    for (key, child) in children {
        if is_dropped(key, child) || dropped.contains(&child.parent) {
            dropped.insert(key);
        }
    }
    for &key in &dropped {
        state.children.delete((index, key));
    }
    dropped
}

/// Has each child of an index read whole at its next turn.
pub(super) fn clear_validators(state: &mut State, index: SourceId) {
    let children: Vec<(u64, Child)> =
        stored_children(state, index).into_iter().map(|(key, child)| (key, child.clone())).collect();
    for (key, mut child) in children {
        child.validators.clear();
        state.children.put((index, key), child);
    }
}

/// Queues the children that the poll at `polled_at` has yet to read. An index that is itself unchanged still has them read.
pub(super) fn queue_children(state: &mut State, context: &Context, source: &mut Source, polled_at: Time) {
    if source.kind != Some(SourceKind::Sitemap) {
        return;
    }
    let start = window_start(context, source);
    let recent = stored_children(state, source.id).into_values().filter(|child| child.is_recent(start));
    let mut children: Vec<Child> = recent.cloned().collect();
    source.warnings.set(Warning::Children, children.iter().any(|child| child.error.is_some()));
    sitemap::children_to_read(&mut children, polled_at, context.now);
    for (place, child) in (0..).zip(children) {
        let key = digest(child.url.as_str());
        let due = Wait::new(context.now, Rule::Sitemaps);
        let mut job = Job::new(Task::Child(source.id, key), Kind::Sitemap, child.url.clone(), due);
        job.hop.at_home = urls::keeps_credentials(&source.url, &child.url);
        job.dated = context.now + Duration::from_micros(place);
        job.credentials.clone_from(&source.credentials);
        enqueue(state, context, job);
        state.children.put((source.id, key), Child { is_queued: true, ..child });
    }
}

pub(super) fn conclude_child(state: &mut State, context: &Context, id: SourceId, key: u64, result: &JobResult) {
    let source = state.sources.get(&id).cloned();
    let child = state.children.get(&(id, key)).cloned();
    let Some((mut source, mut child)) = source.zip(child) else { return };
    child.last_asked = context.now;
    child.is_queued = false;
    let log_line = |message, rule, until, error| LogLine {
        source: Some(id),
        url: Some(result.job.shown_url()),
        until,
        error: Some(error),
        ..LogLine::info(message, result.host.clone().unwrap_or_default(), rule)
    };
    match &result.outcome {
        _ if source.stopped().is_some() => {}
        Outcome::Denied(denial) => {
            child.not_before = denial.until.unwrap_or_default();
            if child.error.as_ref() != Some(&denial.reason) {
                let line = log_line("child sitemap blocked", denial.rule, denial.until, denial.reason.clone());
                state.effects.log.push(line);
            }
            child.error = Some(denial.reason.clone());
        }
        Outcome::Answered(response) if result.is_good_for_a_source() => {
            read_child(state, context, &mut source, &mut child, &response.head, &result.parsed);
        }
        _ => {
            child.failures += 1;
            child.not_before = retry_at(child.failures, result.retry_after(), context.now, context.jitter);
            child.error = Some(result.cause());
            let line = log_line("child sitemap failing", Rule::SourceBackoff, Some(child.not_before), result.cause());
            state.effects.log.push(line);
        }
    }
    let has_error = child.error.is_some();
    state.children.put((id, key), child);
    if has_error != source.warnings.has(Warning::Children) {
        let start = window_start(context, &source);
        let any_error =
            stored_children(state, id).values().any(|child| child.error.is_some() && child.is_recent(start));
        source.warnings.set(Warning::Children, any_error);
    }
    let is_index = result.parsed.document().is_some_and(|document| !document.children.is_empty());
    if is_index && source.stopped().is_none() {
        let polled_at = source.last_poll.unwrap_or_default();
        queue_children(state, context, &mut source, polled_at);
    }
    sources::save(state, source);
}

fn read_child(
    state: &mut State,
    context: &Context,
    source: &mut Source,
    child: &mut Child,
    head: &Head,
    parsed: &Parsed,
) {
    let window = Window { start: window_start(context, source).min(child.covered_until), is_archive: child.is_archive };
    // What was wrong with its document is still so while that has not changed.
    child.error.clone_from(&child.fault);
    child.failures = 0;
    child.covered_until = context.wall;
    let (document, body_digest) = match parsed {
        Parsed::Document(document, body_digest) => (document, *body_digest),
        Parsed::Unchanged => {
            child.is_archive = false;
            return child.validators.after_same_body(head);
        }
        _ => return child.validators.after_not_modified(head),
    };
    if source.title.is_none() {
        source.title.clone_from(&document.title);
    }
    let listing = Listing::of(digest(child.url.as_str()), document);
    let url = urls::shown(&child.url, source.is_private());
    let depth = child.depth + 1;
    let fault = [Repair::BrokenTail, Repair::NoLocation].into_iter().find(|fault| document.repairs.contains(fault));
    child.fault = fault.map(|fault| format!("it has {fault}"));
    if depth < INDEX_DEPTH {
        take_in_children(state, context, source, Index { listing, children: &document.children, depth }, window);
    } else if !document.children.is_empty() {
        child.fault = Some(format!("it is an index below {INDEX_DEPTH} others, so its children are not read"));
        let line = LogLine::info("child sitemap not read", context.config.owner_of(&child.url), Rule::Sitemaps);
        state.effects.log.push(LogLine {
            source: Some(source.id),
            url: Some(url.clone()),
            error: child.fault.clone(),
            ..line
        });
    }
    child.error.clone_from(&child.fault);
    let taken = take_in_urls(state, context, source, listing, window);
    intake::log_if_incomplete(state, context, source, url, taken);
    child.validators.after_document(head, body_digest, taken);
    child.is_archive &= !listing.is_whole;
    // What this reading had no room for must still count as recent at the next.
    if taken == Taken::Some {
        child.covered_until = window.start;
    }
}
