//! The scheduler actor: owns when each source is due, and alone starts and retires host actors.

mod other_nodes;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, Recipient, ResponseFuture, SpawnHandle};
use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::NodeMessage;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Lane, Task};
use kibar_core::model::mode::Mode;
use kibar_core::outcome::slots::Slot;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::State;
use kibar_core::state::effects::Followup;
use kibar_core::time::{SECOND, Time};
use tokio::sync::oneshot;

use crate::clock::on_tick;
use crate::crawl::agenda::Agenda;
use crate::crawl::host::{HostActor, HostServices};
use crate::crawl::messages::{Ping, Sweep, ToHost, ToScheduler};
use crate::error::Result;

/// Sources handed out before the hosts get to run.
const SLICE: usize = 256;

pub struct Scheduler {
    services: Rc<HostServices>,
    storage: Recipient<Sweep>,
    /// A stale slot is passed over when it comes up.
    heap: BinaryHeap<Reverse<Slot>>,
    polling: HashSet<SourceId>,
    /// The commands that wait for the end of a source's poll.
    await_poll: HashMap<SourceId, Vec<oneshot::Sender<()>>>,
    hosts: HashMap<String, RunningHost>,
    is_crawling: bool,
    next_sweep: Option<Time>,
    is_sweeping: bool,
    timer: Option<(Time, SpawnHandle)>,
    await_quiet: Vec<oneshot::Sender<()>>,
    /// The latest that have come through the store, newest first.
    received_inquiries: VecDeque<Task>,
}

struct RunningHost {
    actor: Addr<HostActor>,
    shard: Lease,
    messages_sent: u64,
}

/// From the engine to the scheduler.
#[derive(Message)]
#[rtype(result = "()")]
pub enum Order {
    /// From now on, keep track of what becomes due. The agenda is read after this, so nothing falls between.
    Begin,
    /// Poll these sources, and serve these stored lanes.
    Crawl(Agenda),
    Tell(String, ToHost),
    /// For every running host.
    TellAll(HostMessage),
    /// Put a refreshed source's poll first, and answer when it has ended or cannot be sent now.
    Hurry(SourceId, oneshot::Sender<()>),
    /// Answer when nothing is due and no host is running.
    AwaitQuiet(oneshot::Sender<()>),
    /// Act on these messages from other nodes.
    Receive(Vec<NodeMessage>),
    /// Have the hosts of the shards that are leaving this node finish.
    LetGo,
    /// The node holds no lease any more, so nothing that it has scheduled counts.
    Forget,
}

/// Sends nothing more, and answers when all that was sent is stored.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Drain;

/// Answers when all that has been sent is stored. It is for while the settings let nothing be sent.
#[derive(Message)]
#[rtype(result = "()")]
pub struct AwaitStored;

impl Actor for Scheduler {
    type Context = Context<Self>;
}

impl Scheduler {
    pub fn new(services: Rc<HostServices>, storage: Recipient<Sweep>) -> Self {
        Self {
            services,
            storage,
            heap: BinaryHeap::new(),
            polling: HashSet::new(),
            await_poll: HashMap::new(),
            hosts: HashMap::new(),
            is_crawling: false,
            next_sweep: None,
            is_sweeping: false,
            timer: None,
            await_quiet: Vec::new(),
            received_inquiries: VecDeque::new(),
        }
    }

    fn is_serving(&self) -> bool {
        self.services.settings.mode == Mode::Serve
    }

    fn tell(&mut self, host: String, message: HostMessage) {
        self.deliver(host, ToHost { message, handled: None });
    }

    fn tell_all(&mut self, message: &HostMessage) {
        for host in Vec::from_iter(self.hosts.keys().cloned()) {
            self.tell(host, message.clone());
        }
    }

    /// Starts the host's actor if it is not running, unless the host is another node's.
    fn deliver(&mut self, host: String, message: ToHost) {
        let shard = Lease::of_host(&host);
        let running = match (self.services.share.hold(shard), self.hosts.entry(host)) {
            (Some(hold), entry) => entry.or_insert_with_key(|host| RunningHost {
                actor: HostActor::new(host.clone(), hold, self.services.clone()).start(),
                shard,
                messages_sent: 0,
            }),
            (None, Entry::Occupied(leaving)) if other_nodes::is_for_leaving_host(&message.message) => {
                leaving.into_mut()
            }
            (None, entry) => {
                let host = entry.key().clone();
                return self.forward(host, message.message);
            }
        };
        running.messages_sent += 1;
        running.actor.do_send(message);
    }

