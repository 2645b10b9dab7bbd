//! Turning due and refreshed sources into polls. The loader reads many at once, while the scheduler goes on.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};
use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::NodeMessage;
use kibar_core::model::ids::SourceId;
use kibar_core::outcome::slots::Slot;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::sources::source::Source;
use kibar_core::time::{SECOND, Time};
use tokio::sync::oneshot;

use super::Scheduler;
use crate::clock::on_tick;

const SOURCES_PER_LOAD: usize = 256;

type Sources = HashMap<SourceId, Arc<Source>>;

impl Scheduler {
    /// Begins the next load, unless one is under way. Returns when to come back, if no load's end will say so.
    pub(super) fn load_due_sources(&mut self, now: Time, ctx: &mut Context<Self>) -> Option<Time> {
        if self.ended_during_load.is_some() {
            return None;
        }
        // The store cannot be read then, and the agenda is read anew afterwards.
        if self.node.leases.outage().is_some() {
            self.heap.clear();
        }
        let is_crowded = self.services.admission.is_crowded();
        let mut slots = Vec::new();
        while !is_crowded && slots.len() < SOURCES_PER_LOAD && self.has_due_source(now) {
            slots.extend(self.heap.pop().map(|Reverse(slot)| slot));
        }
        if !slots.is_empty() || !self.hurried.is_empty() {
            self.load(slots, ctx);
            return None;
        }
        self.begin_lanes();
        let Reverse(next) = self.heap.peek()?;
        Some(if next.at > now { on_tick(next.at) } else { now + SECOND })
    }

    fn load(&mut self, slots: Vec<Slot>, ctx: &mut Context<Self>) {
        self.ended_during_load = Some(Vec::new());
        let hurried = std::mem::take(&mut self.hurried);
        let ids = Vec::from_iter(slots.iter().map(|slot| slot.source).chain(hurried.iter().map(|(id, _)| *id)));
        let wanted = ids.clone();
        let loaded = self
            .services
            .loader
            .run(move |node| node.copies.load(&wanted, || Ok(node.store.sources_by_id(&wanted)?)));
        ctx.spawn(loaded.into_actor(self).map(move |sources, this, ctx| {
            let sources = sources.unwrap_or_default();
            for (id, waiter) in hurried {
                this.hurry(&sources, id, waiter);
            }
            this.start_polls(&sources, &slots);
            for id in ids.into_iter().filter(|id| !this.polling.contains(id)) {
                this.node.copies.forget(id);
            }
            this.begin_lanes();
            for (source, next) in this.ended_during_load.take().unwrap_or_default() {
                this.end_poll(source, next);
            }
            this.advance(ctx);
        }));
    }

    fn start_polls(&mut self, sources: &Sources, slots: &[Slot]) {
        let publishers = self.node.store.publishers();
        let config = self.node.config();
        let now = self.node.clock.now();
        for slot in slots {
            if let Some(source) = sources.get(&slot.source)
                && let Some(job) = slot.due_poll(source, &publishers, now)
                && self.polling.insert(source.id)
            {
                self.tell(config.owner_of(&job.hop.url), HostMessage::Job(job));
            }
        }
    }

    fn hurry(&mut self, sources: &Sources, id: SourceId, waiter: oneshot::Sender<()>) {
        let source = sources.get(&id).filter(|source| source.schedule.is_hurried);
        let job = source.and_then(|source| Some(source.job(source.due(&self.node.store.publishers())?)));
        let Some(job) = job.filter(|job| job.due.until <= self.node.clock.now()) else {
            let _ = waiter.send(());
            return;
        };
        let host = self.node.config().owner_of(&job.hop.url);
        if !self.node.leases.holds(Lease::of_host(&host)) {
            return self.send_to_holder(&host, NodeMessage::Hurry(id));
        }
        let message = if self.polling.insert(id) { HostMessage::Job(Box::new(job)) } else { HostMessage::Hurry(id) };
        self.tell(host, message);
        let waiters = self.await_poll.entry(id).or_default();
        waiters.retain(|waiter| !waiter.is_closed());
        waiters.push(waiter);
    }

    fn begin_lanes(&mut self) {
        for (host, lane) in std::mem::take(&mut self.lanes_to_begin) {
            self.tell(host, HostMessage::Queued(lane));
        }
    }
}
