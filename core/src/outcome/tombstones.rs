//! Entries that their own feed says are deleted (RFC 6721).

use super::context::Context;
use super::entries;
use crate::model::ids::EntryId;
use crate::model::records::DeleteReason;
use crate::model::tombstone::Tombstone;
use crate::sources::source::Source;
use crate::state::{Selection, State};

/// Withdraws the entries that the tombstones name, and has the source remember them.
pub(super) fn apply(state: &mut State, context: &Context, source: &mut Source, tombstones: &[Tombstone]) {
    if tombstones.is_empty() {
        return;
    }
    let keys = tombstones.iter().map(|tombstone| tombstone.guid).collect();
    state.select(Selection::EntriesWithKeys { source: source.id, keys });
    let mut deleted: Vec<EntryId> = Vec::new();
    for (id, known) in state.fingerprints_of(source.id) {
        let Some(tombstone) = tombstones.iter().find(|tombstone| tombstone.guid == known.keys.guid) else { continue };
        if state.entries.get(id).is_some_and(|entry| tombstone.covers(entry.fields.last_change())) {
            deleted.push(*id);
        }
    }
    entries::delete(state, context, &deleted, DeleteReason::Withdrawn);
    source.tombstones.remember(tombstones);
}
