//! What is remembered of a sitemap: its undated URLs, and the children of an index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use url::Url;

use super::context::Context;
use super::intake::{self, Listing};
use super::queue::enqueue;
use super::result::{JobResult, Parsed};
use super::{entries, sources};
use crate::http::{Head, Validators};
use crate::limits::REMEMBERED_URLS;
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Outcome, Task};
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::parse::ParsedItem;
use crate::politeness::host::backoff::LONGEST_RETRY_AFTER;
use crate::sources::sitemap::{self, Child};
use crate::sources::source::{SOURCE_BACKOFF, Source};
use crate::state::effects::LogLine;
use crate::state::{Selection, State};
use crate::text::digest;
use crate::time::Time;

/// The remembered digests are spread over this many rows, so that a new URL rewrites few of them.
const BUCKETS: u64 = 16;

/// Which of a sitemap's URLs count as recent.
#[derive(Clone, Copy)]
struct Window {
    start: Time,
    /// Whether this is the first reading, whose undated URLs were there before we came.
    is_archive: bool,
}

fn window_start(context: &Context, source: &Source) -> Time {
    sitemap::window_start(source.last_good_poll, &context.config.policy, context.wall)
}

/// Takes in the document at a sitemap source's own URL.
pub(super) fn take_in_root(
    state: &mut State,
    context: &Context,
    source: &mut Source,
    listing: Listing,
    children: &[(Url, Option<Time>)],
) {
    if !state.select(Selection::Children(source.id)) {
        return;
    }
    let window = Window { start: window_start(context, source), is_archive: source.last_good_poll.is_none() };
    let listed = list_children(state, source, children, window);
    if listing.is_whole {
        let dropped = forget_children(state, source.id, |key| !listed.contains(&key));
        entries::unlist_documents(state, context, source.id, &dropped);
    }
    queue_children(state, context, source);
    take_in_urls(state, context, source, listing, window);
}

fn take_in_urls(state: &mut State, context: &Context, source: &mut Source, listing: Listing, window: Window) {
    let undated = listing.items.iter().filter(|item| item.date().is_none()).map(|item| item.keys.link);
    let appeared = unremembered(state, source.id, undated);
    // Later URLs are known by their entries, and one that this poll has no room for must stay new.
    if window.is_archive {
        remember(state, source.id, &appeared);
    }
    let admits = |item: &ParsedItem| {
        sitemap::admits(item.date(), window.start, !window.is_archive && appeared.contains(&item.keys.link))
    };
    intake::take_in(state, context, source, listing, admits);
}

/// Returns the digests that are new. To a full memory none is new.
fn unremembered(state: &State, source: SourceId, digests: impl Iterator<Item = u64>) -> HashSet<u64> {
    let is_new = |digest: &u64| {
        let bucket = state.remembered.get(&(source, digest % BUCKETS)).map_or(&[][..], Vec::as_slice);
        bucket.len() < REMEMBERED_URLS / BUCKETS as usize && bucket.binary_search(digest).is_err()
    };
    digests.filter(is_new).collect()
}

fn remember(state: &mut State, source: SourceId, digests: &HashSet<u64>) {
    let mut buckets = BTreeMap::<u64, Vec<u64>>::new();
    for &digest in digests {
        buckets.entry(digest % BUCKETS).or_default().push(digest);
    }
    for (number, mut bucket) in buckets {
        bucket.extend(state.remembered.get(&(source, number)).into_iter().flatten());
        bucket.sort_unstable();
        state.remembered.put((source, number), bucket);
    }
}

pub(super) fn forget_remembered(state: &mut State, source: SourceId) {
    for number in 0..BUCKETS {
        state.remembered.delete((source, number));
    }
}

/// Returns an index's stored children by their keys.
fn stored_children(state: &mut State, index: SourceId) -> BTreeMap<u64, &Child> {
    state.select(Selection::Children(index));
    let children = state.children.in_memory((index, 0)..=(index, u64::MAX));
    children.into_iter().map(|((_, key), child)| (*key, child)).collect()
}

/// Keeps a record of each listed child that is recent, and returns the keys of all.
fn list_children(state: &mut State, source: &Source, children: &[(Url, Option<Time>)], window: Window) -> HashSet<u64> {
    let listed: HashSet<u64> = children.iter().map(|(url, _)| digest(url.as_str())).collect();
    let appeared = unremembered(state, source.id, listed.iter().copied());
    remember(state, source.id, &appeared);

    let stored = stored_children(state, source.id);
    let mut changed = Vec::new();
    for (url, modified) in children.iter().filter(|(url, _)| *url != source.url) {
        let key = digest(url.as_str());
        match stored.get(&key) {
            Some(child) if child.modified == *modified => {}
            Some(&child) => changed.push((key, Child { modified: *modified, ..child.clone() })),
            None => {
                let is_archive = window.is_archive || !appeared.contains(&key);
                let child = Child::new(url.clone(), *modified, is_archive, window.start);
                if child.is_recent(window.start) {
                    changed.push((key, child));
                }
            }
        }
    }
    for (key, child) in changed {
        state.children.put((source.id, key), child);
    }
    listed
}

/// Returns the keys of those that were dropped.
pub(super) fn forget_children(state: &mut State, index: SourceId, is_dropped: impl Fn(u64) -> bool) -> BTreeSet<u64> {
    let dropped: BTreeSet<u64> = stored_children(state, index).into_keys().filter(|key| is_dropped(*key)).collect();
    for &key in &dropped {
        state.children.delete((index, key));
    }
    dropped
}

/// Queues the children that this poll reads. An index that is itself unchanged still has them read.
pub(super) fn queue_children(state: &mut State, context: &Context, source: &Source) {
    if source.kind != Some(SourceKind::Sitemap) {
        return;
    }
    let start = window_start(context, source);
    let recent = stored_children(state, source.id).into_values().filter(|child| child.is_recent(start));
    let mut children: Vec<Child> = recent.cloned().collect();
    sitemap::children_to_read(&mut children, context.now);
    for (place, child) in (0..).zip(children) {
        let key = digest(child.url.as_str());
        let due = Wait::new(context.now, Rule::Sitemaps);
        let mut job = Job::new(Task::Child(source.id, key), Kind::Sitemap, child.url.clone(), due);
        job.hop.at_home = child.url.origin() == source.url.origin();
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
            sources::save(state, source);
        }
        _ => {
            child.failures += 1;
            let asked = result.retry_after().unwrap_or_default().min(LONGEST_RETRY_AFTER);
            child.not_before = context.now + context.jitter.stretch(SOURCE_BACKOFF.step(child.failures).max(asked));
            child.error = Some(result.cause());
            let line = log_line("child sitemap failing", Rule::SourceBackoff, Some(child.not_before), result.cause());
            state.effects.log.push(line);
        }
    }
    state.children.put((id, key), child);
}

/// An index within an index is against the protocol, and its children are left alone.
fn read_child(
    state: &mut State,
    context: &Context,
    source: &mut Source,
    child: &mut Child,
    head: &Head,
    parsed: &Parsed,
) {
    let window = Window { start: window_start(context, source).min(child.covered_until), is_archive: child.is_archive };
    child.failures = 0;
    child.error = None;
    child.covered_until = context.wall;
    let Parsed::Document(document, body_digest) = parsed else {
        return child.validators.refresh(head);
    };
    child.validators = Validators::of(head, *body_digest);
    child.is_archive = false;
    if source.title.is_none() {
        source.title.clone_from(&document.title);
    }
    take_in_urls(state, context, source, Listing::of(digest(child.url.as_str()), document), window);
}
