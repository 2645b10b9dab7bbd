//! One host's events, and the turns that follow from them.

mod admitting;
mod handover;
mod receiving;
mod sending;

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use kibar_core::http::Failure;
use kibar_core::model::job::{Job, Lane, Outcome, Task};

use kibar_core::outcome::JobResult;
use kibar_core::outcome::request::Prepared;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::politeness::host::{Host, HostContext, Turn};
use kibar_core::politeness::own_fault::OwnFaults;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::politeness::robots::RobotsAnswer;
use kibar_core::state::{Loaded, Tables};
use kibar_core::time::{HOUR, SECOND};
use url::Url;

use super::actor::sending::InFlight;
use super::connection::HostConnection;
use super::outbox::Outbox;
use super::platform::{PlatformTurn, SharedPlatform};
use super::services::HostServices;
use super::{Workload, robots};
use crate::clock::on_tick;

use crate::crawl::fetch::Done;
use crate::crawl::messages::{ToHost, ToScheduler};
use crate::crawl::permits::Permit;
use crate::leases::LeaseGuard;
use crate::net::KeptConnection;
use crate::observe::host_log::HostLog;
use crate::observe::panics;
use crate::settings::Settings;

const ASK_LEASES_EVERY: Duration = Duration::from_millis(100);

/// A host keeps one connection at most, so only this track uses it.
const CONNECTED_TRACK: usize = 0;

pub struct HostActor {
    name: String,
    machine: Host,
    /// An address has none.
    platform: Option<Rc<SharedPlatform>>,
    /// How many polls its platform takes it to hold.
    counted_polls: usize,
    /// Keeps the host's shard with this node for as long as the actor lives.
    guard: LeaseGuard,
    services: Rc<HostServices>,
    /// Those that were in force when its latest event began.
    settings: Arc<Settings>,
    outbox: Outbox,
    log: HostLog,
    /// The messages that it has not taken in yet, because the first needs rows from the store.
    pending: VecDeque<ToHost>,
    /// The origins whose stored robots.txt it has asked for. It is `None` until the host's own state is loaded.
    recalled_origins: Option<BTreeSet<String>>,
    /// actix still runs the timers that are due as a load begins. The host must decide nothing then.
    is_loading: bool,
    /// After a failed load it may not know of a pause, so it sends nothing.
    has_failed_to_load: bool,
    /// One for each busy track.
    in_flight: Vec<InFlight>,
    connection: HostConnection,
    /// The stored lanes whose first job has left the queue and is not committed yet.
    busy_lanes: BTreeSet<Lane>,
    timer: Option<SpawnHandle>,
    awaited_permit: Option<AwaitedPermit>,
    /// The job that is being worked on: a panic costs that job.
    working_on: Option<Job>,
    own_faults: OwnFaults,
    last_own_fault: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Haste {
    Scheduled,
    Refresh,
    PersonWaits,
}

struct AwaitedPermit {
    haste: Haste,
    future: SpawnHandle,
}

/// What an event brings toward the next request.
#[derive(Default)]
struct Ready {
    permit: Option<Permit>,
    platform_turn: Option<PlatformTurn>,
    /// What the store has just said about a job.
    prepared: Option<(Job, Prepared)>,
}

impl Actor for HostActor {
    type Context = Context<Self>;
}

impl HostActor {
    pub fn new(name: String, guard: LeaseGuard, workload: Rc<Workload>, services: Rc<HostServices>) -> Self {
        Self {
            machine: Host::default(),
            platform: services.platforms.of_host(&name, &services.node),
            outbox: Outbox { host: name.clone(), services: services.clone(), workload },
            log: HostLog::new(name.clone(), services.node.monitor.clone(), services.node.clock.now()),
            connection: HostConnection::new(KeptConnection::new(services.kept_connections.clone())),
            settings: services.node.settings.get(),
            name,
            guard,
            services,
            pending: VecDeque::new(),
            recalled_origins: None,
            is_loading: false,
            has_failed_to_load: false,
            counted_polls: 0,
            in_flight: Vec::new(),
            busy_lanes: BTreeSet::new(),
            timer: None,
            awaited_permit: None,
            working_on: None,
            own_faults: OwnFaults::default(),
            last_own_fault: None,
        }
    }

