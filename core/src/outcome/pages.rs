//! Article pages: the queue of waiting ones, and the memory of those that were read or failed.

use std::collections::BTreeSet;

use url::Url;

use super::context::Context;
use super::queue::{enqueue, set_timer};
use super::result::{JobResult, Parsed};
use super::stories::Changed;
use super::{sources, takedowns};
use crate::config::Config;
use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;
use crate::model::job::{Job, Kind, Outcome, Task};
use crate::model::page::PageFacts;
use crate::model::records::SourceKind;
use crate::model::rule::{Denial, Rule, Wait};
use crate::sources::edit;
use crate::sources::fingerprint::Fingerprint;
use crate::sources::page::{self, Attempts, FAILURE_REMEMBERED, Wanted};
use crate::sources::source::Source;
use crate::state::effects::{Importance, LogLine};
use crate::state::rows::{ArticlePage, QueuePlace, Timer};
use crate::state::{Loaded, WritesEntries, WritesPages, WritesPublishers, WritesSources, all};
use crate::urls;

/// More entries than this behind one page are all the same front page, and those past it go without.
const ENTRIES_PER_PAGE: usize = 1000;
/// Each gets its own copy of the article, all in one commit.
const ENTRIES_PER_ARTICLE: usize = 16;

/// The **page-once** rule, for a new entry. Returns whether a page that was read before has filled it.
pub(super) fn want_page(
    state: &mut impl WritesPages,
    context: &Context,
    source: &Source,
    entry: &mut StoredEntry,
) -> Loaded<bool> {
    let Some((url, wanted)) = wanted_page(context.config, source, entry) else { return Ok(false) };
    let key = urls::page_key(&url);
    match state.pages.get(&key)? {
        Some(ArticlePage::Read(facts)) => return Ok(facts.fill(entry, wanted, context.wall)),
        Some(ArticlePage::Failed { until }) if *until > context.now => {}
        Some(ArticlePage::Waiting { entries, .. }) if entries.len() >= ENTRIES_PER_PAGE => {}
        Some(waiting @ ArticlePage::Waiting { .. }) => {
            let mut waiting = waiting.clone();
            if let ArticlePage::Waiting { entries, .. } = &mut waiting {
                entries.push((entry.id, wanted));
            }
            state.pages_mut().put(key, waiting);
        }
        _ => {
            enqueue(state, context, page_job(context, source, entry, url));
            state.pages_mut().put(key, ArticlePage::waiting(vec![(entry.id, wanted)], Vec::new()));
        }
    }
    Ok(false)
}

/// The **full-text** rule, for a new entry of a source that is marked so. It shares the request of [`want_page`].
pub(super) fn want_article(
    state: &mut impl WritesPages,
    context: &Context,
    source: &Source,
    entry: &StoredEntry,
) -> Loaded<()> {
    if !takes_articles(context.config, source) {
        return Ok(());
    }
    let Some(url) = entry.link() else { return Ok(()) };
    let key = urls::page_key(&url);
    let mut waiting = match state.pages.cloned(&key)? {
        Some(ArticlePage::Failed { until }) if until > context.now => return Ok(()),
        Some(waiting @ ArticlePage::Waiting { .. }) => waiting,
        _ => {
            enqueue(state, context, page_job(context, source, entry, url));
            ArticlePage::waiting(Vec::new(), Vec::new())
        }
    };
    if let ArticlePage::Waiting { article_for, .. } = &mut waiting
        && article_for.len() < ENTRIES_PER_ARTICLE
    {
        article_for.push(entry.id);
    }
    state.pages_mut().put(key, waiting);
    Ok(())
}

fn takes_articles(config: &Config, source: &Source) -> bool {
    config.policy.full_text && source.choices.wants_full_text
}

pub(super) fn page_job(context: &Context, source: &Source, entry: &StoredEntry, url: Url) -> Job {
    let task = Task::Page(urls::page_key(&url));
    Job {
        dated: entry.date(),
        // A private source's pages are kept out of the journal too, and get none of its credentials.
        credentials: source.is_private().then(Default::default),
        wants_article: takes_articles(context.config, source),
        ..Job::new(task, Kind::Page, url, Wait::new(context.now, Rule::Order))
    }
}

