//! Telling the readers of exports that a record is gone.

use std::time::Duration;

use super::context::Context;
use crate::model::records::{DeleteReason, RecordType};
use crate::state::State;
use crate::state::effects::Followup;
use crate::state::rows::StoredDeletion;
use crate::time::days;

/// A cursor that is older than this may have missed a deletion, and is refused.
pub(super) const DELETIONS_KEPT: Duration = days(30);

pub(super) fn record_deletion(
    state: &mut State,
    context: &Context,
    id: impl ToString,
    of: RecordType,
    reason: DeleteReason,
) {
    keep_deletion(state, context, StoredDeletion::new(id, of, reason));
}

pub(super) fn keep_deletion(state: &mut State, context: &Context, deletion: StoredDeletion) {
    if state.history.deletions.is_empty() {
        state.effects.followups.push(Followup::SweepAt(context.now + DELETIONS_KEPT));
    }
    state.history.deletions.push((deletion, context.now));
}
