//! The storage actor, which is the only writer. It loads what a batch touches, has `kibar_core::outcome` decide, and
//! commits what that returns.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Actor, AsyncContext, Handler, Message, Recipient};
use kibar_core::http::Failure;
use kibar_core::model::job::{Outcome, Task};
use kibar_core::outcome::{Context, Parsed, Stop, hosts, jobs, routing, sweep};
use kibar_core::state::effects::Followup;
use kibar_core::state::{State, all};
use kibar_core::time::{Jitter, Time};
use kibar_store::locked;

use super::inbox::{Batch, Collect, Gathered};
use super::messages::{Finished, Ping, Sweep, ToScheduler};
use super::waiting_commands::WaitingCommands;
use crate::error::{Error, Result};
use crate::node::Node;
use crate::observe::{outcome_log, panics};

const TRY_AGAIN_AFTER: Duration = Duration::from_millis(200);

pub struct Storage {
    pub node: Arc<Node>,
    pub scheduler: Recipient<ToScheduler>,
    pub gathered: Arc<Mutex<Gathered>>,
    pub waiting_commands: Arc<WaitingCommands>,
}

/// Work on the store from outside the crawl.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Write(pub Box<dyn FnOnce(&Storage) + Send>);

impl Actor for Storage {
    type Context = actix::Context<Self>;
}

impl Storage {
    /// Decides and commits. A rejection writes nothing. If the store fails, or the decision panics, the run ends.
    pub fn write<T>(&self, decision: impl FnMut(&mut State, &Context) -> Result<T, Stop>) -> Result<T> {
        let written = panics::contained("storage", "", || self.decide_and_commit(decision)).unwrap_or_else(panicked);
        if let Err(error @ Error::Store(_)) = &written {
            self.node.shutdown.fail(error.clone());
        }
        written
    }

    fn decide_and_commit<T>(&self, mut decision: impl FnMut(&mut State, &Context) -> Result<T, Stop>) -> Result<T> {
        if let Some(failure) = self.node.shutdown.failure() {
            return Err(failure);
        }
        let settings = self.node.settings.get();
        let context = settings.context(&self.node.clock, self.node.jitter.draw());
        let _writing = self.node.monitor.begin_write();
        let (value, state) = self.node.store.write(|state| {
            let value = decision(state, &context)?;
            if settings.config.is_clustered() {
                routing::route(state, &context, |lease| self.node.leases.holds(lease))?;
            }
            Ok(value)
        })??;
        for change in state.sources.changes() {
            self.node.copies.forget(*change.key);
        }
        outcome_log::report(&state, &settings.config, &self.node.monitor);
        if !state.effects.followups.is_empty() {
            self.scheduler.do_send(ToScheduler::Followups(state.effects.followups));
        }
        Ok(value)
    }

    fn commit_gathered(&self) {
        let gathered = std::mem::take(&mut *locked(&self.gathered));
        gathered.into_batches().for_each(|batch| self.commit_and_release(batch));
    }

    fn commit_and_release(&self, mut batch: Batch) {
        match self.commit_patiently(&mut batch) {
            Ok(answered) => batch.results.into_iter().for_each(|finished| self.release(finished, &answered)),
            Err(Error::RowRefused(cause)) => self.commit_around_refused_row(batch, cause),
            // The nodes that have taken over will fetch these again.
            Err(Error::Expelled) => {
                self.node.shutdown.fail(Error::Expelled);
                self.discard(batch);
            }
            Err(error) => self.node.shutdown.fail(error),
        }
    }

    /// Halves the batch until the result is alone whose row the database refuses. That counts as a failed request.
    fn commit_around_refused_row(&self, mut batch: Batch, cause: String) {
        if batch.results.len() > 1 {
            let later = batch.split_off_half();
            self.commit_and_release(batch);
            return self.commit_and_release(later);
        }
        let result = batch.results.first_mut().map(|finished| &mut finished.result);
        let Some(result) = result.filter(|it| !matches!(it.outcome, Outcome::Failed(Failure::NotStored(_)))) else {
            self.node.shutdown.fail(Error::RowRefused(cause));
            self.poll_again_later(&batch);
            return self.discard(batch);
        };
        result.outcome = Outcome::Failed(Failure::NotStored(cause));
        result.parsed = Parsed::Nothing;
        self.commit_and_release(batch);
    }

    /// For polls of which not even the failure can be stored. The scheduler would otherwise wait for their end for ever.
    fn poll_again_later(&self, batch: &Batch) {
        for Finished { result, .. } in &batch.results {
            let Task::Poll(id) = result.job.task else { continue };
            let next = self.node.clock.now() + self.node.config().policy_for(&result.job.hop.url).interval.0;
            self.scheduler.do_send(ToScheduler::Followups(vec![Followup::PollEnded(id, Some(next))]));
        }
    }

