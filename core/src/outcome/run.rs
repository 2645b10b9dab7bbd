//! What the start and the stop of a node write, so that the next start can tell how this run ended.

use super::context::Context;
use crate::state::State;
use crate::state::rows::RunState;

/// Returns the state that the last run left, with `recovered_at` brought up to date.
pub fn start(state: &mut State, context: &Context) -> RunState {
    let stored = run_state(state);
    let recovered_at = if stored.is_open { context.now } else { stored.recovered_at.min(context.now) };
    if stored.is_open {
        skip_lost_numbers(state, context);
    }
    let run = RunState { recovered_at, ..stored };
    if run != stored {
        state.run.put((), run);
    }
    run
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

fn run_state(state: &State) -> RunState {
    state.run.get(&()).copied().unwrap_or_default()
}
