//! A host's kept connection, and the timer that closes it if no request comes after all.

use actix::{Actor, AsyncContext, Context, SpawnHandle};
use kibar_core::model::job::Outcome;
use kibar_core::politeness::host::connection::{KEPT_AT_MOST, NONE_KEPT_AFTER_FAILURE};
use kibar_core::time::Time;

use crate::net::KeptConnection;

pub struct HostConnection {
    kept: KeptConnection,
    timer: Option<SpawnHandle>,
    none_kept_until: Time,
}

impl HostConnection {
    pub fn new(kept: KeptConnection) -> Self {
        Self { kept, timer: None, none_kept_until: Time::default() }
    }

    /// For the request that is being sent. Without it, the request has a connection of its own.
    pub fn lend<A: Actor<Context = Context<A>>>(&mut self, now: Time, ctx: &mut Context<A>) -> Option<KeptConnection> {
        self.cancel_timer(ctx);
        (self.none_kept_until <= now).then(|| self.kept.clone())
    }

    /// That request has ended.
    pub fn take_back<A: Actor<Context = Context<A>>>(&mut self, outcome: &Outcome, now: Time, ctx: &mut Context<A>) {
        if outcome.failure().is_some() {
            self.none_kept_until = now + NONE_KEPT_AFTER_FAILURE;
            self.kept.close();
        }
        let kept = self.kept.clone();
        self.timer = kept.is_open().then(|| ctx.run_later(KEPT_AT_MOST, move |_, _| kept.close()));
    }

    pub fn close<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) {
        self.cancel_timer(ctx);
        self.kept.close();
    }

    fn cancel_timer<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) {
        if let Some(timer) = self.timer.take() {
            ctx.cancel_future(timer);
        }
    }
}
