//! The storage actor, which is the only writer. It loads what a batch touches, has `kibar_core::outcome` decide, and
//! commits what that returns.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Actor, AsyncContext, Handler, Message, Recipient};
use kibar_core::http::Failure;
use kibar_core::model::job::{Outcome, Task};
use kibar_core::model::mode::Mode;
use kibar_core::outcome::rejection::Rejection;
use kibar_core::outcome::{Context, Parsed, hosts, jobs, routing, sweep};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::State;
use kibar_core::state::effects::Followup;
use kibar_core::time::{Jitter, Time};
use kibar_store::Store;

use super::inbox::{Batch, Collect, Gathered};
use super::messages::{Finished, Ping, Sweep, ToScheduler};
use super::waiting_commands::WaitingCommands;
use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::lock::locked;
use crate::observe::monitor::Monitor;
use crate::observe::{outcome_log, panics};
use crate::random::JitterSource;
use crate::settings::LiveSettings;
use crate::share::Share;
use crate::shutdown::Shutdown;

const TRY_AGAIN_AFTER: Duration = Duration::from_millis(200);

pub struct Storage {
    pub store: Arc<dyn Store>,
    pub settings: LiveSettings,
    pub clock: Clock,
    pub jitter: JitterSource,
    pub monitor: Arc<Monitor>,
    pub shutdown: Shutdown,
    pub share: Share,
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
    pub fn write<T>(
        &self,
        decision: impl FnMut(&mut State, &Context) -> std::result::Result<T, Rejection>,
    ) -> Result<T> {
        let written = panics::contained("storage", "", || self.decide_and_commit(decision)).unwrap_or_else(panicked);
        if let Err(error @ Error::Store(_)) = &written {
            self.shutdown.fail(error.clone());
        }
        written
    }

    fn decide_and_commit<T>(
        &self,
        mut decision: impl FnMut(&mut State, &Context) -> std::result::Result<T, Rejection>,
    ) -> Result<T> {
        if let Some(failure) = self.shutdown.failure() {
            return Err(failure);
        }
        let settings = self.settings.get();
        let context = settings.context(&self.clock, self.jitter.draw());
        let (value, state) = self.store.write(|state| {
            let value = decision(state, &context)?;
            if settings.config.is_clustered() {
                routing::route(state, &context, |lease| self.share.holds(lease));
            }
            Ok::<_, Error>(value)
        })?;
        outcome_log::report(&state, &settings.config, &self.monitor);
        if !state.effects.followups.is_empty() {
            self.scheduler.do_send(ToScheduler::Followups(state.effects.followups));
        }
        Ok(value)
    }

    fn commit_gathered(&self) {
        let gathered = std::mem::take(&mut *locked(&self.gathered));
        for mut batch in gathered.into_batches() {
            match self.commit_patiently(&mut batch) {
                Ok(answered) => batch.results.into_iter().for_each(|finished| self.release(finished, &answered)),
                Err(Error::Expelled) => self.discard(batch),
                Err(error) => self.shutdown.fail(error),
            }
        }
    }

    /// A serving node keeps what it has fetched until its database is back.
    fn commit_patiently(&self, batch: &mut Batch) -> Result<Vec<u64>> {
        loop {
            match self.commit_batch(batch) {
                Err(error @ Error::Away(_)) if self.settings.mode == Mode::Serve => self.shutdown.fail(error),
                committed => return committed,
            }
            std::thread::sleep(TRY_AGAIN_AFTER);
        }
    }

    /// The nodes that have taken over will fetch these again. Here, the hosts need wait for them no longer.
    fn discard(&self, batch: Batch) {
        self.shutdown.fail(Error::Expelled);
        let reporters = batch.reports.into_iter().filter(|report| report.is_awaited).map(|report| report.host);
        let hosts = reporters.chain(batch.results.into_iter().filter_map(|finished| finished.result.host));
        let followups = hosts.map(|host| Followup::Tell(host, HostMessage::Committed(None)));
        self.scheduler.do_send(ToScheduler::Followups(followups.collect()));
    }

    /// Returns the numbers of the inquiries that have ended. A result that causes a panic counts as a failed request.
    fn commit_batch(&self, batch: &mut Batch) -> Result<Vec<u64>> {
        let jitters: Vec<Jitter> = batch.results.iter().map(|_| self.jitter.draw()).collect();
        loop {
            let mut working_on = None;
            let decision = |state: &mut State, context: &Context| {
                // Asking for this at once spares most batches a further trip to the store.
                state.numbering();
                for report in &batch.reports {
                    hosts::record(state, context, report);
                }
                for (place, finished) in batch.results.iter().enumerate() {
                    working_on = Some(place);
                    if finished.result.status().is_some() {
                        panics::trip("storage", &finished.result.job.hop.url);
                    }
                    jobs::conclude(state, &Context { jitter: jitters[place], ..*context }, &finished.result);
                }
                working_on = None;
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
            self.shutdown.on_error(self.waiting_commands.answer(number, finished.result));
        }
    }

    /// Returns when to sweep next.
    fn sweep(&self) -> Result<Option<Time>> {
        self.write(|state, context| {
            sweep::sweep(state, context);
            Ok(())
        })?;
        let settings = self.settings.get();
        let context = settings.context(&self.clock, Jitter::default());
        Ok(sweep::next_sweep(&self.store.deadlines()?, &context))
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
        let next = self.shutdown.on_error(self.sweep()).flatten();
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