/// Gives an entry the article from its page. That counts towards its source's growth.
pub fn store_article(
    state: &mut (impl WritesEntries + WritesSources),
    context: &Context,
    id: EntryId,
    article: &str,
) -> Loaded<()> {
    if !context.config.policy.full_text {
        return Ok(());
    }
    let Some(entry) = state.entries.cloned(&id)? else { return Ok(()) };
    state.entries_mut().put(id, StoredEntry { full_content: Some(article.into()), ..entry });
    let grow = |source: &mut Source| source.note_growth(article.len(), context.config.storage.max_growth, context.now);
    sources::change(state, id.source_id(), grow).map(drop)
}

fn wanted_page(config: &Config, source: &Source, entry: &StoredEntry) -> Option<(Url, Wanted)> {
    let kind = source.about.kind.unwrap_or(SourceKind::Feed);
    // Reading the link is costly, and for most entries no host's policy wants the page.
    if config.page_policies().all(|pages| page::wanted(&entry.fields, kind, pages).is_none()) {
        return None;
    }
    let url = entry.link()?;
    // The table of the page's own host decides, since that is the host that would be asked.
    let wanted = page::wanted(&entry.fields, kind, config.policy_for(&url).pages)?;
    Some((url, wanted))
}

pub(super) fn conclude_page(
    state: &mut (impl WritesEntries + WritesSources + WritesPublishers),
    context: &Context,
    key: u64,
    result: &JobResult,
) -> Loaded<()> {
    let Some(ArticlePage::Waiting { entries, mut attempts, article_for, .. }) = state.pages.cloned(&key)? else {
        return Ok(());
    };
    note_page_for_warnings(state, &entries, attempts, result)?;
    if let Parsed::Page(facts, article) = &result.parsed {
        let filled = all(entries.into_iter().map(|(entry, wanted)| fill_entry(state, context, entry, facts, wanted)))?;
        takedowns::follow_changes(state, context, &Vec::from_iter(filled.into_iter().flatten()))?;
        match article {
            Some(Ok(article)) => _ = all(article_for.iter().map(|id| store_article(state, context, *id, article)))?,
            Some(Err(cause)) => {
                let line =
                    LogLine { error: Some(cause.to_string()), ..result.log_line("no article taken", Rule::FullText) };
                state.effects().log.push(LogLine { importance: Importance::Detail, ..line });
            }
            // The request was on its way for a source that wants only the head.
            None if !article_for.is_empty() => {
                enqueue(state, context, Job { wants_article: true, ..result.job.clone() });
                state.pages_mut().put(key, ArticlePage::waiting(Vec::new(), article_for));
                return Ok(());
            }
            None => {}
        }
        let remembered = FAILURE_REMEMBERED.max(context.config.storage.keep.0);
        set_timer(state, context.now + remembered, Timer::ForgetPage(key));
        state.pages_mut().put(key, ArticlePage::Read(facts.clone()));
        return Ok(());
    }
    let rest = match &result.outcome {
        Outcome::Denied(Denial { rule: rule @ Rule::RobotsUnreachable, until: Some(until), .. }) => {
            Some(Wait::new(*until, *rule))
        }
        Outcome::Denied(_) => {
            state.pages_mut().delete(key);
            return Ok(());
        }
        outcome if page::may_pass(outcome) => {
            let is_refused = matches!(result.status(), Some(429 | 503));
            attempts.retry(is_refused, result.retry_after(), context.now, context.jitter)
        }
        _ => None,
    };
    let wait = rest.unwrap_or(Wait::new(context.now + FAILURE_REMEMBERED, Rule::PagePermanent));
    let line = result.log_line("page not read", wait.rule);
    state.effects().log.push(LogLine { importance: Importance::Detail, until: Some(wait.until), ..line });
    if rest.is_none() {
        set_timer(state, wait.until, Timer::ForgetPage(key));
        state.pages_mut().put(key, ArticlePage::Failed { until: wait.until });
        return Ok(());
    }
    // A page that has had no attempt yet keeps the age by which it is given up.
    let due = if result.trip.is_some() { wait } else { result.job.due };
    set_timer(state, wait.until, Timer::Retry(Box::new(Job { due, ..result.job.clone() })));
    state.pages_mut().put(key, ArticlePage::Waiting { entries, attempts, rest, article_for });
    Ok(())
}

