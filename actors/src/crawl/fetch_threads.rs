//! The threads that fetch actors run on. Each host has one of them, so that its kept connection stays on one thread.

use std::rc::Rc;

use actix::{Actor, Addr, Context, Handler, Message, Recipient};
use kibar_core::text::digest;

use super::fetch::{Done, Exchange, Fetch};
use super::messages::Ping;
use super::permits::Permit;
use crate::net::Transport;

#[derive(Message)]
#[rtype(result = "()")]
pub struct StartFetch {
    pub exchange: Exchange,
    pub permit: Permit,
    pub host: Recipient<Done>,
}

/// Starts fetch actors on its thread.
pub struct FetchThread {
    pub transport: Rc<dyn Transport>,
}

impl FetchThread {
    fn start_fetch(&self, StartFetch { exchange, permit, host }: StartFetch) {
        Fetch::new(exchange, permit, self.transport.clone(), host).start();
    }
}

impl Actor for FetchThread {
    type Context = Context<Self>;
}

impl Handler<StartFetch> for FetchThread {
    type Result = ();

    fn handle(&mut self, fetch: StartFetch, _: &mut Context<Self>) {
        self.start_fetch(fetch);
    }
}

impl Handler<Ping> for FetchThread {
    type Result = ();

    fn handle(&mut self, _: Ping, _: &mut Context<Self>) {}
}

pub struct FetchThreads {
    /// The thread of the host actors takes its share.
    pub own: FetchThread,
    pub others: Vec<Addr<FetchThread>>,
}

impl FetchThreads {
    pub fn start_fetch(&self, host: &str, fetch: StartFetch) {
        match self.others.get(digest(host) as usize % (self.others.len() + 1)) {
            Some(thread) => thread.do_send(fetch),
            None => self.own.start_fetch(fetch),
        }
    }
}
