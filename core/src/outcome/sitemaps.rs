//! Taking in a sitemap, and the children of an index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use url::Url;

use super::context::Context;
use super::intake::{self, Listing};
use super::queue::enqueue;
use super::result::{JobResult, Parsed};
use super::{entries, sources};
use crate::http::{Head, Taken};
use crate::limits::{INDEX_DEPTH, REMEMBERED_URLS, SITEMAP_URLS};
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
use crate::state::{Loaded, Selection, Tables, WritesContent, WritesEntries, WritesSitemaps, all};
use crate::text::digest;
use crate::time::Time;
use crate::urls;

/// The URLs that a sitemap is known to have had are spread over this many rows, so that a new one rewrites few of them.
const BUCKETS: u64 = 16;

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
    let start = sitemap::window_start(source.schedule.last_good_poll, &context.config.policy, context.wall);
    source.reading.untaken_since.map_or(start, |since| since.min(start))
}

/// Takes in the document at a sitemap source's own URL.
pub(super) fn take_in_root(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    listing: Listing,
    children: &[(Url, Option<Time>)],
) -> Loaded<Taken> {
    let is_archive = !source.health.has_succeeded || source.reading.is_archive_unread;
    let window = Window { start: window_start(context, source), is_archive };
    source.reading.is_archive_unread = is_archive && !listing.is_whole;
    take_in_children(state, context, source, Index { listing, children, depth: 0 }, window)?;
    queue_children(state, context, source, context.now)?;
    take_in_urls(state, context, source, listing, window)
}

fn take_in_urls(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    listing: Listing,
    window: Window,
) -> Loaded<Taken> {
    let undated = listing.items.iter().filter(|item| item.date().is_none()).map(|item| item.keys.link);
    let appeared = unremembered(state, source.id, undated.collect())?;
    // Later URLs are known by their entries, and one that this poll has no room for must stay new.
    if window.is_archive {
        remember(state, source.id, &appeared)?;
    }
    let admits = |item: &ParsedItem| {
        sitemap::admits(item.date(), window.start, !window.is_archive && appeared.contains(&item.keys.link))
    };
    intake::take_in(state, context, source, listing, admits)
}

/// Returns those digests of URLs that are new. A full bucket reports none as new.
fn unremembered(state: &Tables, source: SourceId, mut digests: HashSet<u64>) -> Loaded<HashSet<u64>> {
    if digests.is_empty() {
        return Ok(digests);
    }
    let buckets = all((0..BUCKETS).map(|number| state.remembered.get(&(source, number))))?;
    digests.retain(|digest| {
        let Some(bucket) = buckets[(digest % BUCKETS) as usize] else { return true };
        bucket.len() < REMEMBERED_URLS / BUCKETS as usize && bucket.binary_search(digest).is_err()
    });
    Ok(digests)
}

fn remember(state: &mut impl WritesSitemaps, source: SourceId, digests: &HashSet<u64>) -> Loaded<()> {
    let mut buckets = BTreeMap::<u64, Vec<u64>>::new();
    for &digest in digests {
        buckets.entry(digest % BUCKETS).or_default().push(digest);
    }
    for (number, mut bucket) in buckets {
        bucket.extend(state.remembered.get(&(source, number))?.into_iter().flatten());
        bucket.sort_unstable();
        state.remembered_mut().put((source, number), bucket);
    }
    Ok(())
}

/// Returns an index's stored children by their keys.
fn stored_children(state: &Tables, index: SourceId) -> Loaded<BTreeMap<u64, &Child>> {
    state.select(Selection::Children(index))?;
    let children = state.children.in_memory((index, 0)..=(index, u64::MAX));
    Ok(children.into_iter().map(|((_, key), child)| (*key, child)).collect())
}

/// Keeps a record of each listed child that is recent, and drops those that the index no longer lists.
fn take_in_children(
    state: &mut (impl WritesSitemaps + WritesEntries),
    context: &Context,
    source: &Source,
    index: Index,
    window: Window,
) -> Loaded<()> {
    let parent = index.listing.document;
    let listed: HashSet<u64> = index.children.iter().map(|(url, _)| digest(url.as_str())).collect();
    let appeared = unremembered(state, source.id, listed.clone())?;
    remember(state, source.id, &appeared)?;
    let stored = stored_children(state, source.id)?;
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
        state.children_mut().put((source.id, key), child);
    }
    if !index.listing.is_whole {
        return Ok(());
    }
    let dropped = forget_children(state, source.id, |key, child| child.parent == parent && !listed.contains(&key))?;
    entries::unlist_documents(state, context, source.id, &dropped)
}

/// Drops some children, with all that they list in turn. Returns their keys.
pub(super) fn forget_children(
    state: &mut impl WritesSitemaps,
    index: SourceId,
    is_dropped: impl Fn(u64, &Child) -> bool,
) -> Loaded<BTreeSet<u64>> {
    let mut children = Vec::from_iter(stored_children(state, index)?);
    children.sort_by_key(|(_, child)| child.depth);
    let mut dropped = BTreeSet::new();
    for (key, child) in children {
        if is_dropped(key, child) || dropped.contains(&child.parent) {
            dropped.insert(key);
        }
    }
    for &key in &dropped {
        state.children_mut().delete((index, key));
    }
    Ok(dropped)
}

