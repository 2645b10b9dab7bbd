//! The one owner of a platform's state. Its hosts all run on one thread of one node, and take turns here.

use std::cell::{Cell, Ref, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use kibar_core::config::Policy;
use kibar_core::model::job::{Job, Line, Outcome};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::hosts::HostChange;
use kibar_core::politeness::platform::{Platform, platform_of, status_for_all};
use kibar_core::politeness::turns::{Place, Turns};
use kibar_core::time::Time;
use tokio::sync::{Semaphore, oneshot};

use crate::node::Node;

const SLOW_HOSTS_IN_LINE: usize = 8;

/// The platforms that have a running host.
#[derive(Default)]
pub struct Platforms(RefCell<HashMap<String, Weak<SharedPlatform>>>);

impl Platforms {
    pub fn of_host(&self, host: &str, node: &Arc<Node>) -> Option<Rc<SharedPlatform>> {
        let name = platform_of(host)?;
        let mut platforms = self.0.borrow_mut();
        if let Some(platform) = platforms.get(name).and_then(Weak::upgrade) {
            return Some(platform);
        }
        if platforms.len() == platforms.capacity() {
            platforms.retain(|_, platform| platform.strong_count() > 0);
            let running = platforms.len();
            platforms.reserve(running);
        }
        let platform = Rc::new(SharedPlatform {
            name: name.into(),
            node: node.clone(),
            state: RefCell::default(),
            is_recalled: Cell::default(),
            waiting: RefCell::default(),
            is_turn_taken: Cell::default(),
            promised_until: Cell::default(),
            queued_polls: Cell::default(),
            slow_hosts: Semaphore::new(SLOW_HOSTS_IN_LINE),
        });
        platforms.insert(name.into(), Rc::downgrade(&platform));
        Some(platform)
    }
}

/// It lives as long as one of its hosts does, and so until all its changes are committed.
pub struct SharedPlatform {
    pub name: String,
    node: Arc<Node>,
    state: RefCell<Platform>,
    is_recalled: Cell<bool>,
    waiting: RefCell<Turns<oneshot::Sender<PlatformTurn>>>,
    is_turn_taken: Cell<bool>,
    /// The starts before this time are promised to requests that people wait for.
    promised_until: Cell<Time>,
    /// Of all its hosts, each of which stands in line with only one.
    queued_polls: Cell<usize>,
    /// A slow host holds a share of the node's permits while it stands in line, so only a few may stand there.
    pub slow_hosts: Semaphore,
}

/// The right to a platform's next start. It passes on when this is dropped. A person's passes nothing on, since
/// people do not stand in line.
pub struct PlatformTurn(Option<Rc<SharedPlatform>>);

impl Drop for PlatformTurn {
    fn drop(&mut self) {
        if let Some(platform) = self.0.take() {
            platform.pass_turn();
        }
    }
}

impl SharedPlatform {
    /// Takes in the stored state, unless another host has brought it already.
    pub fn recall(&self, stored: Platform) {
        if !self.is_recalled.replace(true) {
            self.state.replace(stored);
        }
    }

    pub fn state(&self) -> Ref<'_, Platform> {
        self.state.borrow()
    }

    fn next_start(&self, host: &str, gap: Duration) -> Time {
        self.state().next_start(host, gap, self.node.clock.now())
    }

    /// Whether a host may start a request now. One that has no turn may if nobody else waits.
    pub fn lets_start(&self, host: &str, gap: Duration, has_turn: bool) -> bool {
        let now = self.node.clock.now();
        let is_free = !self.is_turn_taken.get() && self.promised_until.get() <= now;
        (has_turn || is_free) && self.next_start(host, gap) <= now
    }

    pub async fn await_turn(
        self: Rc<Self>,
        host: &str,
        gap: Duration,
        line: Line,
        place: Place,
    ) -> Option<PlatformTurn> {
        let (sender, turn) = oneshot::channel();
        self.waiting.borrow_mut().push(line, place, sender);
        if !self.is_turn_taken.get() {
            self.clone().pass_turn();
        }
        let turn = turn.await.ok()?;
        self.sleep_until(|| self.next_start(host, gap).max(self.promised_until.get())).await;
        Some(turn)
    }

    /// Takes the next start that no other person has. The error says that it is too far off.
    pub async fn await_turn_of_person(&self, host: &str, gap: Duration) -> Result<PlatformTurn, Wait> {
        let now = self.node.clock.now();
        let start = self.state().start_for_person(host, gap, self.promised_until.get(), now)?;
        self.promised_until.set(start + self.state().gap(gap, now));
        self.sleep_until(|| start.max(self.next_start(host, gap))).await;
        Ok(PlatformTurn(None))
    }

    /// The time is asked for again after each sleep, since another request may have started meanwhile.
    async fn sleep_until(&self, time: impl Fn() -> Time) {
        while let Some(until) = time().if_after(self.node.clock.now()) {
            tokio::time::sleep(until.since(self.node.clock.now())).await;
        }
    }

    fn pass_turn(self: Rc<Self>) {
        let next = self.next_waiting();
        self.is_turn_taken.set(next.is_some());
        if let Some(next) = next {
            let _ = next.send(PlatformTurn(Some(self)));
        }
    }

    /// A host may have given up waiting.
    fn next_waiting(&self) -> Option<oneshot::Sender<PlatformTurn>> {
        let mut waiting = self.waiting.borrow_mut();
        let now = self.node.clock.now();
        let interval = self.node.config().policy.interval.0;
        std::iter::from_fn(|| waiting.choose(now, interval).and_then(|pick| waiting.take(pick)))
            .find(|next| !next.is_closed())
    }

    /// One of its hosts now holds `after` polls, and held `before`.
    pub fn recount(&self, before: usize, after: usize) {
        self.queued_polls.update(|polls| polls + after - before);
    }

    pub fn started(&self, host: &str, now: Time) {
        self.state.borrow_mut().started(host, now);
    }

    /// Takes in how a request has ended. Returns the change that is to be stored, unless the host's own row says it all.
    pub fn ended(
        &self,
        host: &str,
        job: &Job,
        outcome: &Outcome,
        retry_after: Option<Duration>,
        policy: &Policy,
    ) -> Option<HostChange> {
        let now = self.node.clock.now();
        let mut state = self.state.borrow_mut();
        let before = state.refusals.clone();
        let troubled_until = state.troubled_until();
        if let Some(status) = status_for_all(job, outcome) {
            state.answered(host, status, retry_after, now, self.node.jitter.draw());
        }
        state.note_backlog(&self.waiting.borrow(), self.queued_polls.get(), policy, now);
        let until = state.refusals.paused_until;
        if until > before.paused_until {
            let slowdown = state.refusals.slowdown(now);
            log::warn!(host, platform = self.name.as_str(), rule:% = Rule::Platform, until:%, slowdown; "platform paused");
        } else if state.refusals != before {
            log::info!(host, platform = self.name.as_str(), rule:% = Rule::Platform; "platform recovered");
        }
        let has_trouble_changed = state.troubled_until() != troubled_until;
        let is_news =
            host != self.name || has_trouble_changed || state.refusals != before || outcome.status() == Some(429);
        is_news.then(|| HostChange::Platform { name: self.name.clone(), state: state.clone(), has_trouble_changed })
    }

    pub fn reset(&self) -> HostChange {
        self.state.borrow_mut().reset();
        HostChange::Platform { name: self.name.clone(), state: self.state().clone(), has_trouble_changed: true }
    }
}
