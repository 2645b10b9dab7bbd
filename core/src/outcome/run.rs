//! What the start, the reload and the stop of a node write. The next start can then tell how this run ended.

use super::context::Context;
use super::{hosts, sources};
use crate::model::ids::SourceId;
use crate::model::mode::Mode;
use crate::politeness::host::FormerOwners;
use crate::state::effects::Followup;
use crate::state::rows::RunState;
use crate::state::{Loaded, WritesNode, WritesNumbering, WritesSources};

/// Returns whether the last run stopped uncleanly, as `is_open`, and when the node last came back from such a stop.
pub fn start(state: &mut impl WritesNode, context: &Context) -> Loaded<RunState> {
    note_text_policy(state, context)?;
    // In a cluster the leases show how a node stopped, and no commit is ever undone. The store stays open for good,
    // since a backup may be made while any node sends.
    if context.config.is_clustered() {
        set_open(state, true)?;
        return Ok(RunState::default());
    }
    let stored = state.run.value()?;
    let recovered_at = if stored.is_open { context.now } else { stored.recovered_at.min(context.now) };
    let last_run = RunState { recovered_at, ..stored };
    if last_run != stored {
        state.run_mut().put((), last_run);
    }
    if stored.is_open {
        skip_lost_numbers(state, context)?;
    }
    // A node shows ids through its API before they are on the disk. A command is open only once it sends.
    if context.mode != Mode::Command {
        set_open(state, true)?;
    }
    Ok(last_run)
}

/// Notes that this node has stopped, and whether all that it sent has been stored.
pub fn stop(state: &mut impl WritesNode, context: &Context, is_drained: bool) -> Loaded<()> {
    // A request that was cut off left no trace, so the next start must be as careful as after a kill.
    set_open(state, !is_drained || context.config.is_clustered())
}

/// An unclean stop may have undone records whose ids a person has already seen.
fn skip_lost_numbers(state: &mut impl WritesNumbering, context: &Context) -> Loaded<()> {
    let [a, b, c, d, ..] = context.entropy;
    let mut numbering = state.numbering.value()?;
    numbering.skip_ahead(context.wall, u32::from_le_bytes([a, b, c, d]));
    state.numbering_mut().put((), numbering);
    state.effects().must_sync = true;
    Ok(())
}

/// Notes whether a stop at this point would be an unclean one.
pub fn set_open(state: &mut impl WritesNode, is_open: bool) -> Loaded<()> {
    let stored = state.run.value()?;
    if stored.is_open != is_open {
        state.run_mut().put((), RunState { is_open, ..stored });
        state.effects().must_sync = true;
    }
    Ok(())
}

/// With `store_content`, it is no longer certain that the store holds no article's text.
fn note_text_policy(state: &mut impl WritesNode, context: &Context) -> Loaded<()> {
    let stored = state.run.value()?;
    if stored.is_free_of_text && context.config.policy.store_content {
        state.run_mut().put((), RunState { is_free_of_text: false, ..stored });
    }
    Ok(())
}

/// Notes that all entries have been looked at, and none holds an article's text.
pub fn note_free_of_text(state: &mut impl WritesNode, context: &Context) -> Loaded<()> {
    let run = RunState { is_free_of_text: !context.config.policy.store_content, ..state.run.value()? };
    state.run_mut().put((), run);
    Ok(())
}

/// Has the running hosts, and expiry, look at new settings.
pub fn announce_reload(state: &mut impl WritesNode, context: &Context) -> Loaded<()> {
    state.effects().followups.extend([Followup::ReconsiderAll, Followup::SweepAt(context.now)]);
    note_text_policy(state, context)
}

/// Brings a source's next poll within the intervals of new settings.
pub fn reschedule(
    state: &mut impl WritesSources,
    context: &Context,
    former_owners: &FormerOwners,
    id: SourceId,
) -> Loaded<()> {
    sources::update(state, id, |state, source| {
        let host = hosts::recall_state(state, context.config, former_owners, &context.config.owner_of(&source.url))?;
        source.follow_policy(&context.config.policy_for(&source.url), &host.backoff.host, context.now);
        Ok(())
    })
    .map(drop)
}