/// Drops a source's children, and the URLs that it remembers.
pub(super) fn forget_everything(state: &mut impl WritesSitemaps, source: SourceId) -> Loaded<()> {
    for number in 0..BUCKETS {
        state.remembered_mut().delete((source, number));
    }
    forget_children(state, source, |_, _| true).map(drop)
}

/// Has each child of an index read whole at its next turn.
pub(super) fn clear_validators(state: &mut impl WritesSitemaps, index: SourceId) -> Loaded<()> {
    for (key, mut child) in
        Vec::from_iter(stored_children(state, index)?.into_iter().map(|(key, child)| (key, child.clone())))
    {
        child.validators.clear();
        state.children_mut().put((index, key), child);
    }
    Ok(())
}

/// Queues the children that the poll at `polled_at` has yet to read. An index that is itself unchanged still has them read.
pub(super) fn queue_children(
    state: &mut impl WritesSitemaps,
    context: &Context,
    source: &mut Source,
    polled_at: Time,
) -> Loaded<()> {
    if source.about.kind != Some(SourceKind::Sitemap) {
        return Ok(());
    }
    let start = window_start(context, source);
    let recent = stored_children(state, source.id)?.into_values().filter(|child| child.is_recent(start));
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
        state.children_mut().put((source.id, key), Child { is_queued: true, ..child });
    }
    Ok(())
}

pub(super) fn conclude_child(
    state: &mut impl WritesContent,
    context: &Context,
    id: SourceId,
    key: u64,
    result: &JobResult,
) -> Loaded<()> {
    let source = state.sources.cloned(&id);
    let Some((mut child, mut source)) = state.children.cloned(&(id, key))?.zip(source?) else { return Ok(()) };
    child.last_asked = context.now;
    child.is_queued = false;
    match &result.outcome {
        _ if source.stopped().is_some() => {}
        Outcome::Denied(denial) => {
            child.not_before = denial.until.unwrap_or_default();
            let error = Some(denial.reason.clone());
            if child.error != error {
                let line = result.log_line("child sitemap blocked", denial.rule);
                state.effects().log.push(LogLine {
                    source: Some(id),
                    until: denial.until,
                    error: error.clone(),
                    ..line
                });
            }
            child.error = error;
        }
        Outcome::Answered(response) if result.is_good_for_a_source() => {
            read_child(state, context, &mut source, &mut child, &response.head, &result.parsed)?;
        }
        _ => {
            child.failures += 1;
            child.not_before = retry_at(child.failures, result.retry_after(), context.now, context.jitter);
            child.error = Some(result.cause());
            let line = result.log_line("child sitemap failing", Rule::SourceBackoff);
            state.effects().log.push(LogLine { source: Some(id), until: Some(child.not_before), ..line });
        }
    }
    let has_error = child.error.is_some();
    state.children_mut().put((id, key), child);
    if has_error != source.warnings.has(Warning::Children) {
        let start = window_start(context, &source);
        let any_error =
            stored_children(state, id)?.values().any(|child| child.error.is_some() && child.is_recent(start));
        source.warnings.set(Warning::Children, any_error);
    }
    let is_index = result.parsed.document().is_some_and(|document| !document.children.is_empty());
    if is_index && source.stopped().is_none() {
        let polled_at = source.schedule.last_poll.unwrap_or_default();
        queue_children(state, context, &mut source, polled_at)?;
    }
    sources::save(state, source)
}

fn read_child(
    state: &mut impl WritesContent,
    context: &Context,
    source: &mut Source,
    child: &mut Child,
    head: &Head,
    parsed: &Parsed,
) -> Loaded<()> {
    let window = Window { start: window_start(context, source).min(child.covered_until), is_archive: child.is_archive };
    // What was wrong with its document is still so while that has not changed.
    child.error.clone_from(&child.fault);
    child.failures = 0;
    child.covered_until = context.wall;
    let Parsed::Document(document, body_digest) = parsed else {
        if matches!(parsed, Parsed::Unchanged) {
            child.is_archive = false;
            child.validators.after_same_body(head);
        } else {
            child.validators.after_not_modified(head);
        }
        return Ok(());
    };
    if source.about.title.is_none() {
        source.about.title.clone_from(&document.title);
    }
    let listing = Listing::of(digest(child.url.as_str()), document);
    let url = urls::shown(&child.url, source.is_private());
    let depth = child.depth + 1;
    let fault = [Repair::BrokenTail, Repair::NoLocation].into_iter().find(|fault| document.repairs.contains(fault));
    child.fault = fault.map(|fault| format!("it has {fault}"));
    if depth < INDEX_DEPTH {
        take_in_children(state, context, source, Index { listing, children: &document.children, depth }, window)?;
    } else if !document.children.is_empty() {
        child.fault = Some(format!("it is an index below {INDEX_DEPTH} others, so its children are not read"));
        let line = LogLine::info("child sitemap not read", context.config.owner_of(&child.url), Rule::Sitemaps);
        let error = child.fault.clone();
        state.effects().log.push(LogLine { source: Some(source.id), url: Some(url.clone()), error, ..line });
    }
    child.error.clone_from(&child.fault);
    let taken = take_in_urls(state, context, source, listing, window)?;
    intake::log_if_incomplete(state, context, source, url, taken);
    child.validators.after_document(head, *body_digest, taken);
    child.is_archive &= !listing.is_whole;
    // What this reading had no room for must still count as recent at the next.
    if taken == Taken::Partly {
        child.covered_until = window.start;
    }
    Ok(())
}
