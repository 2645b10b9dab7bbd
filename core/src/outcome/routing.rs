//! Sending what follows from a decision to the node that it concerns. It is committed with the decision, so no
//! work is lost between two nodes.

use super::context::Context;
use crate::cluster::lease::Lease;
use crate::cluster::message::{Addressee, NodeMessage};
use crate::model::job::Task;
use crate::politeness::host::message::HostMessage;
use crate::sources::source::Source;
use crate::state::effects::{Effects, Followup};
use crate::state::{Decision, Loaded, Tables, all};

/// Turns the followups for leases that this node does not hold into messages.
pub fn route(state: &mut impl Decision, context: &Context, holds: impl Fn(Lease) -> bool) -> Loaded<()> {
    let mut followups = std::mem::take(&mut state.effects().followups);
    followups.extend(sources_that_change_nodes(state, &holds));
    // The node that polls a source may hold a copy of it.
    let changed = state.sources.changes().filter_map(|change| change.before);
    for (id, shard) in Vec::from_iter(changed.map(|source| (source.id, source.shard()))) {
        if !holds(shard) {
            state.effects().messages.push((Addressee::Holder(shard), NodeMessage::SourceChanged(id)));
        }
    }
    let leases = all(followups.iter().map(|followup| lease_of(state, followup)))?;
    for (followup, lease) in followups.into_iter().zip(leases) {
        match lease {
            Some(lease) if !holds(lease) => send_away(state.effects(), context, lease, followup),
            _ => state.effects().follow(followup),
        }
    }
    Ok(())
}

/// The lease that a node needs to carry a followup out, if it needs one.
fn lease_of(state: &Tables, followup: &Followup) -> Loaded<Option<Lease>> {
    Ok(match followup {
        Followup::SourceDue(id, _) => state.sources.get(id)?.map(Source::shard),
        Followup::SweepAt(_) => Some(Lease::EXPIRY),
        // A host that is being handed over must still hear this.
        Followup::Tell(_, HostMessage::LaneAdvanced(_)) => None,
        Followup::Tell(host, _) => Some(Lease::of_host(host)),
        Followup::PollEnded(..) | Followup::Committed(_) | Followup::ReconsiderAll => None,
    })
}

fn send_away(effects: &mut Effects, context: &Context, lease: Lease, followup: Followup) {
    let message = match followup {
        // The next hop is stored with the source, and the other node hears that the source is due.
        Followup::Tell(_, HostMessage::Job(job)) if let Task::Poll(id) = job.task => {
            effects.followups.push(Followup::PollEnded(id, Some(context.now)));
            return;
        }
        Followup::Tell(host, message) => NodeMessage::Tell(host, message),
        Followup::SourceDue(id, at) => NodeMessage::SourceDue(id, at),
        Followup::SweepAt(at) => NodeMessage::SweepAt(at),
        Followup::PollEnded(..) | Followup::Committed(_) | Followup::ReconsiderAll => return,
    };
    effects.messages.push((Addressee::Holder(lease), message));
}

/// A redirect or an edit may take a source to a shard whose node does not know that it is due.
fn sources_that_change_nodes(state: &Tables, holds: impl Fn(Lease) -> bool) -> Vec<Followup> {
    let changes_nodes = |before: Lease, after: Lease| before != after && !(holds(before) && holds(after));
    let changed = state.sources.changes().filter_map(|change| change.before.zip(change.after));
    let moved = changed.filter(|(before, after)| changes_nodes(before.shard(), after.shard()));
    moved.filter_map(|(_, source)| Some(Followup::SourceDue(source.id, source.due(&state.publishers)?.until))).collect()
}
