//! The host actor: a thin shell that carries out what [`kibar_core::politeness::host::Host`] decides.

mod narrate;
mod request;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Recipient, SpawnHandle, WrapFuture};
use kibar_core::http::Failure;
use kibar_core::model::job::{Job, Lane, Outcome, Sent, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::politeness::host::backoff::{Backoff, is_refusal};
use kibar_core::politeness::host::{Ended, Host, Start, Turn};
use kibar_core::time::{HOUR, MINUTE, Time};
use kibar_core::urls;
use narrate::Narrator;

use crate::clock::on_tick;
use crate::error::Result;
use crate::fetch::{Done, Fetch};
use crate::gate::{Gate, Permit};
use crate::messages::{Fetched, Idle, ToHost, Trip};
use crate::net::Transport;
use crate::node::{Mode, Node, locked};
use crate::panics;
use crate::store::keys;

/// What all hosts work with.
pub struct Shared {
    pub node: Arc<Node>,
    pub gate: Gate,
    pub transport: Rc<dyn Transport>,
    /// Takes a result with a body to a parser, and any other straight to storage.
    pub pass_on: Box<dyn Fn(Fetched)>,
}

pub struct HostActor {
    name: String,
    machine: Host,
    shared: Rc<Shared>,
    scheduler: Recipient<Idle>,
    narrator: Narrator,
    in_flight: Option<Box<Flight>>,
    /// The stored lanes whose first job has left the queue and is not settled yet.
    lanes_out: BTreeSet<Lane>,
    unsettled: usize,
    handled: u64,
    timer: Option<SpawnHandle>,
    /// Whether it waits at the gate on behalf of a person, if it waits there.
    at_gate: Option<(bool, SpawnHandle)>,
    /// The lane whose first job is being worked on: a panic costs that job.
    working_on: Option<Lane>,
}

struct Flight {
    job: Job,
    began: Time,
    timed_by: Rule,
    permit: Permit,
}

impl Actor for HostActor {
    type Context = Context<Self>;
}

impl HostActor {
    pub fn new(name: String, shared: Rc<Shared>, scheduler: Recipient<Idle>) -> Self {
        let machine = shared.node.or_fail(shared.node.recall_host(&name)).unwrap_or_default();
        let narrator = Narrator::new(shared.node.clock.now());
        let (in_flight, lanes_out, unsettled, handled, timer, at_gate, working_on) = Default::default();
        Self {
            name,
            machine,
            shared,
            scheduler,
            narrator,
            in_flight,
            lanes_out,
            unsettled,
            handled,
            timer,
            at_gate,
            working_on,
        }
    }

    /// Takes in one event, then does whatever can be done now.
    fn step(&mut self, ctx: &mut Context<Self>, event: impl FnOnce(&mut Self) -> Result<Option<Permit>>) {
        let (name, node) = (self.name.clone(), self.shared.node.clone());
        let work = || event(self).and_then(|permit| self.advance(permit, ctx));
        match panics::contained("host", &name, work) {
            Some(result) => _ = node.or_fail(result),
            None => {
                node.or_fail(self.rebuild());
                self.wake_in(Duration::ZERO, ctx);
            }
        }
        match self.machine.queued() {
            0 => locked(&node.queued).remove(&name),
            queued => locked(&node.queued).insert(name, queued),
        };
    }

    /// After a panic: gives up the job at fault, and starts again from the stored state.
    fn rebuild(&mut self) -> Result<()> {
        let mut jobs = Vec::from_iter(self.working_on.take().and_then(|lane| self.machine.take(lane)));
        if jobs.is_empty() {
            jobs = self.machine.take_all(|_| true);
        }
        jobs.into_iter().for_each(|job| self.end(job, Outcome::Failed(Failure::Panic)));
        let stored = self.shared.node.recall_host(&self.name)?.state;
        self.machine.rebuild(stored, self.in_flight.is_some());
        Ok(())
    }

    fn advance(&mut self, mut permit: Option<Permit>, ctx: &mut Context<Self>) -> Result<()> {
        let node = self.shared.node.clone();
        let publishers = node.store.publishers();
        loop {
            let context = node.around(&publishers);
            match self.machine.next(&context) {
                Turn::Send(start) => {
                    let job = self.machine.first(start.lane).expect("a lane that was chosen has a job");
                    let (person_waits, is_slow) = (job.has_person_waiting(), self.machine.state.is_slow);
                    let Some(admitted) = permit.take().or_else(|| self.shared.gate.try_admit(is_slow)) else {
                        self.queue_at_gate(is_slow, person_waits, ctx);
                        return Ok(());
                    };
                    self.working_on = Some(start.lane);
                    panics::trip("host", &job.hop.url);
                    let prepared = request::prepare(&node, job)?;
                    self.working_on = None;
                    match prepared {
                        Ok(extras) => self.send(start, extras, admitted, ctx),
                        Err(outcome) => {
                            permit = Some(admitted);
                            self.end_first(start.lane, outcome);
                            continue;
                        }
                    }
                }
                Turn::End(lane, outcome) => {
                    self.end_first(lane, outcome);
                    continue;
                }
                Turn::Wait(wait) => {
                    self.narrator.waits(&node, &self.name, wait, self.machine.queued());
                    self.wake_in(on_tick(wait.until).since(context.now).min(HOUR), ctx);
                }
                Turn::Idle if self.unsettled == 0 && self.at_gate.is_none() => {
                    self.timer.take().map(|timer| ctx.cancel_future(timer));
                    self.scheduler.do_send(Idle { host: self.name.clone(), handled: self.handled });
                }
                Turn::Idle | Turn::Busy => {}
            }
            return Ok(());
        }
    }

    /// An actor has one timer at most, since every wake polls all that it has.
    fn wake_in(&mut self, wait: Duration, ctx: &mut Context<Self>) {
        self.timer.take().map(|timer| ctx.cancel_future(timer));
        self.timer = Some(ctx.run_later(wait, |this, ctx| {
            this.timer = None;
            this.step(ctx, |_| Ok(None));
        }));
    }

    fn queue_at_gate(&mut self, is_slow: bool, person_waits: bool, ctx: &mut Context<Self>) {
        // A person does not queue behind this host's own wait for a probe, or for a slow host's permit.
        if self.at_gate.is_some_and(|(for_person, _)| for_person || !person_waits) {
            return;
        }
        self.at_gate.take().map(|(_, earlier)| ctx.cancel_future(earlier));
        log::log!(self.shared.node.trace_level(&self.name), host = self.name.as_str(), is_slow; "waits for a permit");
        let shared = self.shared.clone();
        let admission = async move { shared.gate.admit(is_slow, person_waits).await };
        let waiting = ctx.spawn(admission.into_actor(self).map(|admitted, this, ctx| {
            this.at_gate = None;
            this.step(ctx, |this| {
                let Err(wait) = admitted else { return Ok(admitted.ok()) };
                let is_serving = this.shared.node.mode == Mode::Serve;
                for job in this.machine.take_all(|job| !is_serving || job.has_person_waiting()) {
                    this.end(job, Outcome::Postponed(wait));
                }
                Ok(None)
            });
        }));
        self.at_gate = Some((person_waits, waiting));
    }

    fn send(&mut self, start: Start, extras: request::Extras, permit: Permit, ctx: &mut Context<Self>) {
        let (node, now) = (&self.shared.node, self.shared.node.clock.now());
        let Some(job) = self.machine.start(start, now) else { return };
        self.narrator.sends(node, &self.name, &job, start.timed_by.rule, self.machine.queued());
        let mut stats = locked(&node.stats);
        stats.in_flight += 1;
        if matches!(job.task, Task::Poll(_)) && job.hop.count == 0 {
            stats.count_lag(now.since(job.due.until.max(node.clock.began())), now);
        }
        drop(stats);
        let request = request::build(node, &job, extras);
        Fetch::new(&job, request, &node.config, self.shared.transport.clone(), ctx.address().recipient()).start();
        self.lanes_out.insert(job.lane());
        self.in_flight = Some(Box::new(Flight { job, began: now, timed_by: start.timed_by.rule, permit }));
    }

    fn land(&mut self, flight: Flight, mut outcome: Outcome) {
        let (Flight { job, began, timed_by, permit }, node) = (flight, &self.shared.node);
        let (now, policy) = (node.clock.now(), node.config.policy_for(&job.hop.url));
        let (status, error, bytes, retry_after) = match &outcome {
            Outcome::Answered(answer) => {
                (Some(answer.head.status), None, answer.body.len(), answer.head.retry_after(node.clock.wall()))
            }
            Outcome::Failed(failure) => (None, Some(failure.to_string()), 0, None),
            Outcome::Denied(_) | Outcome::Postponed(_) => Default::default(),
        };
        let took = now.since(began);
        let (at, url, millis) = (node.clock.wall() - took, job.shown_url(), took.as_millis() as u64);
        let sent = Sent { at, url, kind: job.kind, status, error, bytes: bytes as u64, millis, rule: timed_by };
        let mut stats = locked(&node.stats);
        stats.in_flight -= 1;
        stats.count_request(&sent, now);
        drop(stats);
        if self.shared.gate.excuses(&self.name, &outcome) && !job.has_person_waiting() {
            outcome = Outcome::Postponed(Wait::new(now + policy.interval.0.min(5 * MINUTE), Rule::Offline));
        }
        let is_refusal = status.is_some_and(|status| is_refusal(status, job.kind, &policy));
        let retry_after = retry_after.filter(|_| is_refusal || status == Some(503));
        let before = self.machine.state.backoff.clone();
        let ended = Ended { at: now, took, timeout: node.config.network.timeout.0, retry_after, jitter: node.jitter() };
        self.machine.finish(&job, &outcome, ended, &policy);
        self.narrator.landed(node, &self.name, &sent, &before, &self.machine.state.backoff);
        let (state, is_refusal) = (self.machine.state.clone(), is_refusal || retry_after.is_some());
        let trip = Some(Box::new(Trip { sent, ended: now, retry_after, state, is_refusal }));
        self.pass_on(Fetched { trip, _permit: Some(permit), ..Fetched::new(Some(self.name.clone()), job, outcome) });
    }

    fn end_first(&mut self, lane: Lane, outcome: Outcome) {
        if let Some(job) = self.machine.take(lane) {
            self.end(job, outcome);
        }
    }

    /// Ends a job without a request.
    fn end(&mut self, job: Job, outcome: Outcome) {
        self.narrator.passes_over(&self.shared.node, &self.name, &job, &outcome);
        self.lanes_out.insert(job.lane());
        self.pass_on(Fetched::new(Some(self.name.clone()), job, outcome));
    }

    fn pass_on(&mut self, fetched: Fetched) {
        self.unsettled += 1;
        (self.shared.pass_on)(fetched);
    }

    fn accept(&mut self, job: Job) -> Result<()> {
        self.shared.node.recall_robots(&mut self.machine, &job.hop.url)?;
        self.machine.push(job);
        Ok(())
    }

    /// Holds the job that is now first in a stored lane.
    fn read_lane(&mut self, lane: Lane) -> Result<()> {
        if self.lanes_out.contains(&lane) || !Lane::STORED.contains(&lane) {
            return Ok(());
        }
        self.machine.take(lane);
        self.shared.node.store.first(&keys::lane(&self.name, lane))?.map_or(Ok(()), |(_, job)| self.accept(job))
    }

    fn receive(&mut self, message: ToHost) -> Result<()> {
        match message {
            ToHost::Job(job) => self.accept(*job)?,
            ToHost::Stored(lane) => self.read_lane(lane)?,
            ToHost::Robots(url, Ok(copy)) => self.machine.learn_robots(urls::origin(&url), *copy),
            ToHost::Robots(url, Err(wait)) => {
                for job in self.machine.abandon_robots(&urls::origin(&url)) {
                    self.end(job, Outcome::Postponed(wait));
                }
            }
            ToHost::Settled(lane) => {
                self.unsettled -= 1;
                if let Some(lane) = lane {
                    self.lanes_out.remove(&lane);
                    self.read_lane(lane)?;
                }
            }
            ToHost::Reset(version) => {
                let state = &mut self.machine.state;
                (state.backoff, state.version) = (Backoff::default(), state.version.max(version));
            }
            ToHost::Reconsider => self.narrator.knows(&self.shared.node, &self.name, &self.machine),
        }
        Ok(())
    }
}

impl Handler<ToHost> for HostActor {
    type Result = ();

    fn handle(&mut self, message: ToHost, ctx: &mut Context<Self>) {
        self.handled += 1;
        let is_first = self.handled == 1;
        self.step(ctx, |this| {
            this.receive(message)?;
            if is_first {
                this.narrator.knows(&this.shared.node, &this.name, &this.machine);
            }
            Ok(None)
        });
    }
}

impl Handler<Done> for HostActor {
    type Result = ();

    fn handle(&mut self, Done(outcome): Done, ctx: &mut Context<Self>) {
        self.step(ctx, |this| {
            if let Some(flight) = this.in_flight.take() {
                this.land(*flight, outcome);
            }
            Ok(None)
        });
    }
}