    /// Hands out what is due, and sets the one timer for what comes next.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        let now = self.services.clock.now();
        let dispatched = self.dispatch(now);
        let polls_at = self.services.shutdown.on_error(dispatched).flatten();
        let is_sweep_due = !self.is_sweeping && self.next_sweep.take_if(|at| *at <= now).is_some();
        if is_sweep_due && self.services.share.holds(Lease::EXPIRY) {
            self.is_sweeping = true;
            self.storage.do_send(Sweep);
        }
        let sweep_at = self.next_sweep.filter(|_| !self.is_sweeping);
        if let Some(at) = polls_at.into_iter().chain(sweep_at).min() {
            self.wake_by(at, now, ctx);
        }
        let mut stats = self.services.monitor.stats();
        stats.scheduled = self.heap.len();
        stats.queued = self.polling.len();
        stats.hosts = self.hosts.len();
        if self.hosts.is_empty() && !self.is_sweeping && self.heap.peek().is_none_or(|Reverse(slot)| slot.at > now) {
            for waiter in self.await_quiet.drain(..) {
                let _ = waiter.send(());
            }
        }
    }

    fn wake_by(&mut self, at: Time, now: Time, ctx: &mut Context<Self>) {
        if let Some((set_for, timer)) = self.timer {
            if set_for <= at {
                return;
            }
            ctx.cancel_future(timer);
        }
        let timer = ctx.run_later(at.since(now), |this, ctx| {
            this.timer = None;
            this.advance(ctx);
        });
        self.timer = Some((at, timer));
    }

    /// Returns when to come back.
    fn dispatch(&mut self, now: Time) -> Result<Option<Time>> {
        // The store cannot be read then, and the agenda is read anew afterwards.
        if self.services.share.outage().is_some() {
            self.heap.clear();
        }
        let is_due = |Reverse(slot): &Reverse<Slot>| slot.at <= now;
        if self.heap.peek().is_some_and(is_due) && self.services.gate.is_crowded() {
            return Ok(Some(now + SECOND));
        }
        let mut slots = Vec::new();
        while slots.len() < SLICE && self.heap.peek().is_some_and(is_due) {
            slots.extend(self.heap.pop().map(|Reverse(slot)| slot));
        }
        if !slots.is_empty() {
            let polls = |state: &mut State| Vec::from_iter(slots.iter().filter_map(|slot| slot.due_poll(state, now)));
            self.services.store.read(polls)?.into_iter().for_each(|job| self.start_poll(job));
        }
        Ok(self.heap.peek().map(|Reverse(slot)| if slot.at > now { on_tick(slot.at) } else { now }))
    }

    fn start_poll(&mut self, job: Box<Job>) {
        if let Task::Poll(source) = job.task
            && self.polling.insert(source)
        {
            self.tell(self.services.settings.config().owner_of(&job.hop.url), HostMessage::Job(job));
        }
    }

    fn hurry(&mut self, id: SourceId, waiter: oneshot::Sender<()>) -> Result<()> {
        let source = self.services.store.source(id)?.filter(|source| source.is_hurried);
        let job = source.and_then(|source| Some(source.job(source.due(&self.services.store.publishers())?)));
        let Some(job) = job.filter(|job| job.due.until <= self.services.clock.now()) else {
            let _ = waiter.send(());
            return Ok(());
        };
        let host = self.services.settings.config().owner_of(&job.hop.url);
        if !self.services.share.holds(Lease::of_host(&host)) {
            self.send_to_holder(&host, NodeMessage::Hurry(id));
            return Ok(());
        }
        let message = if self.polling.insert(id) { HostMessage::Job(Box::new(job)) } else { HostMessage::Hurry(id) };
        self.tell(host, message);
        let waiters = self.await_poll.entry(id).or_default();
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(waiter);
        Ok(())
    }

    fn schedule_poll(&mut self, source: SourceId, at: Time) {
        if self.is_crawling && (self.is_serving() || at <= self.services.clock.now()) {
            self.heap.push(Reverse(Slot { at, rank: 0, source, is_early: false }));
        }
    }

    /// A single round leaves to the next what was not due when it began.
    fn schedule_sweep(&mut self, at: Time) {
        if self.is_crawling && (self.is_serving() || at <= self.services.clock.began()) {
            self.next_sweep = Some(self.next_sweep.map_or(at, |next| next.min(at)));
        }
    }

    fn follow(&mut self, followup: Followup) {
        match followup {
            Followup::SourceDue(id, at) => self.schedule_poll(id, at),
            Followup::PollEnded(id, next) => {
                self.polling.remove(&id);
                for waiter in self.await_poll.remove(&id).unwrap_or_default() {
                    let _ = waiter.send(());
                }
                if let Some(at) = next.filter(|_| self.is_serving()) {
                    self.schedule_poll(id, at);
                }
            }
            // What waits on disk is for a run to fetch, but for the icon of an `add`.
            Followup::Tell(_, HostMessage::Queued(lane)) if !self.is_crawling && lane != Lane::FirstIcons => {}
            Followup::Tell(host, message) => self.tell(host, message),
            Followup::ReconsiderAll => self.tell_all(&HostMessage::Reconsider),
            Followup::SweepAt(at) => self.schedule_sweep(at),
        }
    }
}

