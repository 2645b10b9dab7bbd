//! Removing a source. It stops at once, and a large one takes several commits to go.

use super::context::Context;
use super::deletion::record_deletion;
use super::queue::keep_going;
use super::{entries, icons, remembered, sitemaps, sources, websub};
use crate::model::ids::SourceId;
use crate::model::records::{DeleteReason, RecordType};
use crate::sources::source::Source;
use crate::state::rows::Timer;
use crate::state::{Selection, State};

/// Frees the source's URL and deletes its first entries. Returns whether it is wholly gone.
pub(super) fn begin_removal(state: &mut State, context: &Context, mut source: Source) -> bool {
    let id = source.id;
    for url in source.former_urls.iter().chain([&source.url]) {
        state.addresses.delete(source.address_at(url));
    }
    websub::leave_hub(state, context, &mut source);
    source.refs.clear();
    source.is_removed = true;
    state.sources.put(id, source);
    release_doubles(state, id);
    continue_removal(state, context, id)
}

/// A source that was held as this one's double is now the only one with that URL.
fn release_doubles(state: &mut State, original: SourceId) {
    state.select(Selection::Doubles(original));
    let doubles = state.sources.in_memory(..).into_iter().filter(|(_, source)| source.same_as == Some(original));
    let ids: Vec<SourceId> = doubles.map(|(id, _)| *id).collect();
    for id in ids {
        sources::update(state, id, |_, double| double.same_as = None);
    }
}

/// Deletes more of a removed source. Returns whether it is wholly gone.
pub fn continue_removal(state: &mut State, context: &Context, id: SourceId) -> bool {
    let Some(source) = state.sources.get(&id) else { return true };
    let icon = source.icon;
    let is_empty = entries::delete_some(state, context, id, DeleteReason::Removed);
    keep_going(state, Timer::ContinueRemoval(id), is_empty);
    if !is_empty {
        return false;
    }
    sitemaps::forget_children(state, id, |_, _| true);
    remembered::forget_remembered(state, id);
    state.sources.delete(id);
    record_deletion(state, context, id, RecordType::Source, DeleteReason::Removed);
    if let Some(icon) = icon {
        icons::release_icon(state, context, icon, DeleteReason::Removed);
    }
    true
}
