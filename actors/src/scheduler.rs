//! The scheduler actor: owns when each source is due, and alone starts and retires host actors.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, Recipient, ResponseFuture, SpawnHandle};
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Lane, Task};
use kibar_core::time::{SECOND, Time};
use tokio::sync::oneshot;

use crate::agenda::{Agenda, Slot};
use crate::clock::on_tick;
use crate::error::Result;
use crate::host::{HostActor, Shared};
use crate::messages::{Fetched, Followup, Followups, Idle, Sweep, ToHost};
use crate::node::{Mode, locked};
use crate::store::{Read, keys};

/// Sources handed out before the hosts get to run.
const SLICE: usize = 256;

pub struct Scheduler {
    shared: Rc<Shared>,
    storage: Recipient<Sweep>,
    /// A stale slot is passed over when it comes up.
    heap: BinaryHeap<Reverse<Slot>>,
    polling: HashSet<SourceId>,
    hosts: HashMap<String, Running>,
    inquiries: HashMap<u64, oneshot::Sender<Box<Fetched>>>,
    last_inquiry: u64,
    is_crawling: bool,
    next_sweep: Option<Time>,
    is_sweeping: bool,
    timer: Option<(Time, SpawnHandle)>,
    await_quiet: Vec<oneshot::Sender<()>>,
}

struct Running {
    actor: Addr<HostActor>,
    told: u64,
}

#[derive(Message)]
#[rtype(result = "()")]
pub enum Order {
    /// From now on, keep track of what becomes due. The agenda is read after this, so nothing falls between.
    Begin,
    /// Poll these sources, and serve these stored lanes.
    Crawl(Agenda),
    /// Send a job for a command, under the task that this makes of the inquiry's number.
    Inquire(Box<Job>, fn(u64) -> Task, oneshot::Sender<Box<Fetched>>),
    Tell(String, ToHost),
    /// Answer when nothing is due and no host is running.
    AwaitQuiet(oneshot::Sender<()>),
}

/// Sends nothing more, and answers when all that was sent is stored.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Drain;

impl Actor for Scheduler {
    type Context = Context<Self>;
}

impl Scheduler {
    pub fn new(shared: Rc<Shared>, storage: Recipient<Sweep>) -> Self {
        let (heap, polling, hosts, inquiries, last_inquiry, is_crawling, next_sweep, is_sweeping, timer, await_quiet) =
            Default::default();
        Self {
            shared,
            storage,
            heap,
            polling,
            hosts,
            inquiries,
            last_inquiry,
            is_crawling,
            next_sweep,
            is_sweeping,
            timer,
            await_quiet,
        }
    }

    fn tell(&mut self, host: String, message: ToHost, ctx: &mut Context<Self>) {
        let running = self.hosts.entry(host).or_insert_with_key(|host| Running {
            actor: HostActor::new(host.clone(), self.shared.clone(), ctx.address().recipient()).start(),
            told: 0,
        });
        running.told += 1;
        running.actor.do_send(message);
    }

    fn hand_over(&mut self, job: Box<Job>, ctx: &mut Context<Self>) {
        self.tell(self.shared.node.config.owner_of(&job.hop.url), ToHost::Job(job), ctx);
    }

