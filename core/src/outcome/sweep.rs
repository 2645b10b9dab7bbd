//! What is done because its time has come: the stored timers, expiry, and forgetting old deletions.

use super::context::Context;
use super::{entries, hosts, icons, pages, privacy, publishers, queue, removal, websub};
use crate::state::effects::DELETIONS_KEPT;
use crate::state::rows::{QueuePlace, Timer, TimerId};
use crate::state::{Loaded, Selection, WritesContent, WritesHosts, all};
use crate::time::{SECOND, Time};

/// A sweep is one commit and holds up the fetch results, so a backlog is cleared in many.
const TIMERS_PER_SWEEP: usize = 256;

/// The earliest stored time of each kind that a sweep acts on.
#[derive(Debug, Default, PartialEq)]
pub struct Deadlines {
    pub timer: Option<Time>,
    /// The earliest time from which an entry that is no longer listed is kept.
    pub unlisted_entry: Option<Time>,
    /// When the oldest deletion that is still kept was made.
    pub deletion: Option<Time>,
}

pub fn sweep(state: &mut (impl WritesContent + WritesHosts), context: &Context) -> Loaded<()> {
    state.select(Selection::DueTimers { by: context.now, limit: TIMERS_PER_SWEEP })?;
    let due = state.timers.in_memory(..=TimerId { at: context.now, digest: u64::MAX });
    let mut steps = Vec::new();
    for (id, timer) in Vec::from_iter(due.into_iter().map(|(id, timer)| (*id, timer.clone()))) {
        // One step of long work is enough for one commit. The other timers stay due.
        let is_long = matches!(timer, Timer::ContinueRemoval(_) | Timer::ContinuePurge(_) | Timer::ContinueHiding(_));
        state.timers_mut().delete(id);
        steps.push(fire(state, context, timer));
        if is_long {
            break;
        }
    }
    steps.push(entries::expire(state, context));
    state.effects().history.forget_deletions_by = Some(context.now - DELETIONS_KEPT);
    all(steps).map(drop)
}

fn fire(state: &mut (impl WritesContent + WritesHosts), context: &Context, timer: Timer) -> Loaded<()> {
    match timer {
        Timer::Retry(job) => queue::enqueue(state, context, *job),
        Timer::AskHub(token) => websub::ask_hub_if_due(state, context, token)?,
        Timer::GiveUpPage { host, rank, page } => pages::give_up(state, QueuePlace::of_page(host, rank, page))?,
        Timer::ForgetPage(key) => pages::forget_page(state, key)?,
        Timer::ForgetIcon(site) => icons::forget_site_icon(state, context, &site)?,
        Timer::ForgetHost(host) => hosts::forget_if_unused(state, context, &host)?,
        Timer::ForgetPreview(key) => {
            if state.previews.get(&key)?.is_some_and(|preview| preview.until <= context.now) {
                state.previews_mut().delete(key);
            }
        }
        Timer::ContinueHiding(last) => privacy::hide_entries(state, context, last)?,
        Timer::ContinuePurge(source) => _ = publishers::continue_purge(state, context, source)?,
        Timer::ContinueRemoval(source) => _ = removal::continue_removal(state, context, source)?,
    }
    Ok(())
}

/// Returns when to sweep next: at once for what is overdue, and otherwise no sooner than in a second.
pub fn next_sweep(deadlines: &Deadlines, context: &Context) -> Option<Time> {
    let expiry = deadlines.unlisted_entry.map(|kept_from| entries::expiry_time(context, kept_from));
    let forgetting = deadlines.deletion.map(|at| at + DELETIONS_KEPT);
    let earliest = [deadlines.timer, expiry, forgetting].into_iter().flatten().min()?;
    Some(if earliest > context.now { earliest.max(context.now + SECOND) } else { earliest })
}
