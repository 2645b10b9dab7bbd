//! What a change of settings does to the data of a running node.

use super::context::Context;
use super::{run, sources};
use crate::model::ids::SourceId;
use crate::politeness::host::FormerOwners;
use crate::state::State;
use crate::state::effects::Followup;

/// Has the running hosts, and expiry, look at the new settings.
pub fn announce(state: &mut State, context: &Context) {
    run::note_text_policy(state, context);
    state.effects.followups.extend([Followup::ReconsiderAll, Followup::SweepAt(context.now)]);
}

pub fn reschedule(state: &mut State, context: &Context, former_owners: &FormerOwners, ids: &[SourceId]) {
    for &id in ids {
        sources::update(state, id, |state, source| {
            let name = context.config.owner_of(&source.url);
            let mut host = state.hosts.get(&name).cloned().unwrap_or_default();
            former_owners.pass_on(context.config, &name, &mut host);
            source.follow_policy(&context.config.policy_for(&source.url), &host.backoff.host, context.now);
        });
    }
}