    /// Takes in one event, then does whatever can be done now.
    fn step(&mut self, ctx: &mut Context<Self>, event: impl FnOnce(&mut Self, &mut Ready)) {
        let name = self.name.clone();
        self.outbox.workload.is_idle.set(false);
        let work = || {
            let mut ready = Ready::default();
            self.follow_settings();
            event(self, &mut ready);
            self.advance(ready, ctx);
        };
        if panics::contained("host", &name, work).is_none() {
            panics::contained("host", &name, || self.recover(ctx));
        }
        self.services.node.monitor.set_queued(name, self.machine.queued());
        if let Some(platform) = &self.platform {
            let polls = self.machine.queued_polls();
            platform.recount(std::mem::replace(&mut self.counted_polls, polls), polls);
        }
    }

    /// What the state machine needs to know of the node now.
    fn context<'a>(&self, settings: &'a Settings, publishers: &'a Publishers) -> HostContext<'a> {
        let clock = &self.services.node.clock;
        HostContext {
            config: &settings.config,
            publishers,
            now: clock.now(),
            recovered_at: settings.recovered_at.max(self.guard.recovered_at),
            round_began: settings.round_began(clock),
            platform: self.platform.as_ref().map(|platform| platform.state().pause()).unwrap_or_default(),
        }
    }

    fn look_again(&mut self, ctx: &mut Context<Self>) {
        self.step(ctx, |_, _| {});
    }

    /// Asks the loader, and takes in the answer as the very next event. Other hosts go on meanwhile.
    fn load<T: Send + 'static>(
        &mut self,
        ctx: &mut Context<Self>,
        question: impl FnMut(&Tables) -> Loaded<T> + Send + 'static,
        take_in: impl FnOnce(&mut Self, Option<T>, &mut Ready) + 'static,
    ) {
        self.is_loading = true;
        ctx.wait(self.services.loader.read(question).into_actor(self).map(|answer, this, ctx| {
            this.is_loading = false;
            this.has_failed_to_load |= answer.is_none();
            this.step(ctx, |this, ready| take_in(this, answer, ready));
        }));
    }

    /// After a panic: gives up the job at fault, and keeps the others.
    fn recover(&mut self, ctx: &mut Context<Self>) {
        self.machine.recover(self.in_flight.iter().map(|request| request.track));
        let at_fault = self.working_on.take().or_else(|| self.job_that_cannot_be_judged());
        self.wake_in(if at_fault.is_some() { Duration::ZERO } else { 5 * SECOND }, ctx);
        if let Some(job) = at_fault {
            self.machine.take_all(|queued| *queued == job);
            self.end_unsent(job, Outcome::Failed(Failure::Panic));
        }
    }

    fn job_that_cannot_be_judged(&self) -> Option<Job> {
        let publishers = self.services.node.store.publishers();
        let context = self.context(&self.settings, &publishers);
        let panics = |job: &&Job| panics::contained("host", &self.name, || self.machine.judge(job, &context)).is_none();
        self.machine.firsts().find(panics).cloned()
    }

    fn advance(&mut self, mut ready: Ready, ctx: &mut Context<Self>) {
        let services = self.services.clone();
        let publishers = services.node.store.publishers();
        let settings = self.settings.clone();
        while !self.is_loading && self.take_in_pending(ctx).is_continue() {
            if self.guard.is_leaving() {
                self.let_go(ctx);
            }
            let context = self.context(&settings, &publishers);
            let turn = self.machine.next(&context);
            if !self.machine.keeps_connection(&turn, self.outbox.workload.has_open()) {
                self.connection.close(ctx);
            }
            match turn {
                Turn::Send(_) if !settings.is_sending || self.has_failed_to_load => {}
                Turn::Send(_) if !services.node.leases.may_send() => self.wake_in(ASK_LEASES_EVERY, ctx),
                Turn::Send(start) => {
                    if self.try_to_send(start, &context, &mut ready, ctx).is_continue() {
                        continue;
                    }
                }
                Turn::End(lane, outcome) => {
                    self.end_first(lane, outcome);
                    continue;
                }
                Turn::Wait(wait) => {
                    self.log.waiting(wait, self.machine.queued(), context.now);
                    self.wake_in(on_tick(wait.until).since(context.now).min(HOUR), ctx);
                }
                Turn::Idle if self.awaited_permit.is_none() => self.rest(ctx),
                Turn::Idle | Turn::Busy => {}
            }
            return;
        }
    }

