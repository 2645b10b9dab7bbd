//! A host's kept connection, and the timer that closes it if no request comes after all.

use actix::{Actor, AsyncContext, Context, SpawnHandle};
use kibar_core::model::job::Outcome;
use kibar_core::politeness::host::connection::{Answers, KEPT_AT_MOST};
use url::Url;

use crate::net::KeptConnection;

pub struct HostConnection {
    kept: KeptConnection,
    timer: Option<SpawnHandle>,
    answers: Answers,
    /// Whether it was open when the latest request was sent.
    was_kept: bool,
}

impl HostConnection {
    pub fn new(kept: KeptConnection) -> Self {
        Self { kept, timer: None, answers: Answers::default(), was_kept: false }
    }

    /// For the request that is being sent.
    pub fn lend<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) -> KeptConnection {
        self.cancel_timer(ctx);
        self.was_kept = self.kept.is_open();
        self.kept.clone()
    }

    /// Returns how that request has ended, unless the answer cannot be trusted to be its own.
    pub fn examine(&mut self, url: &Url, outcome: Outcome) -> Outcome {
        self.answers.examine(url, outcome, std::mem::take(&mut self.was_kept))
    }

    /// That request has ended.
    pub fn start_timer<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) {
        let kept = self.kept.clone();
        self.timer = if kept.is_open() { Some(ctx.run_later(KEPT_AT_MOST, move |_, _| kept.close())) } else { None };
    }

    pub fn close<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) {
        self.cancel_timer(ctx);
        self.kept.close();
    }

    /// An actor with a timer does not stop. One that is idle closes its connection by stopping.
    pub fn cancel_timer<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) {
        if let Some(timer) = self.timer.take() {
            ctx.cancel_future(timer);
        }
    }
}
