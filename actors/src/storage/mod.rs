//! The storage actor, which is the only writer. All that follows from a fetch result, or a command, is in one atomic batch.

mod entries;
mod hosts;
mod icons;
mod pages;
mod polls;
mod results;
mod sitemaps;
mod sources;
mod stories;
mod sweep;
mod txn;
mod websub;

use std::sync::{Arc, Mutex};

use actix::{Actor, AsyncContext, Context, Handler, Message, Recipient};
use kibar_core::http::Failure;
use kibar_core::model::job::Outcome;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::time::MINUTE;
pub use sources::Subscribed;
pub use stories::Growth;
use tokio::sync::oneshot;
pub use txn::Txn;

use crate::error::{Error, Result};
use crate::inbox::{Collect, Gathered};
use crate::messages::{Fetched, Followups, Parsed, Sweep};
use crate::node::{Node, locked};
use crate::panics;

/// Sources that a command changes in one batch, so that fetch results get their turn in between.
pub const SOURCES_PER_BATCH: usize = 512;

pub struct Storage {
    pub node: Arc<Node>,
    pub scheduler: Recipient<Followups>,
    pub gathered: Arc<Mutex<Gathered>>,
}

impl Actor for Storage {
    type Context = Context<Self>;
}

impl Storage {
    fn settle_gathered(&self) {
        let gathered = std::mem::take(&mut *locked(&self.gathered));
        gathered.into_batches().for_each(|results| self.settle(results));
    }

    fn settle(&self, mut results: Vec<Fetched>) {
        let mut at = 0;
        let mut settle_all = |results: &mut [Fetched]| {
            let each = |txn: &mut Txn| {
                (0..).zip(results).try_for_each(|(place, fetched)| {
                    at = place;
                    txn.settle(fetched)
                })
            };
            panics::contained("storage", "", || self.transact(each)).ok_or(at)
        };
        let Err(at_fault) = settle_all(&mut results) else { return };
        // The results before the one at fault were used up, so they are fetched again.
        let later = Wait::new(self.node.clock.now() + MINUTE, Rule::Order);
        results[..at_fault]
            .iter_mut()
            .for_each(|fetched| (fetched.outcome, fetched.parsed) = (Outcome::Postponed(later), Parsed::Nothing));
        (results[at_fault].outcome, results[at_fault].parsed) = (Outcome::Failed(Failure::Panic), Parsed::Nothing);
        self.node.or_fail(settle_all(&mut results).unwrap_or_else(|_| panicked()));
    }

    /// Does the work and commits it. If it fails, nothing is written. If the store fails, the run ends.
    fn transact<T>(&self, work: impl FnOnce(&mut Txn) -> Result<T>) -> Result<T> {
        if let Some(fatal) = self.node.fatal.borrow().clone() {
            return Err(fatal);
        }
        let mut txn = Txn::new(&self.node);
        let done = work(&mut txn).and_then(|value| {
            let followups = txn.commit()?;
            if !followups.is_empty() {
                self.scheduler.do_send(Followups(followups));
            }
            Ok(value)
        });
        if let Err(error @ Error::Store(_)) = &done {
            self.node.or_fail::<()>(Err(error.clone()));
        }
        done
    }
}

impl Handler<Collect> for Storage {
    type Result = ();

    fn handle(&mut self, Collect(after): Collect, ctx: &mut Context<Self>) {
        if after.is_zero() {
            self.settle_gathered();
        } else {
            ctx.run_later(after, |this, _| this.settle_gathered());
        }
    }
}

impl Handler<Sweep> for Storage {
    type Result = ();

    fn handle(&mut self, _: Sweep, _: &mut Context<Self>) {
        self.node
            .or_fail(panics::contained("storage", "", || self.transact(|txn| txn.sweep())).unwrap_or_else(panicked));
    }
}

fn panicked<T>() -> Result<T> {
    Err(Error::Store("the storage actor panicked".into()))
}

/// Work on the store from outside the pipeline.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Write(Box<dyn FnOnce(&Storage) + Send>);

impl Handler<Write> for Storage {
    type Result = ();

    fn handle(&mut self, Write(work): Write, _: &mut Context<Self>) {
        self.settle_gathered();
        work(self);
    }
}

#[derive(Clone)]
pub struct Writer(pub Recipient<Write>);

impl Writer {
    /// Runs `work` as one batch, on the storage actor's thread.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Txn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.0.do_send(Write(Box::new(|storage| {
            let _ = reply.send(panics::contained("storage", "", || storage.transact(work)).unwrap_or_else(panicked));
        })));
        answer.await?
    }
}
