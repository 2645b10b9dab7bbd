//! One host's events, and the turns that follow from them.

mod handover;
mod sending;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use kibar_core::http::Failure;
use kibar_core::model::job::{Job, Lane, Outcome, Task};
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::JobResult;
use kibar_core::outcome::hosts::HostChange;
use kibar_core::outcome::request::prepare;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::politeness::host::{Host, Turn};
use kibar_core::politeness::own_fault::OwnFaults;
use kibar_core::politeness::robots::RobotsAnswer;
use kibar_core::time::{HOUR, SECOND};
use kibar_core::urls;
use sending::InFlight;
use url::Url;

use super::connection::HostConnection;
use super::outbox::Outbox;
use super::robots;
use super::services::HostServices;
use crate::clock::on_tick;
use crate::crawl::fetch::Done;
use crate::crawl::gate::PermitRequest;
use crate::crawl::messages::{ToHost, ToScheduler};
use crate::crawl::permits::Permit;
use crate::error::Result;
use crate::net::KeptConnection;
use crate::observe::host_log::HostLog;
use crate::observe::panics;
use crate::settings::Settings;
use crate::share::Hold;
use crate::stored_hosts;

const ASK_SHARE_EVERY: Duration = Duration::from_millis(100);

pub struct HostActor {
    name: String,
    machine: Host,
    /// Keeps the host's shard with this node for as long as the actor lives.
    hold: Hold,
    services: Rc<HostServices>,
    /// Those that were in force when its latest event began.
    settings: Arc<Settings>,
    outbox: Outbox,
    log: HostLog,
    in_flight: Option<Box<InFlight>>,
    connection: HostConnection,
    /// The stored lanes whose first job has left the queue and is not committed yet.
    busy_lanes: BTreeSet<Lane>,
    messages_handled: u64,
    timer: Option<SpawnHandle>,
    at_gate: Option<AtGate>,
    /// A copy of the job that is being worked on: a panic costs that job.
    working_on: Option<Job>,
    own_faults: OwnFaults,
    last_own_fault: Option<Failure>,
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
    pub fn new(name: String, hold: Hold, services: Rc<HostServices>) -> Self {
        let settings = services.settings.get();
        let recalled = stored_hosts::host(&*services.store, &settings.config, &settings.former_owners, &name);
        Self {
            machine: services.shutdown.on_error(recalled).unwrap_or_default(),
            outbox: Outbox::new(name.clone(), services.clone()),
            log: HostLog::new(name.clone(), services.monitor.clone(), services.clock.now()),
            connection: HostConnection::new(KeptConnection::new(services.kept_connections.clone())),
            name,
            hold,
            services,
            settings,
            in_flight: None,
            busy_lanes: BTreeSet::new(),
            messages_handled: 0,
            timer: None,
            at_gate: None,
            working_on: None,
            own_faults: OwnFaults::default(),
            last_own_fault: None,
        }
    }

    /// Takes in one event, which may bring a permit, then does whatever can be done now.
    fn step(&mut self, ctx: &mut Context<Self>, event: impl FnOnce(&mut Self) -> Result<Option<Permit>>) {
        let name = self.name.clone();
        let work = || self.follow_settings().and_then(|()| event(self)).and_then(|permit| self.advance(permit, ctx));
        let stepped =
            panics::contained("host", &name, work).or_else(|| panics::contained("host", &name, || self.recover(ctx)));
        self.services.shutdown.on_error(stepped.transpose());
        self.services.monitor.set_queued(name, self.machine.queued());
    }

    /// After a panic: gives up the job at fault, and keeps the others.
    fn recover(&mut self, ctx: &mut Context<Self>) -> Result<()> {
        self.machine.recover(self.in_flight.is_some());
        let at_fault = self.working_on.take().or_else(|| self.job_that_cannot_be_judged());
        self.wake_in(if at_fault.is_some() { Duration::ZERO } else { 5 * SECOND }, ctx);
        let Some(job) = at_fault else { return Ok(()) };
        self.machine.take_all(|queued| *queued == job);
        self.end_unsent(job, Outcome::Failed(Failure::Panic))
    }

    fn job_that_cannot_be_judged(&self) -> Option<Job> {
        let publishers = self.services.store.publishers();
        let context = self.services.context(&self.settings, &publishers, &self.hold);
        let panics = |job: &&Job| panics::contained("host", &self.name, || self.machine.judge(job, &context)).is_none();
        self.machine.firsts().find(panics).cloned()
    }

