//! Sending what follows from a decision to the node that it concerns. It is committed with the decision, so no
//! work is lost between two nodes.

use super::context::Context;
use crate::cluster::lease::Lease;
use crate::cluster::message::{Addressee, NodeMessage};
use crate::model::job::Task;
use crate::politeness::host::message::HostMessage;
use crate::sources::source::Source;
use crate::state::State;
use crate::state::effects::Followup;

/// Turns the followups for leases that this node does not hold into messages.
pub fn route(state: &mut State, context: &Context, holds: impl Fn(Lease) -> bool) {
    let mut followups = std::mem::take(&mut state.effects.followups);
    followups.extend(sources_that_change_nodes(state, &holds));
    for followup in followups {
        match lease_of(state, &followup).filter(|lease| !holds(*lease)) {
            Some(lease) => send_away(state, context, lease, followup),
            None => state.effects.followups.push(followup),
        }
    }
}

/// The lease that a node needs to carry a followup out, if it needs one.
fn lease_of(state: &State, followup: &Followup) -> Option<Lease> {
    match followup {
        Followup::SourceDue(id, _) => state.sources.get(id).map(Source::shard),
        Followup::SweepAt(_) => Some(Lease::EXPIRY),
        // A host that is being handed over must still hear this.
        Followup::Tell(_, HostMessage::Committed(_)) => None,
        Followup::Tell(host, _) => Some(Lease::of_host(host)),
        Followup::PollEnded(..) | Followup::ReconsiderAll => None,
    }
}

fn send_away(state: &mut State, context: &Context, lease: Lease, followup: Followup) {
    let message = match followup {
        // The next hop is stored with the source, and the other node hears that the source is due.
        Followup::Tell(_, HostMessage::Job(job)) if let Task::Poll(id) = job.task => {
            state.effects.followups.push(Followup::PollEnded(id, Some(context.now)));
            return;
        }
        Followup::Tell(host, message) => NodeMessage::Tell(host, message),
        Followup::SourceDue(id, at) => NodeMessage::SourceDue(id, at),
        Followup::SweepAt(at) => NodeMessage::SweepAt(at),
        Followup::PollEnded(..) | Followup::ReconsiderAll => return,
    };
    state.effects.messages.push((Addressee::Holder(lease), message));
}

/// A redirect or an edit may take a source to a shard whose node does not know that it is due.
fn sources_that_change_nodes(state: &State, holds: impl Fn(Lease) -> bool) -> Vec<Followup> {
    let publishers = state.publishers();
    let changes_nodes = |before: Lease, after: Lease| before != after && !(holds(before) && holds(after));
    let changed = state.sources.changes().filter_map(|change| change.before.zip(change.after));
    let moved = changed.filter(|(before, after)| changes_nodes(before.shard(), after.shard()));
    moved.filter_map(|(_, source)| Some(Followup::SourceDue(source.id, source.due(&publishers)?.until))).collect()
}