impl Handler<ToScheduler> for Scheduler {
    type Result = ();

    fn handle(&mut self, message: ToScheduler, ctx: &mut Context<Self>) {
        match message {
            ToScheduler::Followups(followups) => followups.into_iter().for_each(|followup| self.follow(followup)),
            ToScheduler::Swept(next) => {
                self.is_sweeping = false;
                if let Some(at) = next {
                    self.schedule_sweep(at);
                }
            }
            // An actor stops when its address is dropped. A host that has been told more since is not idle after all.
            ToScheduler::Idle { host, handled } => {
                if self.hosts.get(&host).is_none_or(|running| running.messages_sent != handled) {
                    return;
                }
                self.hosts.remove(&host);
            }
        }
        self.advance(ctx);
    }
}

impl Handler<Order> for Scheduler {
    type Result = ();

    fn handle(&mut self, order: Order, ctx: &mut Context<Self>) {
        match order {
            Order::Begin => self.is_crawling = true,
            Order::Crawl(Agenda { slots, lanes, .. }) => {
                self.heap.append(&mut slots.into_iter().map(Reverse).collect());
                self.next_sweep = Some(Time::default());
                // Sources go first, so that a host knows of its polls when it picks its first turn.
                self.advance(ctx);
                for (host, lane) in lanes {
                    self.tell(host, HostMessage::Queued(lane));
                }
            }
            Order::Tell(host, message) => self.deliver(host, message),
            Order::Hurry(source, waiter) => {
                let hurried = self.hurry(source, waiter);
                self.services.shutdown.on_error(hurried);
            }
            Order::TellAll(message) => self.tell_all(&message),
            Order::Receive(messages) => messages.into_iter().for_each(|message| self.receive(message)),
            Order::LetGo => self.let_go(),
            Order::Forget => self.forget(),
            Order::AwaitQuiet(waiter) => self.await_quiet.push(waiter),
        }
        self.advance(ctx);
    }
}

impl Handler<Drain> for Scheduler {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Drain, _: &mut Context<Self>) -> Self::Result {
        self.is_crawling = false;
        self.heap.clear();
        self.services.gate.close();
        let services = self.services.clone();
        Box::pin(async move { services.gate.drained().await })
    }
}

impl Handler<AwaitStored> for Scheduler {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: AwaitStored, _: &mut Context<Self>) -> Self::Result {
        let services = self.services.clone();
        Box::pin(async move { services.gate.drained().await })
    }
}

impl Handler<Ping> for Scheduler {
    type Result = ();

    fn handle(&mut self, _: Ping, _: &mut Self::Context) {}
}
