//! Telling the readers of exports that a record is gone.

use std::time::Duration;

use super::context::Context;
use crate::model::records::{Delete, DeleteReason, RecordType};
use crate::state::State;
use crate::state::effects::Followup;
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
    if state.history.deletions.is_empty() {
        state.effects.followups.push(Followup::SweepAt(context.now + DELETIONS_KEPT));
    }
    state.history.deletions.push((Delete { id: id.to_string(), of, reason }, context.now));
}
