//! Changes to a stored source that several outcomes share.

use crate::model::ids::SourceId;
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::Followup;

/// Changes a source outside its poll, and tells the scheduler. Returns `None` if there is no such source.
pub(super) fn update(state: &mut State, id: SourceId, change: impl FnOnce(&mut State, &mut Source)) -> Option<Source> {
    let publishers = state.publishers();
    let mut source = state.sources.get(&id)?.clone();
    let due_before = source.due(&publishers);
    change(state, &mut source);
    if let Some(due) = source.due(&publishers).filter(|due| Some(*due) != due_before) {
        state.effects.followups.push(Followup::SourceDue(id, due.until));
    }
    save(state, source.clone());
    Some(source)
}

/// Writes the source if it differs from the stored one.
pub(super) fn save(state: &mut State, source: Source) {
    if state.sources.get(&source.id) != Some(&source) {
        state.sources.put(source.id, source);
    }
}

/// Has none of its present and former URLs find the source any more.
pub(super) fn free_addresses(state: &mut State, source: &mut Source) {
    for url in std::mem::take(&mut source.former_urls).iter().chain([&source.url]) {
        state.addresses.delete(source.address_at(url));
    }
}
