//! One host's events, and the turns that follow from them.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use kibar_core::http::Failure;
use kibar_core::model::job::{Job, Lane, Outcome, Sent, Task};
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::hosts::HostChange;
use kibar_core::outcome::request::{Extras, prepare};
use kibar_core::outcome::{JobResult, Trip};
use kibar_core::politeness::host::backoff::{Backoff, Pushback};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::politeness::host::{Ended, Host, HostContext, Start, Turn};
use kibar_core::politeness::robots::RobotsAnswer;
use kibar_core::time::{HOUR, MINUTE, Time};
use kibar_core::urls;
use url::Url;

use super::outbox::Outbox;
use super::services::HostServices;
use super::{recall, request, robots};
use crate::clock::on_tick;
use crate::crawl::fetch::{Done, Fetch};
use crate::crawl::gate::Permit;
use crate::crawl::messages::{ToHost, ToScheduler};
use crate::error::Result;
use crate::observe::host_log::HostLog;
use crate::observe::panics;

pub struct HostActor {
    name: String,
    machine: Host,
    services: Rc<HostServices>,
    outbox: Outbox,
    log: HostLog,
    in_flight: Option<Box<InFlight>>,
    /// The stored lanes whose first job has left the queue and is not committed yet.
    busy_lanes: BTreeSet<Lane>,
    messages_handled: u64,
    timer: Option<SpawnHandle>,
    at_gate: Option<AtGate>,
    /// The lane whose first job is being worked on: a panic costs that job.
    working_on: Option<Lane>,
}

struct InFlight {
    job: Job,
    began: Time,
    timed_by: Rule,
    permit: Permit,
}

/// The host's wait for a permit.
struct AtGate {
    is_for_person: bool,
    future: SpawnHandle,
}

impl Actor for HostActor {
    type Context = Context<Self>;
}

impl HostActor {
    pub fn new(name: String, services: Rc<HostServices>) -> Self {
        let recalled = recall::host(&*services.store, &services.settings.config, &name);
        Self {
            machine: services.shutdown.on_error(recalled).unwrap_or_default(),
            outbox: Outbox::new(name.clone(), services.clone()),
            log: HostLog::new(name.clone(), services.monitor.clone(), services.clock.now()),
            name,
            services,
            in_flight: None,
            busy_lanes: BTreeSet::new(),
            messages_handled: 0,
            timer: None,
            at_gate: None,
            working_on: None,
        }
    }

    /// Takes in one event, which may bring a permit, then does whatever can be done now.
    fn step(&mut self, ctx: &mut Context<Self>, event: impl FnOnce(&mut Self) -> Result<Option<Permit>>) {
        let name = self.name.clone();
        let work = || event(self).and_then(|permit| self.advance(permit, ctx));
        let stepped = panics::contained("host", &name, work).unwrap_or_else(|| self.recover(ctx));
        self.services.shutdown.on_error(stepped);
        self.services.monitor.set_queued(name, self.machine.queued());
    }

    /// After a panic: gives up the job at fault, or all jobs if it is not known which that is.
    fn recover(&mut self, ctx: &mut Context<Self>) -> Result<()> {
        let jobs = match self.working_on.take().and_then(|lane| self.machine.take(lane)) {
            Some(job) => vec![job],
            None => self.machine.take_all(|_| true),
        };
        self.machine.recover(self.in_flight.is_some());
        self.wake_in(Duration::ZERO, ctx);
        jobs.into_iter().try_for_each(|job| self.end_unsent(job, Outcome::Failed(Failure::Panic)))
    }

    fn advance(&mut self, mut permit: Option<Permit>, ctx: &mut Context<Self>) -> Result<()> {
        let services = self.services.clone();
        let publishers = services.store.publishers();
        loop {
            let now = services.clock.now();
            let context = HostContext {
                config: &services.settings.config,
                publishers: &publishers,
                now,
                recovered_at: services.recovered_at,
                round_began: services.settings.round_began(&services.clock),
            };
            match self.machine.next(&context) {
                Turn::Send(start) => {
                    let job = self.machine.first(start.lane).expect("a lane that was chosen has a job");
                    let Some(admitted) = permit.take().or_else(|| services.gate.try_admit(self.machine.state.is_slow))
                    else {
                        self.queue_at_gate(job.has_person_waiting(), ctx);
                        return Ok(());
                    };
                    self.working_on = Some(start.lane);
                    panics::trip("host", &job.hop.url);
                    let prepared = services.store.read(|state| prepare(state, context.config, job, now))?;
                    self.working_on = None;
                    match prepared {
                        Ok(extras) => self.send(start, extras, admitted, ctx),
                        Err(outcome) => {
                            permit = Some(admitted);
                            self.end_first(start.lane, outcome)?;
                            continue;
                        }
                    }
                }
                Turn::End(lane, outcome) => {
                    self.end_first(lane, outcome)?;
                    continue;
                }
                Turn::Wait(wait) => {
                    self.log.waiting(wait, self.machine.queued(), now);
                    self.wake_in(on_tick(wait.until).since(now).min(HOUR), ctx);
                }
                Turn::Idle if self.outbox.is_all_committed() && self.at_gate.is_none() => {
                    self.cancel_timer(ctx);
                    services
                        .scheduler
                        .do_send(ToScheduler::Idle { host: self.name.clone(), handled: self.messages_handled });
                }
                Turn::Idle | Turn::Busy => {}
            }
            return Ok(());
        }
    }

