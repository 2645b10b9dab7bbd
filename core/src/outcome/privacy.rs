//! The **private** rule, for a source that has been public: nothing that it leaves behind may show its URL or share
//! its entries.

use super::context::Context;
use super::queue::set_continuation;
use super::{history, stories, websub};
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;
use crate::model::records::DeleteReason;
use crate::sources::source::Source;
use crate::state::State;
use crate::state::rows::Timer;

/// More entries than this are changed over several commits.
const HIDDEN_PER_COMMIT: usize = 1000;

/// Call this while the source still has its public URLs.
pub(super) fn hide_source(state: &mut State, context: &Context, source: &mut Source) {
    for url in source.former_urls.iter().chain([&source.url]) {
        state.history.hidden_urls.push((context.config.owner_of(url), url.clone()));
    }
    websub::leave_hub(state, context, source);
    history::drop_icon(state, context, source);
    // These, and its entries' links, may hold the secret. The next poll reads them as a private source's.
    source.site = None;
    source.image = None;
    source.validators.clear();
    source.is_read_anew = true;
    hide_entries(state, context, source.id.entry(source.last_entry_number));
}

/// Takes entries out of their stories and articles, from `last` back. A sweep goes on with those that are left.
pub(super) fn hide_entries(state: &mut State, context: &Context, last: EntryId) {
    let Some(known) = state.entries_up_to(last, HIDDEN_PER_COMMIT + 1) else { return };
    let mut ids: Vec<EntryId> = known.into_iter().map(|(id, _)| id).collect();
    if let Some(&next) = ids.get(HIDDEN_PER_COMMIT) {
        set_continuation(state, Timer::ContinueHiding(next), false);
        ids.pop();
    }
    for id in &ids {
        if let Some(entry) = state.entries.get(id)
            && entry.article != Article::Private
        {
            state.entries.put(*id, StoredEntry { article: Article::Private, ..entry.clone() });
        }
    }
    stories::follow_deletions(state, context, &ids, DeleteReason::Removed);
}
