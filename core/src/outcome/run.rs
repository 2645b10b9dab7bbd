//! What the start and the stop of a node write, so that the next start can tell how this run ended.

use super::context::Context;
use crate::model::mode::Mode;
use crate::state::State;
use crate::state::rows::RunState;

/// Returns whether the last run stopped uncleanly, as `is_open`, and when the node last came back from such a stop.
pub fn start(state: &mut State, context: &Context) -> RunState {
    if context.config.is_clustered() {
        return start_in_cluster(state, context);
    }
    let stored = run_state(state);
    let recovered_at = if stored.is_open { context.now } else { stored.recovered_at.min(context.now) };
    let last_run = RunState { recovered_at, ..stored };
    if last_run != stored {
        state.run.put((), last_run);
    }
    if stored.is_open {
        skip_lost_numbers(state, context);
    }
    note_text_policy(state, context);
    // A node shows ids through its API before they are on the disk. A command is open only once it sends.
    if context.mode != Mode::Command {
        set_open(state, true);
    }
    last_run
}

/// In a cluster the leases show how a node stopped, and no commit is ever undone. The store stays open for good, since a
/// backup may be made while any node sends.
fn start_in_cluster(state: &mut State, context: &Context) -> RunState {
    note_text_policy(state, context);
    set_open(state, true);
    RunState::default()
}

/// Notes that this node has stopped, and whether all that it sent has been stored.
pub fn stop(state: &mut State, context: &Context, is_drained: bool) {
    // A request that was cut off left no trace, so the next start must be as careful as after a kill.
    set_open(state, !is_drained || context.config.is_clustered());
}

/// An unclean stop may have undone records whose ids a person has already seen.
fn skip_lost_numbers(state: &mut State, context: &Context) {
    let [a, b, c, d, ..] = context.entropy;
    let mut numbering = state.numbering();
    numbering.skip_ahead(context.wall, u32::from_le_bytes([a, b, c, d]));
    state.numbering.put((), numbering);
    state.effects.must_sync = true;
}

/// Notes whether a stop at this point would be an unclean one.
pub fn set_open(state: &mut State, is_open: bool) {
    let stored = run_state(state);
    if stored.is_open != is_open {
        state.run.put((), RunState { is_open, ..stored });
        state.effects.must_sync = true;
    }
}

/// With `store_content`, it is no longer certain that the store holds no article's text.
pub(super) fn note_text_policy(state: &mut State, context: &Context) {
    let stored = run_state(state);
    if stored.is_free_of_text && context.config.policy.store_content {
        state.run.put((), RunState { is_free_of_text: false, ..stored });
    }
}

/// Notes that all entries have been looked at, and none holds an article's text.
pub fn note_free_of_text(state: &mut State, context: &Context) {
    state.run.put((), RunState { is_free_of_text: !context.config.policy.store_content, ..run_state(state) });
}

fn run_state(state: &State) -> RunState {
    state.run.get(&()).copied().unwrap_or_default()
}
