//! What follows from a job that has ended: its redirect, or the conclusion of its task.

use super::context::Context;
use super::result::JobResult;
use super::{icons, moves, pages, polls, queue, sitemaps, websub};
use crate::model::job::{Job, Lane, Outcome, Task};
use crate::model::mode::Mode;
use crate::politeness::host::message::HostMessage;
use crate::state::State;
use crate::state::effects::Followup;

pub fn conclude(state: &mut State, context: &Context, result: &JobResult) {
    state.effects.must_sync |= result.is_refusal();
    let lane = result.job.lane();
    let is_postponed = matches!(result.outcome, Outcome::Postponed(_));
    let is_stored = Lane::STORED.contains(&lane);
    if let Some(host) = result.host.as_ref().filter(|_| is_stored && !is_postponed) {
        queue::dequeue(state, host, &result.job);
    }
    match result.job.redirected(&result.outcome) {
        Some(next) if is_stored => queue::enqueue(state, context, next),
        Some(next) => follow_redirect(state, context, next),
        None if is_stored && is_postponed => {}
        None => conclude_task(state, context, result),
    }
    if let Some(host) = &result.host {
        // A round that has put off a lane's first job leaves the whole lane to the next run.
        let lane = Some(lane).filter(|_| !is_postponed || context.mode == Mode::Serve);
        state.effects.followups.push(Followup::Tell(host.clone(), HostMessage::Committed(lane)));
    }
}

fn follow_redirect(state: &mut State, context: &Context, job: Job) {
    if let Task::Poll(id) = job.task
        && let Some(mut source) = state.sources.get(&id).filter(|source| source.revision == job.revision).cloned()
    {
        source.redirected(job.hop.clone(), context.now);
        state.sources.put(id, source);
    }
    let host = context.config.owner_of(&job.hop.url);
    state.effects.followups.push(Followup::Tell(host, HostMessage::Job(Box::new(job))));
}

fn conclude_task(state: &mut State, context: &Context, result: &JobResult) {
    match &result.job.task {
        Task::Poll(id) => {
            let next = polls::conclude_poll(state, context, *id, result);
            state.effects.followups.push(Followup::PollEnded(*id, next));
        }
        Task::Delivery(id) => polls::conclude_delivery(state, context, *id, result),
        Task::Child(id, child) => sitemaps::conclude_child(state, context, *id, *child, result),
        Task::NewAddress(id) => moves::conclude_new_address(state, context, *id, result),
        Task::Page(key) => pages::conclude_page(state, context, *key, result),
        Task::Icon(site) => icons::conclude_icon(state, context, site, result),
        Task::Hub(_) => websub::conclude_hub_request(state, result),
        Task::Inquiry(number) | Task::Verdict(number) => state.effects.answered.push(*number),
        // A host concludes its own robots.txt.
        Task::Robots(_) => {}
    }
}
