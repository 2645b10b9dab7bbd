//! The **private** rule, for a source that has been public: nothing that it leaves behind may show its URL or share
//! its entries.

use super::context::Context;
use super::queue::set_continuation;
use super::{icons, stories, websub};
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;
use crate::model::job::{Job, Task};
use crate::model::records::DeleteReason;
use crate::sources::source::Source;
use crate::state::rows::Timer;
use crate::state::{Loaded, WritesContent, WritesEntries, all};

/// More entries than this are changed over several commits.
const HIDDEN_PER_COMMIT: usize = 1000;

/// Call this while the source still has its public URLs.
pub(super) fn hide_source(state: &mut impl WritesContent, context: &Context, source: &mut Source) -> Loaded<()> {
    for url in source.moves.former_urls.iter().chain([&source.url]) {
        state.effects().history.hidden_urls.push((context.config.owner_of(url), url.clone()));
    }
    websub::leave_hub(state, context, source)?;
    icons::drop_icon(state, context, source)?;
    // These, and its entries' links, may hold the secret. The next poll reads them as a private source's.
    source.about.site = None;
    source.about.image = None;
    source.reading.validators.clear();
    source.reading.is_read_anew = true;
    hide_entries(state, context, source.id.entry(source.reading.last_entry_number))
}

/// A poll that was under way when its source became private is journalled with its URL, after that has been hidden.
pub(super) fn hide_late_poll(state: &mut impl WritesContent, context: &Context, job: &Job) -> Loaded<()> {
    let Task::Poll(id) = job.task else { return Ok(()) };
    if job.credentials.is_none() && state.sources.get(&id)?.is_some_and(Source::is_private) {
        state.effects().history.hidden_urls.push((context.config.owner_of(&job.hop.url), job.hop.url.clone()));
    }
    Ok(())
}

/// Takes entries out of their stories and articles, from `last` back. A sweep goes on with those that are left.
pub(super) fn hide_entries(state: &mut impl WritesEntries, context: &Context, last: EntryId) -> Loaded<()> {
    let mut ids = Vec::from_iter(state.entries_up_to(last, HIDDEN_PER_COMMIT + 1)?.into_iter().map(|(id, _)| id));
    if let Some(&next) = ids.get(HIDDEN_PER_COMMIT) {
        set_continuation(state, Timer::ContinueHiding(next), false);
        ids.pop();
    }
    for entry in all(ids.iter().map(|id| state.entries.cloned(id)))?.into_iter().flatten() {
        if entry.article != Article::Private {
            state.entries_mut().put(entry.id, StoredEntry { article: Article::Private, ..entry });
        }
    }
    stories::follow_deletions(state, context, &ids, DeleteReason::Removed)
}