    /// A serving node keeps what it has fetched until its database is back.
    fn commit_patiently(&self, batch: &mut Batch) -> Result<Vec<u64>> {
        loop {
            match self.commit_batch(batch) {
                Err(error @ Error::Away(_)) if self.node.is_serving() => self.node.shutdown.fail(error),
                committed => return committed,
            }
            std::thread::sleep(TRY_AGAIN_AFTER);
        }
    }

    /// Tells the hosts that they need wait for these no longer.
    fn discard(&self, batch: Batch) {
        let reporters = batch.reports.into_iter().filter(|report| report.is_awaited).map(|report| report.host);
        let hosts = reporters.chain(batch.results.into_iter().filter_map(|finished| finished.result.host));
        self.scheduler.do_send(ToScheduler::Followups(hosts.map(Followup::Committed).collect()));
    }

    /// Returns the numbers of the inquiries that have ended. A result that causes a panic counts as a failed request.
    fn commit_batch(&self, batch: &mut Batch) -> Result<Vec<u64>> {
        let jitters: Vec<Jitter> = batch.results.iter().map(|_| self.node.jitter.draw()).collect();
        let polled = Vec::from_iter(batch.results.iter().filter_map(|finished| match finished.result.job.task {
            Task::Poll(id) => Some(id),
            _ => None,
        }));
        let mut copies = Vec::from_iter(batch.results.iter().filter_map(|it| self.node.copies.of_poll(&it.result.job)));
        // Another node's change reaches a copy a moment late, which a commit must not undo.
        if self.node.config().is_clustered() {
            copies.clear();
        }
        loop {
            let mut working_on = None;
            let decision = |state: &mut State, context: &Context| {
                copies.drain(..).for_each(|source| state.tables.sources.load_shared(source.id, source));
                all([state.sources.prefetch(&polled), state.numbering.prefetch([&()])])?;
                let recorded = all(batch.reports.iter().map(|report| hosts::record(state, context, report)));
                let concluded = all(batch.results.iter().enumerate().map(|(place, Finished { result, .. })| {
                    working_on = Some(place);
                    if result.status().is_some() {
                        panics::trip("storage", &result.job.hop.url);
                    }
                    jobs::conclude(state, &Context { jitter: jitters[place], ..*context }, result)
                }));
                working_on = None;
                recorded.and(concluded)?;
                Ok(state.effects.answered.clone())
            };
            if let Some(committed) = panics::contained("storage", "", || self.decide_and_commit(decision)) {
                return committed;
            }
            let at_fault = working_on.map(|place| &mut batch.results[place].result);
            match at_fault.filter(|result| !matches!(result.outcome, Outcome::Failed(Failure::Panic))) {
                Some(result) => {
                    result.outcome = Outcome::Failed(Failure::Panic);
                    result.parsed = Parsed::Nothing;
                }
                None => return panicked(),
            }
        }
    }

    /// Tells whoever waits for a result that it is committed, and frees its permit.
    fn release(&self, finished: Finished, answered: &[u64]) {
        drop(finished.permit);
        if let Some(committed) = finished.committed {
            let _ = committed.send(());
        }
        if let Task::Inquiry(number) | Task::Verdict(number) = finished.result.job.task
            && answered.contains(&number)
        {
            self.node.shutdown.on_error(self.waiting_commands.answer(number, finished.result));
        }
    }

    /// Returns when to sweep next.
    fn sweep(&self) -> Result<Option<Time>> {
        self.write(|state, context| Ok(sweep::sweep(state, context)?))?;
        let settings = self.node.settings.get();
        let context = settings.context(&self.node.clock, Jitter::default());
        Ok(sweep::next_sweep(&self.node.store.deadlines()?, &context))
    }
}

fn panicked<T>() -> Result<T> {
    Err(Error::Store("the storage actor panicked".into()))
}

impl Handler<Collect> for Storage {
    type Result = ();

    fn handle(&mut self, Collect(after): Collect, ctx: &mut Self::Context) {
        if after.is_zero() {
            self.commit_gathered();
        } else {
            ctx.run_later(after, |this, _| this.commit_gathered());
        }
    }
}

impl Handler<Sweep> for Storage {
    type Result = ();

    fn handle(&mut self, _: Sweep, _: &mut Self::Context) {
        let next = self.node.shutdown.on_error(self.sweep()).flatten();
        self.scheduler.do_send(ToScheduler::Swept(next));
    }
}

impl Handler<Write> for Storage {
    type Result = ();

    fn handle(&mut self, Write(work): Write, _: &mut Self::Context) {
        self.commit_gathered();
        work(self);
    }
}

impl Handler<Ping> for Storage {
    type Result = ();

    fn handle(&mut self, _: Ping, _: &mut Self::Context) {}
}
