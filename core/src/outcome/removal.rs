//! Removing a source. It stops at once, and a large one takes several commits to go.

use super::context::Context;
use super::deletion::record_deletion;
use super::queue::set_continuation;
use super::{entries, icons, lookup, remembered, sitemaps, sources, subscriptions, websub};
use crate::model::ids::SourceId;
use crate::model::records::{DeleteReason, RecordType};
use crate::sources::source::Source;
use crate::state::rows::Timer;
use crate::state::{Selection, State};

/// Whether a source stays for the sake of others, whatever becomes of its own subscribers.
pub(super) fn is_needed_by_others(state: &mut State, source: &Source) -> bool {
    !lookup::duplicates_of(state, source.id).is_empty() || source.preferred_by.is_some()
}

/// Removes a source that has no subscriber and that nothing else needs.
pub fn remove_if_unwanted(state: &mut State, context: &Context, id: SourceId) {
    let unsubscribed = state.sources.get(&id).filter(|source| source.subscribers.count() == 0 && !source.is_removed);
    if let Some(source) = unsubscribed.cloned()
        && !is_needed_by_others(state, &source)
    {
        begin_removal(state, context, source);
    }
}

/// Frees the source's URL and deletes its first entries. Returns whether it is wholly gone.
pub(super) fn begin_removal(state: &mut State, context: &Context, mut source: Source) -> bool {
    // Until its duplicates are loaded, it is not known that it may go.
    if !state.select(Selection::Duplicates(source.id)) {
        return false;
    }
    let id = source.id;
    let original = source.same_as();
    sources::free_addresses(state, &mut source);
    websub::leave_hub(state, context, &mut source);
    subscriptions::end_operators(state, &mut source);
    source.is_removed = true;
    state.sources.put(id, source);
    if let Some(original) = original {
        remove_if_unwanted(state, context, original);
    }
    continue_removal(state, context, id)
}

/// Deletes more of a removed source. Returns whether it is wholly gone.
pub fn continue_removal(state: &mut State, context: &Context, id: SourceId) -> bool {
    let Some(mut source) = state.sources.get(&id).cloned() else { return true };
    subscriptions::end_some(state, context, &mut source);
    let is_empty = entries::delete_some(state, context, id, DeleteReason::Removed) && source.subscribers.count() == 0;
    set_continuation(state, Timer::ContinueRemoval(id), is_empty);
    if !is_empty {
        sources::save(state, source);
        return false;
    }
    sitemaps::forget_children(state, id, |_, _| true);
    remembered::forget_remembered(state, id);
    state.sources.delete(id);
    record_deletion(state, context, id, RecordType::Source, DeleteReason::Removed);
    if let Some(icon) = source.icon {
        icons::release_icon(state, context, icon, DeleteReason::Removed);
    }
    true
}
