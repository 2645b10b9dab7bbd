//! Article pages: the queue of waiting ones, and the memory of those that were read or failed.

use std::collections::BTreeSet;

use super::context::Context;
use super::queue::{enqueue, set_timer};
use super::result::{JobResult, Parsed};
use super::stories::Changed;
use super::{sources, takedowns};
use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;
use crate::model::job::{Job, Kind, Outcome, Task};
use crate::model::page::PageFacts;
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::sources::fingerprint::Fingerprint;
use crate::sources::page::{self, Attempts, FAILURE_REMEMBERED, Wanted};
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::{Importance, LogLine};
use crate::state::rows::{Page, QueuePlace, Timer};
use crate::urls;

/// More entries than this behind one page are all the same front page, and those past it go without.
const ENTRIES_PER_PAGE: usize = 1000;

/// The **page-once** rule, for a new entry. Returns whether a page that was read before has filled it.
pub(super) fn want_page(state: &mut State, context: &Context, source: &Source, entry: &mut StoredEntry) -> bool {
    let kind = source.kind.unwrap_or(SourceKind::Feed);
    // Reading the link is costly, and for most entries no host's policy wants the page.
    if context.config.page_policies().all(|pages| page::wanted(&entry.fields, kind, pages).is_none()) {
        return false;
    }
    let Some(url) = entry.link() else { return false };
    // The table of the page's own host decides, since that is the host that would be asked.
    let Some(wanted) = page::wanted(&entry.fields, kind, context.config.policy_for(&url).pages) else { return false };
    let key = urls::page_key(&url);
    match state.pages.get(&key) {
        Some(Page::Read(facts)) => return facts.fill(entry, wanted, context.wall),
        Some(Page::Failed { until }) if *until > context.now => {}
        Some(Page::Waiting { entries, .. }) if entries.len() >= ENTRIES_PER_PAGE => {}
        Some(Page::Waiting { entries, attempts, rest }) => {
            let entries = [entries.as_slice(), &[(entry.id, wanted)]].concat();
            state.pages.put(key, Page::Waiting { entries, attempts: *attempts, rest: *rest });
        }
        _ => {
            let mut job = Job::new(Task::Page(key), Kind::Page, url, Wait::new(context.now, Rule::Order));
            job.dated = entry.date();
            // A private source's pages are kept out of the journal too, and get none of its credentials.
            job.credentials = source.is_private().then(Default::default);
            enqueue(state, context, job);
            let entries = vec![(entry.id, wanted)];
            state.pages.put(key, Page::Waiting { entries, attempts: Attempts::default(), rest: None });
        }
    }
    false
}

pub(super) fn conclude_page(state: &mut State, context: &Context, key: u64, result: &JobResult) {
    let Some(Page::Waiting { entries, mut attempts, .. }) = state.pages.get(&key).cloned() else { return };
    note_page_for_warnings(state, &entries, attempts, result);
    if let Parsed::Page(facts) = &result.parsed {
        let mut filled = Vec::new();
        for (entry, wanted) in entries {
            filled.extend(fill_entry(state, context, entry, facts, wanted));
        }
        takedowns::follow_changes(state, context, &filled);
        let remembered = FAILURE_REMEMBERED.max(context.config.storage.keep.0);
        set_timer(state, context.now + remembered, Timer::ForgetPage(key));
        return state.pages.put(key, Page::Read(facts.clone()));
    }
    let rest = match &result.outcome {
        Outcome::Denied(denial) => match denial.until.filter(|_| denial.rule == Rule::RobotsUnreachable) {
            Some(until) => Some(Wait::new(until, denial.rule)),
            None => return state.pages.delete(key),
        },
        outcome if page::may_pass(outcome) => {
            let is_refused = matches!(result.status(), Some(429 | 503));
            attempts.retry(is_refused, result.retry_after(), context.now, context.jitter)
        }
        _ => None,
    };
    let wait = rest.unwrap_or(Wait::new(context.now + FAILURE_REMEMBERED, Rule::PagePermanent));
    log_failure(state, result, wait);
    if rest.is_none() {
        set_timer(state, wait.until, Timer::ForgetPage(key));
        return state.pages.put(key, Page::Failed { until: wait.until });
    }
    // A page that has had no attempt yet keeps the age by which it is given up.
    let due = if result.trip.is_some() { wait } else { result.job.due };
    set_timer(state, wait.until, Timer::Retry(Box::new(Job { due, ..result.job.clone() })));
    state.pages.put(key, Page::Waiting { entries, attempts, rest });
}

/// Tells the entries' sources whether the page was of any use. A page that keeps failing counts once.
fn note_page_for_warnings(state: &mut State, entries: &[(EntryId, Wanted)], attempts: Attempts, result: &JobResult) {
    let is_useful = match (&result.parsed, &result.outcome) {
        (Parsed::Page(facts), _) => !facts.is_bare(),
        (_, Outcome::Denied(denial)) if denial.rule != Rule::RobotsPages => return,
        _ if attempts != Attempts::default() => return,
        _ => false,
    };
    for id in BTreeSet::from_iter(entries.iter().map(|(entry, _)| entry.source_id())) {
        sources::update(state, id, |_, source| source.warnings.note_page(is_useful));
    }
}

fn fill_entry(state: &mut State, context: &Context, id: EntryId, facts: &PageFacts, wanted: Wanted) -> Option<Changed> {
    let known = state.fingerprints.get(&id).copied();
    let (known, mut entry) = known.zip(state.entries.get(&id).cloned())?;
    if !facts.fill(&mut entry, wanted, context.wall) {
        return None;
    }
    state.fingerprints.put(id, Fingerprint { filled: true, date: entry.date(), ..known });
    state.entries.put(id, entry);
    // A page only adds to what the item said.
    Some(Changed { id, is_corrected: false })
}

fn log_failure(state: &mut State, result: &JobResult, wait: Wait) {
    state.effects.log.push(LogLine {
        importance: Importance::Detail,
        url: Some(result.job.shown_url()),
        until: Some(wait.until),
        error: Some(result.cause()),
        ..LogLine::info("page not read", result.host.clone().unwrap_or_default(), wait.rule)
    });
}

/// Drops a page that has waited too long for its first attempt.
pub(super) fn give_up(state: &mut State, place: QueuePlace) {
    if state.queue.get(&place).is_some() {
        state.pages.delete(place.task);
        state.queue.delete(place);
    }
}

/// Forgets how a page ended, unless it is being asked for anew.
pub(super) fn forget_page(state: &mut State, key: u64) {
    if matches!(state.pages.get(&key), Some(Page::Read(_) | Page::Failed { .. })) {
        state.pages.delete(key);
    }
}
