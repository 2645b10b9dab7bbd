//! The storage actor, which is the only writer. One fetch result, or one command, is one atomic batch.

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

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, Recipient};
use kibar_core::http::Failure;
use kibar_core::job::Outcome;
pub use sources::Subscribed;
pub use stories::Growth;
use tokio::sync::oneshot;
pub use txn::Txn;

use crate::error::{Error, Result};
use crate::messages::{Fetched, Followups, Parsed, Sweep};
use crate::node::Node;
use crate::panics;

pub struct Storage {
    pub node: Arc<Node>,
    pub scheduler: Recipient<Followups>,
}

impl Actor for Storage {
    type Context = Context<Self>;
}

impl Storage {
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

impl Handler<Fetched> for Storage {
    type Result = ();

    fn handle(&mut self, mut fetched: Fetched, _: &mut Context<Self>) {
        let host = fetched.host.clone().unwrap_or_default();
        if panics::contained("storage", &host, || self.transact(|txn| txn.settle(&mut fetched))).is_none() {
            (fetched.outcome, fetched.parsed) = (Outcome::Failed(Failure::Panic), Parsed::Nothing);
            self.own_work(|txn| txn.settle(&mut fetched));
        }
    }
}

impl Handler<Sweep> for Storage {
    type Result = ();

    fn handle(&mut self, _: Sweep, _: &mut Context<Self>) {
        self.own_work(|txn| txn.sweep());
    }
}

impl Storage {
    /// Work that the node cannot go on without.
    fn own_work(&self, work: impl FnOnce(&mut Txn) -> Result<()>) {
        self.node.or_fail(panics::contained("storage", "", || self.transact(work)).unwrap_or_else(panicked));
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
