//! What follows from a job that has ended: its redirect, or the conclusion of its task.

use super::context::Context;
use super::result::JobResult;
use super::{icons, moves, pages, polls, privacy, queue, sitemaps, websub};
use crate::cluster::message::Work;
use crate::model::job::{Job, Lane, Outcome, Task};
use crate::model::mode::Mode;
use crate::politeness::host::message::HostMessage;
use crate::state::effects::Followup;
use crate::state::{Loaded, Tables, WritesContent, WritesSources};

pub fn conclude(state: &mut impl WritesContent, context: &Context, result: &JobResult) -> Loaded<()> {
    state.effects().must_sync |= result.is_refusal();
    privacy::hide_late_poll(state, context, &result.job)?;
    let lane = result.job.lane();
    let is_postponed = matches!(result.outcome, Outcome::Postponed(_));
    let is_stored = Lane::STORED.contains(&lane);
    if is_stored
        && !is_postponed
        && let Some(host) = &result.host
    {
        queue::dequeue(state, host, &result.job);
    }
    match result.job.redirected(&result.outcome) {
        Some(next) if is_stored => queue::enqueue(state, context, next),
        Some(_) if is_outdated_poll(state, &result.job)? => conclude_task(state, context, result)?,
        Some(next) => follow_redirect(state, context, next)?,
        None if is_stored && is_postponed => {}
        None => conclude_task(state, context, result)?,
    }
    let Some(host) = &result.host else { return Ok(()) };
    // A round that has put off a lane's first job leaves the whole lane to the next run.
    if is_stored && (!is_postponed || context.mode == Mode::Serve) {
        state.effects().follow(Followup::Tell(host.clone(), HostMessage::LaneAdvanced(lane)));
    }
    state.effects().follow(Followup::Committed(host.clone()));
    Ok(())
}

/// Its source has been edited meanwhile, so its answer would not be used, and its URL may now be a secret.
fn is_outdated_poll(state: &Tables, job: &Job) -> Loaded<bool> {
    let Task::Poll(id) = job.task else { return Ok(false) };
    Ok(state.sources.get(&id)?.is_some_and(|source| source.revision != job.revision))
}

fn follow_redirect(state: &mut impl WritesSources, context: &Context, job: Job) -> Loaded<()> {
    if let Task::Poll(id) = job.task
        && let Some(mut source) = state.sources.cloned(&id)?
    {
        source.redirected(job.hop.clone(), context.now);
        state.sources_mut().put(id, source);
    }
    let host = context.config.owner_of(&job.hop.url);
    state.effects().follow(Followup::Tell(host, HostMessage::Job(Box::new(job))));
    Ok(())
}

fn conclude_task(state: &mut impl WritesContent, context: &Context, result: &JobResult) -> Loaded<()> {
    match &result.job.task {
        Task::Poll(id) => {
            let next = polls::conclude_poll(state, context, *id, result)?;
            state.effects().follow(Followup::PollEnded(*id, next));
        }
        Task::Delivery(id) => polls::conclude_delivery(state, context, *id, result)?,
        Task::Child(id, child) => sitemaps::conclude_child(state, context, *id, *child, result)?,
        Task::NewAddress(id) => moves::conclude_new_address(state, context, *id, result)?,
        Task::Page(key) => pages::conclude_page(state, context, *key, result)?,
        Task::Icon(site) => icons::conclude_icon(state, context, site, result)?,
        Task::Hub(_) => websub::conclude_hub_request(state, result),
        Task::Inquiry(number) | Task::Verdict(number) => {
            state.effects().answered.push(*number);
            state.effects().finished.push(Work::inquiry(*number));
        }
        // A host concludes its own robots.txt.
        Task::Robots(_) => {}
    }
    Ok(())
}
