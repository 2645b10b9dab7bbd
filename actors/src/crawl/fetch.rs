//! The fetch actor: one request, from its connection to the last byte that is wanted.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Message, Recipient, WrapFuture};
use futures_util::FutureExt;
use kibar_core::config::Period;
use kibar_core::http::{Failure, Response};
use kibar_core::model::job::Outcome;
use kibar_core::urls;

use super::memory::{Memory, Reservation};
use super::permits::{Permit, SLOW_AFTER};
use super::receive::{BodyLimit, Deadline, receive};
use crate::error::Result;
use crate::leases::Leases;
use crate::net::{Request, Transport};
use crate::observe::panics;

#[derive(Message)]
#[rtype(result = "()")]
pub struct Done {
    pub track: usize,
    pub outcome: Outcome,
    pub permit: Permit,
}

/// All that one request needs.
pub struct Exchange {
    /// Which of its host's requests it is, if that has several in flight.
    pub track: usize,
    pub request: Request,
    pub body_limit: BodyLimit,
    pub timeout: Period,
    pub memory: Memory,
    pub leases: Leases,
}

pub struct Fetch {
    work: Option<(Exchange, Permit)>,
    transport: Rc<dyn Transport>,
    host: Recipient<Done>,
}

impl Fetch {
    pub fn new(exchange: Exchange, permit: Permit, transport: Rc<dyn Transport>, host: Recipient<Done>) -> Self {
        Self { work: Some((exchange, permit)), transport, host }
    }
}

impl Actor for Fetch {
    type Context = Context<Self>;

    /// Nobody keeps the actor's address, so it stops when this is done.
    fn started(&mut self, ctx: &mut Context<Self>) {
        let Some((exchange, permit)) = self.work.take() else { return };
        let host = self.host.clone();
        let transport = self.transport.clone();
        ctx.spawn(async move { host.do_send(fetch(exchange, &*transport, permit).await) }.into_actor(self));
    }
}

async fn fetch(exchange: Exchange, transport: &dyn Transport, mut permit: Permit) -> Done {
    let name = urls::host_name(&exchange.request.url).to_owned();
    let track = exchange.track;
    let leases = exchange.leases.clone();
    // The request is boxed because a future that passes it on holds a copy for each step.
    let answer = leases.while_valid(Box::pin(exchange.run(transport)));
    let answer = answer.map(|answer| answer.unwrap_or(Err(Failure::LeaseEnded)));
    let mut answer = pin!(AssertUnwindSafe(answer).catch_unwind());
    let move_if_slow = async {
        tokio::time::sleep(SLOW_AFTER).await;
        permit.move_to_slow_pool().await;
    };
    let answer = tokio::select! {
        biased;
        answer = &mut answer => answer,
        () = move_if_slow => answer.await,
    };
    let outcome = match answer {
        Ok(Ok((response, memory))) => {
            permit.memory = memory;
            Outcome::Answered(response)
        }
        Ok(Err(failure)) => Outcome::Failed(failure),
        Err(panic) => {
            panics::report("fetch", &name, &*panic);
            Outcome::Failed(Failure::Panic)
        }
    };
    Done { track, outcome, permit }
}

impl Exchange {
    async fn run(self, transport: &dyn Transport) -> Result<(Response, Reservation), Failure> {
        panics::trip("fetch", &self.request.url);
        let deadline = Deadline::after(self.timeout);
        let (head, body) = deadline.bound(transport.send(self.request)).await?;
        let limit = if head.is_success() && !head.is_challenge() { self.body_limit } else { BodyLimit::Nothing };
        let (body, memory) = receive(&head, body, limit, deadline, &self.memory).await?;
        Ok((Response { head, body }, memory))
    }
}
