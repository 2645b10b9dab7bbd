//! Removing a source. It stops at once, and a large one takes several commits to go.

use super::context::Context;
use super::queue::set_continuation;
use super::{entries, icons, lookup, sitemaps, sources, subscriptions, websub};
use crate::model::ids::SourceId;
use crate::model::records::{DeleteReason, RecordType};
use crate::sources::source::Source;
use crate::state::rows::{StoredDeletion, Timer};
use crate::state::{Loaded, Tables, WritesContent};

/// Whether a source stays for the sake of others, whatever becomes of its own subscribers.
pub(super) fn is_needed_by_others(state: &Tables, source: &Source) -> Loaded<bool> {
    Ok(source.standing.preferred_by.is_some() || !lookup::duplicates_of(state, source.id)?.is_empty())
}

/// Removes a source that has no subscriber and that nothing else needs.
pub fn remove_if_unwanted(state: &mut impl WritesContent, context: &Context, id: SourceId) -> Loaded<()> {
    if let Some(source) = state.sources.cloned(&id)?
        && source.subscribers.count() == 0
        && !source.is_removed
        && !is_needed_by_others(state, &source)?
    {
        begin_removal(state, context, source)?;
    }
    Ok(())
}

/// Frees the source's URL and deletes its first entries. Returns whether it is wholly gone.
pub(super) fn begin_removal(state: &mut impl WritesContent, context: &Context, mut source: Source) -> Loaded<bool> {
    let id = source.id;
    let original = source.same_as();
    sources::free_addresses(state, &mut source);
    websub::leave_hub(state, context, &mut source)?;
    subscriptions::end_operators(state, &mut source)?;
    source.is_removed = true;
    state.sources_mut().put(id, source);
    if let Some(original) = original {
        remove_if_unwanted(state, context, original)?;
    }
    continue_removal(state, context, id)
}

/// Deletes more of a removed source. Returns whether it is wholly gone.
pub fn continue_removal(state: &mut impl WritesContent, context: &Context, id: SourceId) -> Loaded<bool> {
    let Some(mut source) = state.sources.cloned(&id)? else { return Ok(true) };
    subscriptions::end_some(state, context, &mut source)?;
    let is_empty = entries::delete_some(state, context, id, DeleteReason::Removed)? && source.subscribers.count() == 0;
    set_continuation(state, Timer::ContinueRemoval(id), is_empty);
    if !is_empty {
        sources::save(state, source)?;
        return Ok(false);
    }
    sitemaps::forget_everything(state, id)?;
    state.sources_mut().delete(id);
    state.effects().record_deletion(StoredDeletion::new(id, RecordType::Source, DeleteReason::Removed), context.now);
    icons::release_icon(state, context, source.about.icon, DeleteReason::Removed)?;
    Ok(true)
}