    /// An actor has one timer at most, since every wake polls all that it has.
    fn wake_in(&mut self, wait: Duration, ctx: &mut Context<Self>) {
        self.cancel_timer(ctx);
        self.timer = Some(ctx.run_later(wait, |this, ctx| {
            this.timer = None;
            this.step(ctx, |_| Ok(None));
        }));
    }

    fn cancel_timer(&mut self, ctx: &mut Context<Self>) {
        if let Some(timer) = self.timer.take() {
            ctx.cancel_future(timer);
        }
    }

    fn queue_at_gate(&mut self, is_for_person: bool, ctx: &mut Context<Self>) {
        if let Some(earlier) = &self.at_gate {
            // A person does not queue behind this host's own wait for a probe, or for a slow host's permit.
            if earlier.is_for_person || !is_for_person {
                return;
            }
            ctx.cancel_future(earlier.future);
        }
        let is_slow = self.machine.state.is_slow;
        self.log.waiting_for_permit(is_slow);
        let services = self.services.clone();
        let admission = async move { services.gate.admit(is_slow, is_for_person).await };
        let future = ctx.spawn(admission.into_actor(self).map(|admitted, this, ctx| {
            this.at_gate = None;
            this.step(ctx, |this| match admitted {
                Ok(permit) => Ok(Some(permit)),
                Err(wait) => this.postpone_impatient_jobs(wait).map(|()| None),
            });
        }));
        self.at_gate = Some(AtGate { is_for_person, future });
    }

    /// Only the jobs of a node that keeps running wait for the disk or the network to come back.
    fn postpone_impatient_jobs(&mut self, wait: Wait) -> Result<()> {
        let is_serving = self.services.settings.mode == Mode::Serve;
        let jobs = self.machine.take_all(|job| !is_serving || job.has_person_waiting());
        jobs.into_iter().try_for_each(|job| self.end_unsent(job, Outcome::Postponed(wait)))
    }

    fn send(&mut self, start: Start, extras: Extras, permit: Permit, ctx: &mut Context<Self>) {
        let HostServices { settings, clock, monitor, transport, .. } = &*self.services;
        let now = clock.now();
        let timed_by = start.timed_by.rule;
        let Some(job) = self.machine.start(start, now) else { return };
        self.log.sending(&job, timed_by, self.machine.queued(), now);
        let lag = now.since(job.due.until.max(clock.began()));
        if job.kind.is_source() && lag > settings.config.policy.interval.0 {
            self.log.lagging(lag, timed_by, self.machine.queued(), now);
        }
        monitor.stats().in_flight += 1;
        if matches!(job.task, Task::Poll(_)) && job.hop.count == 0 {
            monitor.stats().count_lag(lag, now);
        }
        let request = request::build(&job, extras, settings, clock.wall());
        Fetch::new(&job, request, &settings.config, transport.clone(), ctx.address().recipient()).start();
        self.busy_lanes.insert(job.lane());
        self.in_flight = Some(Box::new(InFlight { job, began: now, timed_by, permit }));
    }

    fn end_sent(&mut self, InFlight { job, began, timed_by, permit }: InFlight, mut outcome: Outcome) -> Result<()> {
        let HostServices { settings, clock, monitor, gate, jitter, .. } = &*self.services;
        let now = clock.now();
        let took = now.since(began);
        let policy = settings.config.policy_for(&job.hop.url);
        let sent = Sent::new(&job, &outcome, timed_by, clock.wall() - took, took);
        monitor.stats().count_request(&sent, now);
        if gate.excuses(&self.name, &outcome) && !job.has_person_waiting() {
            outcome = Outcome::Postponed(Wait::new(now + policy.interval.0.min(5 * MINUTE), Rule::Offline));
        }
        let Pushback { is_refusal, retry_after } = Pushback::of(&outcome, job.kind, &policy, clock.wall());
        let before = self.machine.state.backoff.clone();
        let ended =
            Ended { at: now, took, timeout: settings.config.network.timeout.0, retry_after, jitter: jitter.draw() };
        self.machine.finish(&job, &outcome, ended, &policy);
        self.log.answered(&sent, &before, &self.machine.state.backoff, now);

        let change = HostChange::Request { sent, state: self.machine.state.clone(), is_refusal };
        if let Task::Robots(url) = &job.task {
            self.outbox.report(change, Some(permit));
            return self.conclude_robots(url, &job, &outcome, retry_after);
        }
        self.outbox.report_before_result(change);
        let trip = Trip { ended: now, retry_after, refusals: self.machine.state.backoff.host.clone(), is_refusal };
        let result = JobResult { trip: Some(trip), ..JobResult::new(Some(self.name.clone()), job, outcome) };
        self.outbox.send_result(result, Some(permit));
        Ok(())
    }

