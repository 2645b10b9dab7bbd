//! Work that waits on disk: jobs in their hosts' queues, and timers.

use super::context::Context;
use crate::model::job::Job;
use crate::politeness::host::message::HostMessage;
use crate::state::effects::Followup;
use crate::state::rows::{QueuePlace, Timer, TimerId};
use crate::state::{Loaded, Selection, WritesWork};
use crate::time::Time;

pub(super) fn enqueue(state: &mut impl WritesWork, context: &Context, job: Job) {
    let host = context.config.owner_of(&job.hop.url);
    let notice = Followup::Tell(host.clone(), HostMessage::Queued(job.lane()));
    if state.effects().followups.last() != Some(&notice) {
        state.effects().follow(notice);
    }
    let place = QueuePlace::of(&host, &job);
    // The newest page goes first, so under a backlog an old one never comes up by itself.
    if let Some((id, timer)) = Timer::to_give_up(&place, &job) {
        set_timer(state, id.at, timer);
    }
    state.queue_mut().put(place, job);
}

pub(super) fn dequeue(state: &mut impl WritesWork, host: &str, job: &Job) {
    let place = QueuePlace::of(host, job);
    if let Some((id, _)) = Timer::to_give_up(&place, job) {
        state.timers_mut().delete(id);
    }
    state.queue_mut().delete(place);
}

/// Moves the jobs that wait under a name which no longer owns them, after a change to `shared`.
pub fn reassign_queue(state: &mut impl WritesWork, context: &Context, host: &str) -> Loaded<()> {
    state.select(Selection::Queue(host.to_owned()))?;
    let waiting = state.queue.in_memory(..).into_iter().filter(|(place, _)| place.host == host);
    for job in Vec::from_iter(waiting.map(|(_, job)| job.clone())) {
        dequeue(state, host, &job);
        enqueue(state, context, job);
    }
    Ok(())
}

pub(super) fn set_timer(state: &mut impl WritesWork, at: Time, timer: Timer) {
    state.effects().follow(Followup::SweepAt(at));
    state.timers_mut().put(TimerId::of(at, &timer), timer);
}

/// For work that takes several commits: has the next sweep go on with it, should the node stop before it is finished.
pub(super) fn set_continuation(state: &mut impl WritesWork, timer: Timer, is_finished: bool) {
    let long_ago = Time::default();
    if is_finished {
        state.timers_mut().delete(TimerId::of(long_ago, &timer));
    } else {
        set_timer(state, long_ago, timer);
    }
}
