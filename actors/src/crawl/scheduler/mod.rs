//! The scheduler actor: owns when each source is due, and alone starts and retires host actors.

mod loading;
mod other_nodes;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, Recipient, ResponseFuture, SpawnHandle};
use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::NodeMessage;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Lane, Task};
use kibar_core::outcome::slots::Slot;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::effects::Followup;
use kibar_core::time::Time;
use tokio::sync::oneshot;

use super::agenda::Agenda;
use super::host::{HostActor, HostServices, Workload};
use super::messages::{Ping, Sweep, ToHost, ToScheduler};
use crate::node::Node;

pub struct Scheduler {
    node: Arc<Node>,
    services: Rc<HostServices>,
    storage: Recipient<Sweep>,
    /// A stale slot is passed over when it comes up.
    heap: BinaryHeap<Reverse<Slot>>,
    polling: HashSet<SourceId>,
    /// The refreshed sources that are to be loaded next, each with the command that waits for the end of its poll.
    hurried: Vec<(SourceId, oneshot::Sender<()>)>,
    /// The stored lanes that hosts are to hear of once the first due sources are with them.
    lanes_to_begin: Vec<(String, Lane)>,
    /// Present while sources are being loaded: the polls that have ended since. Each still counts as under way until
    /// the load is over, since that may have read the source as it was before its poll.
    ended_during_load: Option<Vec<(SourceId, Option<Time>)>>,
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
    workload: Rc<Workload>,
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
            node: services.node.clone(),
            services,
            storage,
            hurried: Vec::new(),
            lanes_to_begin: Vec::new(),
            ended_during_load: None,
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

    fn tell(&mut self, host: String, message: HostMessage) {
        self.deliver(host, message.into());
    }

    fn tell_all(&mut self, message: &HostMessage) {
        for host in Vec::from_iter(self.hosts.keys().cloned()) {
            self.tell(host, message.clone());
        }
    }

    /// Starts the host's actor if it is not running, unless the host is another node's.
    fn deliver(&mut self, host: String, message: ToHost) {
        let shard = Lease::of_host(&host);
        let running = match (self.node.leases.guard(shard), self.hosts.entry(host)) {
            (Some(guard), entry) => entry.or_insert_with_key(|host| {
                let workload = Rc::<Workload>::default();
                let actor = HostActor::new(host.clone(), guard, workload.clone(), self.services.clone()).start();
                RunningHost { actor, shard, workload }
            }),
            (None, Entry::Occupied(leaving)) if other_nodes::is_for_leaving_host(&message.message) => {
                leaving.into_mut()
            }
            (None, entry) => {
                let host = entry.key().clone();
                return self.forward(host, message.message);
            }
        };
        running.workload.add();
        running.actor.do_send(message);
    }

    /// An actor stops when its address is dropped.
    fn retire_if_done(&mut self, host: &str) {
        if self.hosts.get(host).is_some_and(|running| running.workload.is_done()) {
            self.hosts.remove(host);
        }
    }

    /// Hands out what is due, and sets the one timer for what comes next.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        let now = self.node.clock.now();
        let polls_at = self.load_due_sources(now, ctx);
        let is_sweep_due = !self.is_sweeping && self.next_sweep.take_if(|at| *at <= now).is_some();
        if is_sweep_due && self.node.leases.holds(Lease::EXPIRY) {
            self.is_sweeping = true;
            self.storage.do_send(Sweep);
        }
        let sweep_at = if self.is_sweeping { None } else { self.next_sweep };
        if let Some(at) = polls_at.into_iter().chain(sweep_at).min() {
            self.wake_by(at, now, ctx);
        }
        let mut stats = self.node.monitor.stats();
        stats.scheduled = self.heap.len();
        stats.queued = self.polling.len();
        stats.hosts = self.hosts.len();
        if self.hosts.is_empty() && !self.is_sweeping && self.ended_during_load.is_none() && !self.has_due_source(now) {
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

    fn has_due_source(&self, now: Time) -> bool {
        self.heap.peek().is_some_and(|Reverse(slot)| slot.at <= now)
    }

    fn end_poll(&mut self, source: SourceId, next: Option<Time>) {
        if let Some(ended) = &mut self.ended_during_load {
            return ended.push((source, next));
        }
        self.polling.remove(&source);
        self.node.copies.forget(source);
        for waiter in self.await_poll.remove(&source).unwrap_or_default() {
            let _ = waiter.send(());
        }
        if let Some(at) = next
            && self.node.is_serving()
        {
            self.schedule_poll(source, at);
        }
    }

    fn schedule_poll(&mut self, source: SourceId, at: Time) {
        if self.is_crawling && (self.node.is_serving() || at <= self.node.clock.now()) {
            self.heap.push(Reverse(Slot { at, rank: 0, source, is_early: false }));
        }
    }

    /// A single round leaves to the next what was not due when it began.
    fn schedule_sweep(&mut self, at: Time) {
        if self.is_crawling && (self.node.is_serving() || at <= self.node.clock.began()) {
            self.next_sweep = Some(self.next_sweep.map_or(at, |next| next.min(at)));
        }
    }

    fn follow(&mut self, followup: Followup) {
        match followup {
            Followup::SourceDue(id, at) => self.schedule_poll(id, at),
            Followup::PollEnded(id, next) => self.end_poll(id, next),
            Followup::Committed(host) => {
                if let Some(running) = self.hosts.get(&host) {
                    running.workload.finish();
                }
                self.retire_if_done(&host);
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
            ToScheduler::Idle(host) => self.retire_if_done(&host),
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
                self.lanes_to_begin.extend(lanes);
            }
            Order::Tell(host, message) => self.deliver(host, message),
            Order::Hurry(source, waiter) => self.hurried.push((source, waiter)),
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
        self.services.admission.close();
        let services = self.services.clone();
        Box::pin(async move {
            services.admission.drained().await;
            // The loader may still have messages for other nodes.
            services.loader.run(|_| Ok(())).await;
        })
    }
}

impl Handler<AwaitStored> for Scheduler {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: AwaitStored, _: &mut Context<Self>) -> Self::Result {
        let services = self.services.clone();
        Box::pin(async move { services.admission.drained().await })
    }
}

impl Handler<Ping> for Scheduler {
    type Result = ();

    fn handle(&mut self, _: Ping, _: &mut Self::Context) {}
}