    /// The scheduler retires a host that is idle as soon as all that it has handed on is committed.
    fn rest(&mut self, ctx: &mut Context<Self>) {
        self.cancel_timer(ctx);
        self.connection.cancel_timer(ctx);
        self.outbox.workload.is_idle.set(true);
        if self.outbox.workload.is_done() {
            self.services.scheduler.do_send(ToScheduler::Idle(self.name.clone()));
        }
    }

    /// One timer serves all its waits, since every wake polls all that it has.
    fn wake_in(&mut self, wait: Duration, ctx: &mut Context<Self>) {
        self.cancel_timer(ctx);
        self.timer = Some(ctx.run_later(wait, |this, ctx| {
            this.timer = None;
            this.look_again(ctx);
        }));
    }

    fn cancel_timer(&mut self, ctx: &mut Context<Self>) {
        if let Some(timer) = self.timer.take() {
            ctx.cancel_future(timer);
        }
    }

    fn end_first(&mut self, lane: Lane, outcome: Outcome) {
        if let Some(job) = self.machine.take(lane) {
            self.end_unsent(job, outcome);
        }
    }

    fn end_unsent(&mut self, job: Job, outcome: Outcome) {
        self.log.not_sending(&job, &outcome);
        if let Task::Robots(url) = &job.task {
            return self.conclude_robots(url, &job, &outcome, None);
        }
        self.busy_lanes.insert(job.lane());
        self.outbox.send_result(JobResult::new(Some(self.name.clone()), job, outcome), None);
    }

    /// One hop of the request for the robots.txt at `url` has ended. Either may belong to another host.
    fn conclude_robots(&mut self, url: &Url, job: &Job, outcome: &Outcome, retry_after: Option<Duration>) {
        if let Some(next) = job.redirected(outcome) {
            return self.tell_owner(&next.hop.url.clone(), HostMessage::Job(Box::new(next)));
        }
        let answer = RobotsAnswer::of(outcome, &job.hop, retry_after, self.services.node.clock.now());
        if answer.is_err() && job.hop.count > 0 && self.owns(url) {
            self.outbox.report(robots::resume_at(&mut self.machine, url, job.hop.clone()), None);
        }
        self.tell_owner(url, HostMessage::Robots(url.clone(), answer));
    }

    fn tell_owner(&mut self, url: &Url, message: HostMessage) {
        if !self.owns(url) {
            self.outbox.tell_other_host(self.settings.config.owner_of(url), message);
        } else if self.has_rows_for(&message) {
            self.receive(message);
        } else {
            self.pending.push_back(message.into());
        }
    }

    /// A job may have been addressed before a change of `shared`.
    fn owns(&self, url: &Url) -> bool {
        self.settings.config.owner_of(url) == self.name
    }
}

impl Handler<ToHost> for HostActor {
    type Result = ();

    fn handle(&mut self, message: ToHost, ctx: &mut Context<Self>) {
        self.outbox.workload.finish();
        self.step(ctx, |this, _| this.pending.push_back(message));
    }
}

impl Handler<Done> for HostActor {
    type Result = ();

    fn handle(&mut self, Done { track, outcome, permit }: Done, ctx: &mut Context<Self>) {
        if track == CONNECTED_TRACK {
            self.connection.start_timer(ctx);
        }
        self.step(ctx, |this, _| {
            if let Some(place) = this.in_flight.iter().position(|request| request.track == track) {
                let in_flight = this.in_flight.swap_remove(place);
                this.end_sent(in_flight, outcome, permit);
            }
        });
    }
}