/// Tells the entries' sources whether the page was of any use. A page that keeps failing counts once.
fn note_page_for_warnings(
    state: &mut impl WritesSources,
    entries: &[(EntryId, Wanted)],
    attempts: Attempts,
    result: &JobResult,
) -> Loaded<()> {
    let is_useful = match (&result.parsed, &result.outcome) {
        (Parsed::Page(facts, _), _) => !facts.is_bare(),
        (_, Outcome::Denied(denial)) if denial.rule != Rule::RobotsPages => return Ok(()),
        _ if attempts != Attempts::default() => return Ok(()),
        _ => false,
    };
    let ids = BTreeSet::from_iter(entries.iter().map(|(entry, _)| entry.source_id()));
    all(ids.into_iter().map(|id| sources::change(state, id, |source| source.warnings.note_page(is_useful)))).map(drop)
}

fn fill_entry(
    state: &mut impl WritesEntries,
    context: &Context,
    id: EntryId,
    facts: &PageFacts,
    wanted: Wanted,
) -> Loaded<Option<Changed>> {
    let known = state.fingerprints.cloned(&id);
    let Some((mut entry, known)) = state.entries.cloned(&id)?.zip(known?) else { return Ok(None) };
    let old = entry.fields.clone();
    if !facts.fill(&mut entry, wanted, context.wall) {
        return Ok(None);
    }
    // At its first reading a page only adds to what the item said.
    let is_corrected =
        wanted == Wanted::Again && (entry.fields.title != old.title || entry.fields.summary != old.summary);
    if is_corrected {
        edit::note_new_wording(&mut entry, &old, context.wall);
    }
    state.fingerprints_mut().put(id, Fingerprint { filled: true, date: entry.date(), ..known });
    state.entries_mut().put(id, entry);
    Ok(Some(Changed { id, is_corrected }))
}

/// For `refresh ENTRY`: gives an entry what its page says now.
pub fn take_page_again(
    state: &mut (impl WritesEntries + WritesPublishers),
    context: &Context,
    id: EntryId,
    facts: &PageFacts,
) -> Loaded<()> {
    let Some(mut entry) = state.entries.cloned(&id)? else { return Ok(()) };
    let Some(key) = entry.link().map(|link| urls::page_key(&link)) else { return Ok(()) };
    if let Some(ArticlePage::Read(earlier)) = state.pages.get(&key)? {
        let origins = entry.origins;
        earlier.claim_fields_of(&mut entry);
        state.pages_mut().put(key, ArticlePage::Read(facts.clone()));
        if entry.origins != origins {
            state.entries_mut().put(id, entry);
        }
    }
    let changed = fill_entry(state, context, id, facts, Wanted::Again)?;
    takedowns::follow_changes(state, context, changed.as_slice())
}

/// Drops a page that has waited too long for its first attempt.
pub(super) fn give_up(state: &mut impl WritesPages, place: QueuePlace) -> Loaded<()> {
    if state.queue.get(&place)?.is_some() {
        state.pages_mut().delete(place.task);
        state.queue_mut().delete(place);
    }
    Ok(())
}

/// Forgets how a page ended, unless it is being asked for anew.
pub(super) fn forget_page(state: &mut impl WritesPages, key: u64) -> Loaded<()> {
    if matches!(state.pages.get(&key)?, Some(ArticlePage::Read(_) | ArticlePage::Failed { .. })) {
        state.pages_mut().delete(key);
    }
    Ok(())
}