    /// Hands out what is due, and sets the one timer for what comes next.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        let node = self.shared.node.clone();
        let now = node.clock.now();
        let polls_at = node.or_fail(self.dispatch(now, ctx)).flatten();
        if !self.is_sweeping && self.next_sweep.take_if(|at| *at <= now).is_some() {
            self.is_sweeping = true;
            self.storage.do_send(Sweep);
        }
        let sweep_at = self.next_sweep.filter(|_| !self.is_sweeping);
        if let Some(at) = polls_at.into_iter().chain(sweep_at).min()
            && self.timer.is_none_or(|(set_for, _)| at < set_for)
        {
            self.timer.take().map(|(_, timer)| ctx.cancel_future(timer));
            let timer = ctx.run_later(at.since(now), |this, ctx| {
                this.timer = None;
                this.advance(ctx);
            });
            self.timer = Some((at, timer));
        }
        let mut stats = locked(&node.stats);
        (stats.scheduled, stats.queued, stats.hosts) = (self.heap.len(), self.polling.len(), self.hosts.len());
        if self.hosts.is_empty() && !self.is_sweeping && self.heap.peek().is_none_or(|Reverse(slot)| slot.at > now) {
            self.await_quiet.drain(..).for_each(|waiter| _ = waiter.send(()));
        }
    }

    /// Returns when to come back.
    fn dispatch(&mut self, now: Time, ctx: &mut Context<Self>) -> Result<Option<Time>> {
        let node = self.shared.node.clone();
        for _ in 0..SLICE {
            let Some(&Reverse(Slot { at, source: id, is_early })) = self.heap.peek() else { return Ok(None) };
            if at > now {
                return Ok(Some(on_tick(at)));
            } else if self.shared.gate.is_crowded() {
                return Ok(Some(now + SECOND));
            }
            self.heap.pop();
            let Some(source) = node.store.get(&keys::source(id))? else { continue };
            let Some(mut due) = source.due(&node.store.publishers()) else { continue };
            if (is_early || due.until <= now) && self.polling.insert(id) {
                due.until = due.until.min(now);
                self.hand_over(Box::new(source.job(due)), ctx);
            }
        }
        Ok(Some(now))
    }

    fn schedule(&mut self, id: SourceId, at: Time) {
        let node = &self.shared.node;
        if self.is_crawling && (node.mode == Mode::Serve || at <= node.clock.now()) {
            self.heap.push(Reverse(Slot { at, source: id, is_early: false }));
        }
    }

    fn follow(&mut self, followup: Followup, ctx: &mut Context<Self>) {
        let mode = self.shared.node.mode;
        match followup {
            Followup::Due(id, at) => self.schedule(id, at),
            Followup::PollEnded(id, next) => {
                self.polling.remove(&id);
                next.filter(|_| mode == Mode::Serve).into_iter().for_each(|at| self.schedule(id, at));
            }
            // What waits on disk is for a run to fetch, but for the icon of an `add`.
            Followup::Tell(_, ToHost::Stored(lane)) if !self.is_crawling && lane != Lane::FirstIcons => {}
            Followup::Tell(host, message) => self.tell(host, message, ctx),
            Followup::TellAll => {
                for host in Vec::from_iter(self.hosts.keys().cloned()) {
                    self.tell(host, ToHost::Reconsider, ctx);
                }
            }
            Followup::Answer(number, fetched) => _ = self.inquiries.remove(&number).map(|asker| asker.send(fetched)),
            // A single round leaves retries to the next.
            Followup::Sweep(at)
                if self.is_crawling && (mode == Mode::Serve || at <= self.shared.node.clock.began()) =>
            {
                self.next_sweep = Some(self.next_sweep.map_or(at, |next| next.min(at)));
            }
            Followup::Sweep(_) => {}
            Followup::Swept => self.is_sweeping = false,
        }
    }
}

impl Handler<Followups> for Scheduler {
    type Result = ();

    fn handle(&mut self, Followups(followups): Followups, ctx: &mut Context<Self>) {
        followups.into_iter().for_each(|followup| self.follow(followup, ctx));
        self.advance(ctx);
    }
}

impl Handler<Idle> for Scheduler {
    type Result = ();

    /// An actor stops when its address is dropped. A host that has been told more since is not idle after all.
    fn handle(&mut self, Idle { host, handled }: Idle, ctx: &mut Context<Self>) {
        if self.hosts.get(&host).is_some_and(|running| running.told == handled) {
            self.hosts.remove(&host);
            self.advance(ctx);
        }
    }
}

impl Handler<Order> for Scheduler {
    type Result = ();

    fn handle(&mut self, order: Order, ctx: &mut Context<Self>) {
        match order {
            Order::Crawl(Agenda { slots, lanes, .. }) => {
                self.heap.append(&mut slots.into_iter().map(Reverse).collect());
                self.next_sweep = Some(Time::default());
                // Sources go first, so that a host knows of its polls when it picks its first turn.
                self.advance(ctx);
                lanes.into_iter().for_each(|(host, lane)| self.tell(host, ToHost::Stored(lane), ctx));
            }
            Order::Inquire(mut job, task, asker) => {
                self.last_inquiry += 1;
                job.task = task(self.last_inquiry);
                self.inquiries.insert(self.last_inquiry, asker);
                self.hand_over(job, ctx);
            }
            Order::Tell(host, message) => self.tell(host, message, ctx),
            Order::AwaitQuiet(waiter) => self.await_quiet.push(waiter),
            Order::Begin => self.is_crawling = true,
        }
        self.advance(ctx);
    }
}

impl Handler<Drain> for Scheduler {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Drain, _: &mut Context<Self>) -> Self::Result {
        self.is_crawling = false;
        self.heap.clear();
        self.shared.gate.close();
        let shared = self.shared.clone();
        Box::pin(async move { shared.gate.drained().await })
    }
}