    fn end_first(&mut self, lane: Lane, outcome: Outcome) -> Result<()> {
        self.machine.take(lane).map_or(Ok(()), |job| self.end_unsent(job, outcome))
    }

    fn end_unsent(&mut self, job: Job, outcome: Outcome) -> Result<()> {
        self.log.not_sending(&job, &outcome);
        if let Task::Robots(url) = &job.task {
            return self.conclude_robots(url, &job, &outcome, None);
        }
        self.busy_lanes.insert(job.lane());
        self.outbox.send_result(JobResult::new(Some(self.name.clone()), job, outcome), None);
        Ok(())
    }

    /// One hop of the request for the robots.txt at `url` has ended. Either may belong to another host.
    fn conclude_robots(
        &mut self,
        url: &Url,
        job: &Job,
        outcome: &Outcome,
        retry_after: Option<Duration>,
    ) -> Result<()> {
        if let Some(next) = job.redirected(outcome) {
            return self.tell_owner(&next.hop.url.clone(), HostMessage::Job(Box::new(next)));
        }
        let answer = RobotsAnswer::of(outcome, &job.hop, retry_after);
        if answer.is_err() && job.hop.count > 0 && self.services.settings.config.owner_of(url) == self.name {
            self.recall_robots(url)?;
            self.outbox.report(robots::resume_at(&mut self.machine, url, job.hop.clone()), None);
        }
        self.tell_owner(url, HostMessage::Robots(url.clone(), answer))
    }

    fn tell_owner(&mut self, url: &Url, message: HostMessage) -> Result<()> {
        let owner = self.services.settings.config.owner_of(url);
        if owner == self.name {
            return self.receive(message);
        }
        self.outbox.tell_other_host(owner, message);
        Ok(())
    }

    fn receive(&mut self, message: HostMessage) -> Result<()> {
        let now = self.services.clock.now();
        match message {
            HostMessage::Job(job) => self.accept(*job)?,
            HostMessage::Queued(lane) => self.read_lane(lane)?,
            HostMessage::Robots(url, Ok(answer)) => {
                self.recall_robots(&url)?;
                self.outbox.report(robots::learn(&mut self.machine, &url, answer, &self.services, &self.log), None);
            }
            HostMessage::Robots(url, Err(wait)) => {
                for job in self.machine.abandon_robots(&urls::origin(&url)) {
                    self.end_unsent(job, Outcome::Postponed(wait))?;
                }
            }
            HostMessage::ExpireRobots(url) => {
                self.recall_robots(&url)?;
                if let Some(change) = robots::expire(&mut self.machine, &url, now) {
                    self.outbox.report(change, None);
                }
            }
            HostMessage::Committed(lane) => {
                self.outbox.note_committed();
                if let Some(lane) = lane {
                    self.busy_lanes.remove(&lane);
                    self.read_lane(lane)?;
                }
            }
            HostMessage::Reset => {
                self.machine.state.backoff = Backoff::default();
                self.log.reset();
                self.outbox.report(HostChange::Reset(self.machine.state.clone()), None);
            }
            HostMessage::Reconsider => self.log.state(&self.machine, now),
        }
        Ok(())
    }

    fn accept(&mut self, job: Job) -> Result<()> {
        self.recall_robots(&job.hop.url)?;
        self.machine.push(job);
        Ok(())
    }

    fn recall_robots(&mut self, url: &Url) -> Result<()> {
        recall::robots(&*self.services.store, &self.services.settings.config, &mut self.machine, url)
    }

    /// Holds the job that is now first in a stored lane.
    fn read_lane(&mut self, lane: Lane) -> Result<()> {
        if self.busy_lanes.contains(&lane) || !Lane::STORED.contains(&lane) {
            return Ok(());
        }
        self.machine.take(lane);
        self.services.store.first_queued(&self.name, lane)?.map_or(Ok(()), |job| self.accept(job))
    }
}

impl Handler<ToHost> for HostActor {
    type Result = ();

    fn handle(&mut self, ToHost { message, handled }: ToHost, ctx: &mut Context<Self>) {
        self.messages_handled += 1;
        self.step(ctx, |this| {
            this.receive(message)?;
            if this.messages_handled == 1 {
                this.log.state(&this.machine, this.services.clock.now());
            }
            Ok(None)
        });
        if let Some(handled) = handled {
            let _ = handled.send(());
        }
    }
}

impl Handler<Done> for HostActor {
    type Result = ();

    fn handle(&mut self, Done(outcome): Done, ctx: &mut Context<Self>) {
        self.step(ctx, |this| {
            if let Some(in_flight) = this.in_flight.take() {
                this.end_sent(*in_flight, outcome)?;
            }
            Ok(None)
        });
    }
}