    fn advance(&mut self, mut permit: Option<Permit>, ctx: &mut Context<Self>) -> Result<()> {
        let services = self.services.clone();
        let publishers = services.store.publishers();
        let settings = self.settings.clone();
        loop {
            if self.hold.is_leaving() {
                self.let_go(ctx);
            }
            let context = services.context(&settings, &publishers, &self.hold);
            let now = context.now;
            let turn = self.machine.next(&context);
            if !self.machine.keeps_connection(&turn, !self.outbox.is_all_committed()) {
                self.connection.close(ctx);
            }
            match turn {
                Turn::Send(_) if !settings.is_sending => {}
                Turn::Send(_) if !services.share.may_send() => self.wake_in(ASK_SHARE_EVERY, ctx),
                Turn::Send(start) => {
                    let job = self.machine.first(start.lane).expect("a lane that was chosen has a job");
                    let Some(admitted) = permit.take().or_else(|| services.gate.try_admit(self.machine.state.is_slow))
                    else {
                        self.queue_at_gate(job.has_person_waiting(), ctx);
                        return Ok(());
                    };
                    self.working_on = Some(job.clone());
                    panics::trip("host", &job.hop.url);
                    let prepared = services.store.read(|state| prepare(state, context.config, job, now))?;
                    match prepared {
                        Ok(extras) => {
                            self.send(start, extras, admitted, ctx);
                            self.working_on = None;
                        }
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

    /// One timer serves all its waits, since every wake polls all that it has.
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
        let contact = self.machine.state.contact;
        let request = PermitRequest { host: self.name.clone(), contact, is_slow, person_waits: is_for_person };
        let admission = async move { services.gate.admit(&request).await };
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

    fn end_first(&mut self, lane: Lane, outcome: Outcome) -> Result<()> {
        self.machine.take(lane).map_or(Ok(()), |job| self.end_unsent(job, outcome))
    }

    fn end_unsent(&mut self, job: Job, outcome: Outcome) -> Result<()> {
        self.working_on = None;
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
        let answer = RobotsAnswer::of(outcome, &job.hop, retry_after, self.services.clock.now());
        if answer.is_err() && job.hop.count > 0 && self.settings.config.owner_of(url) == self.name {
            self.recall_robots(url)?;
            self.outbox.report(robots::resume_at(&mut self.machine, url, job.hop.clone()), None);
        }
        self.tell_owner(url, HostMessage::Robots(url.clone(), answer))
    }

    fn tell_owner(&mut self, url: &Url, message: HostMessage) -> Result<()> {
        let owner = self.settings.config.owner_of(url);
        if owner == self.name {
            return self.receive(message);
        }
        self.outbox.tell_other_host(owner, message);
        Ok(())
    }

    fn receive(&mut self, message: HostMessage) -> Result<()> {
        let now = self.services.clock.now();
        match message {
            HostMessage::Job(job) if self.owns(&job) => self.accept(*job)?,
            HostMessage::Job(job) => self.pass_on(*job),
            HostMessage::Queued(lane) => self.read_lane(lane)?,
            HostMessage::Robots(url, Ok(answer)) => {
                self.recall_robots(&url)?;
                self.outbox.report(robots::learn(&mut self.machine, &url, answer, &self.services, &self.log), None);
            }
            HostMessage::Robots(url, Err(wait)) => {
                for job in self.machine.abandon_robots(&urls::origin(&url)) {
                    // A person is told what the fault is.
                    let cause =
                        self.last_own_fault.clone().filter(|_| wait.rule == Rule::OwnFault && job.has_person_waiting());
                    self.end_unsent(job, cause.map_or(Outcome::Postponed(wait), Outcome::Failed))?;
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
                self.machine.state.reset(now);
                self.log.reset();
                self.outbox.report(HostChange::Reset(self.machine.state.clone()), None);
            }
            HostMessage::Hurry(source) => self.machine.hurry(source),
            HostMessage::NodeLost => self.machine.forget_awaited_robots(),
            HostMessage::Reconsider => self.log.state(&self.machine, now),
        }
        Ok(())
    }

    fn accept(&mut self, job: Job) -> Result<()> {
        self.working_on = Some(job.clone());
        panics::trip("host-queue", &job.hop.url);
        self.recall_robots(&job.hop.url)?;
        self.machine.push(job);
        self.working_on = None;
        Ok(())
    }

    fn recall_robots(&mut self, url: &Url) -> Result<()> {
        stored_hosts::robots(&*self.services.store, &self.settings.config, &mut self.machine, url)
    }

    /// Holds the job that is now first in a stored lane.
    fn read_lane(&mut self, lane: Lane) -> Result<()> {
        if self.hold.is_leaving() || self.busy_lanes.contains(&lane) || !Lane::STORED.contains(&lane) {
            return Ok(());
        }
        self.machine.take(lane);
        self.services
            .store
            .first_queued(&self.name, lane)?
            .filter(|job| self.owns(job))
            .map_or(Ok(()), |job| self.accept(job))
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

    fn handle(&mut self, Done(outcome, permit): Done, ctx: &mut Context<Self>) {
        self.connection.start_timer(ctx);
        self.step(ctx, |this| {
            if let Some(in_flight) = this.in_flight.take() {
                this.working_on = Some(in_flight.job.clone());
                this.end_sent(*in_flight, outcome, permit)?;
                this.working_on = None;
            }
            Ok(None)
        });
    }
}
