//! Work that waits on disk: jobs in their hosts' queues, and timers.

use super::context::Context;
use crate::model::job::Job;
use crate::politeness::host::message::HostMessage;
use crate::state::effects::Followup;
use crate::state::rows::{QueuePlace, Timer, TimerId};
use crate::state::{Selection, State};
use crate::time::Time;

pub(super) fn enqueue(state: &mut State, context: &Context, job: Job) {
    let host = context.config.owner_of(&job.hop.url);
    let notice = Followup::Tell(host.clone(), HostMessage::Queued(job.lane()));
    if state.effects.followups.last() != Some(&notice) {
        state.effects.followups.push(notice);
    }
    let place = QueuePlace::of(&host, &job);
    // The newest page goes first, so under a backlog an old one never comes up by itself.
    if let Some((id, timer)) = Timer::to_give_up(&place, &job) {
        set_timer(state, id.at, timer);
    }
    state.queue.put(place, job);
}

pub(super) fn dequeue(state: &mut State, host: &str, job: &Job) {
    let place = QueuePlace::of(host, job);
    if let Some((id, _)) = Timer::to_give_up(&place, job) {
        state.timers.delete(id);
    }
    state.queue.delete(place);
}

/// Moves the jobs that wait under a name which no longer owns them, after a change to `shared`.
pub fn reassign_queue(state: &mut State, context: &Context, host: &str) {
    state.select(Selection::Queue(host.to_owned()));
    let waiting = state.queue.in_memory(..).into_iter().filter(|(place, _)| place.host == host);
    let jobs: Vec<Job> = waiting.map(|(_, job)| job.clone()).collect();
    for job in jobs {
        dequeue(state, host, &job);
        enqueue(state, context, job);
    }
}

pub(super) fn set_timer(state: &mut State, at: Time, timer: Timer) {
    state.effects.followups.push(Followup::SweepAt(at));
    state.timers.put(TimerId::of(at, &timer), timer);
}

/// For work that takes several commits: has the next sweep go on with it, should the node stop before it is finished.
pub(super) fn set_continuation(state: &mut State, timer: Timer, is_finished: bool) {
    let long_ago = Time::default();
    if is_finished {
        state.timers.delete(TimerId::of(long_ago, &timer));
    } else {
        set_timer(state, long_ago, timer);
    }
}
