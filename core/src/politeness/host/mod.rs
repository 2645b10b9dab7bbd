//! One host's politeness, as a state machine that is given the time.
//!
//! [`Host::next`] answers "send this" or "wait until then, by this rule". The actor, the logs and `kibar why` all
//! rest on that one answer.

pub mod backoff;
pub mod connection;
pub mod message;
mod pace;
mod state;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use pace::Demands;
pub use state::{Contact, FormerOwners, HostState};

use crate::config::{Config, Policy};
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, Lane, Outcome, Task, Urgency};
use crate::model::rule::{Denial, Rule, Wait};
use crate::politeness::publisher::Publishers;
use crate::politeness::robots::RobotsCopy;
use crate::time::{Jitter, Time};
use crate::urls;

/// The longest wait that a person is asked to sit through.
pub const PERSON_WAITS: Duration = Duration::from_secs(30);
/// The longest gap that a single round sits out.
const ROUND_WAITS: Duration = Duration::from_mins(2);
/// A host that takes this long over a request is slow, and competes only for the slow hosts' share of the permits.
const SLOW_ANSWER: Duration = Duration::from_secs(5);

/// What a host needs to know of the node around it.
#[derive(Clone, Copy)]
pub struct HostContext<'a> {
    pub config: &'a Config,
    pub publishers: &'a Publishers,
    pub now: Time,
    /// When the node came back from its last unclean stop.
    pub recovered_at: Time,
    /// When the run began, if it is a single round that leaves long waits to the next.
    pub round_began: Option<Time>,
}

#[derive(Debug)]
pub enum Turn {
    /// Call [`Host::start`] and send what it returns.
    Send(Start),
    /// Call [`Host::take`] for the lane's first job, which ends so without a request.
    End(Lane, Outcome),
    Wait(Wait),
    /// A request is in flight, or a robots.txt is on its way.
    Busy,
    Idle,
}

#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub lane: Lane,
    robots_first: bool,
    /// The wait that ended last.
    pub timed_by: Wait,
}

/// What stands between one job and its request.
#[derive(Debug)]
pub enum Verdict {
    Denied(Denial),
    AwaitsRobots,
    /// The wait may be over already.
    After {
        wait: Wait,
        robots_first: bool,
    },
}

#[derive(Default)]
pub struct Host {
    pub state: HostState,
    robots: HashMap<String, RobotsCopy>,
    awaited_robots: HashSet<String>,
    /// By lane, then longest overdue first, then in order of arrival.
    queue: BTreeMap<(Lane, Time, u64), Job>,
    arrivals: u64,
    in_flight: bool,
    turns_since_page: u8,
    /// When a request last failed, which the **connection** rule looks at.
    last_failure: Option<Time>,
}

impl Host {
    pub fn new(state: HostState) -> Self {
        Self { state, ..Self::default() }
    }

    pub fn push(&mut self, job: Job) {
        self.arrivals += 1;
        self.queue.insert((job.lane(), job.due.until, self.arrivals), job);
    }

    /// Moves a source's waiting poll ahead of the others.
    pub fn hurry(&mut self, source: SourceId) {
        for job in self.take_all(|job| job.task == Task::Poll(source)) {
            self.push(Job { urgency: Urgency::Refresh, ..job });
        }
    }

    /// The first job of each lane.
    pub fn firsts(&self) -> impl Iterator<Item = &Job> {
        let mut last_lane = None;
        self.queue.values().filter(move |job| last_lane.replace(job.lane()) != Some(job.lane()))
    }

    pub fn first(&self, lane: Lane) -> Option<&Job> {
        self.first_from(lane).map(|(_, job)| job).filter(|job| job.lane() == lane)
    }

    fn first_from(&self, lane: Lane) -> Option<(&(Lane, Time, u64), &Job)> {
        self.queue.range((lane, Time::from_micros(i64::MIN), 0)..).next()
    }

    pub fn take(&mut self, lane: Lane) -> Option<Job> {
        let key = *self.first_from(lane)?.0;
        if key.0 == lane { self.queue.remove(&key) } else { None }
    }

    /// Takes out every job that `leaves`.
    pub fn take_all(&mut self, leaves: impl Fn(&Job) -> bool) -> Vec<Job> {
        self.queue.extract_if(.., |_, job| leaves(job)).map(|(_, job)| job).collect()
    }

    /// The jobs that it holds, less the copies of those that wait on disk.
    pub fn queued(&self) -> usize {
        self.queue.len() - Lane::STORED.into_iter().filter_map(|lane| self.first(lane)).count()
    }

    pub fn robots(&self, origin: &str) -> Option<&RobotsCopy> {
        self.robots.get(origin)
    }

    pub fn all_robots(&self) -> impl Iterator<Item = (&str, &RobotsCopy)> {
        self.robots.iter().map(|(origin, copy)| (origin.as_str(), copy))
    }

    /// Takes in a copy from the store. One that is on its way is still awaited.
    pub fn recall_robots(&mut self, origin: String, copy: RobotsCopy) {
        self.robots.insert(origin, copy);
    }

    /// Takes in copies from the store, for the origins of which it has none.
    pub fn recall_all_robots(&mut self, copies: Vec<(String, RobotsCopy)>) {
        for (origin, copy) in copies {
            self.robots.entry(origin).or_insert(copy);
        }
    }

    pub fn rename_bot(&mut self, agent: &str) {
        self.robots.values_mut().for_each(|copy| copy.expire_unless_for(agent));
    }

    /// After a panic: no longer waits for what may never come. No wait that a site asked for is shortened.
    pub fn recover(&mut self, in_flight: bool) {
        self.in_flight = in_flight;
        if !in_flight {
            self.forget_awaited_robots();
        }
    }

    /// A robots.txt that is on its way from another host will be asked for again.
    pub fn forget_awaited_robots(&mut self) {
        self.awaited_robots.clear();
    }

    pub fn learn_robots(&mut self, origin: String, copy: RobotsCopy) {
        self.awaited_robots.remove(&origin);
        self.robots.insert(origin, copy);
    }

    /// Gives up on a robots.txt that was asked for, and returns the jobs that waited for it.
    pub fn abandon_robots(&mut self, origin: &str) -> Vec<Job> {
        self.awaited_robots.remove(origin);
        self.take_all(|job| job.kind != Kind::Robots && urls::origin(&job.hop.url) == origin)
    }

    /// The rules **one-at-a-time** and **order**.
    pub fn next(&self, context: &HostContext) -> Turn {
        use Lane::*;
        if self.in_flight {
            return Turn::Busy;
        }
        let order = match self.turns_since_page {
            0..3 => [RobotsHops, People, Refreshes, FirstIcons, Hubs, Children, Polls, Icons, Pages],
            _ => [RobotsHops, People, Refreshes, FirstIcons, Icons, Pages, Hubs, Children, Polls],
        };
        let mut soonest: Option<Wait> = None;
        for (lane, job) in order.into_iter().filter_map(|lane| Some((lane, self.first(lane)?))) {
            match self.judge(job, context) {
                Verdict::Denied(denial) => return Turn::End(lane, Outcome::Denied(denial)),
                Verdict::AwaitsRobots => {}
                Verdict::After { wait, robots_first } if wait.until <= context.now => {
                    return Turn::Send(Start { lane, robots_first, timed_by: job.due.or_longer(wait) });
                }
                Verdict::After { wait, .. } if is_too_long(job, wait, context) => {
                    return Turn::End(lane, Outcome::Postponed(wait));
                }
                Verdict::After { wait, .. } => {
                    soonest = soonest.filter(|soonest| soonest.until <= wait.until).or(Some(wait));
                    // Anything sent now would start the person's gap anew.
                    if matches!(lane, People | Refreshes) {
                        break;
                    }
                }
            }
        }
        soonest.map_or(if self.queue.is_empty() { Turn::Idle } else { Turn::Busy }, Turn::Wait)
    }

    /// What the rules say about one job, as if it were first in line.
    pub fn judge(&self, job: &Job, context: &HostContext) -> Verdict {
        let url = &job.hop.url;
        let now = context.now;
        let origin = urls::origin(url);
        let policy = context.config.policy_for(url);
        if let Some(denial) = self.standing_denial(job, context) {
            return Verdict::Denied(denial);
        }
        let quick = job.urgency == Urgency::FirstAdd && policy.quick_add;
        let copy = self.robots.get(&origin);
        let (denial, robots_first) = match copy.filter(|copy| copy.expires_at > now) {
            _ if job.kind == Kind::Robots => (None, false),
            _ if quick && job.kind == Kind::Icon => {
                (copy.and_then(|c| c.denial_by_name(url, Rule::RobotsPages)), false)
            }
            Some(_) if matches!(job.task, Task::Verdict(_)) => {
                (Some(Denial::new(Rule::RobotsCache, "only robots.txt was wanted", None)), false)
            }
            Some(copy) => (copy.denial(url, job.kind, &policy), false),
            None if self.awaited_robots.contains(&origin) => return Verdict::AwaitsRobots,
            None => (None, true),
        };
        if let Some(denial) = denial {
            return Verdict::Denied(denial);
        }
        let delay_of = |origin: &str| self.robots.get(origin)?.rules.crawl_delay;
        let resumed = if robots_first { copy.and_then(|copy| copy.resume.as_ref()) } else { None };
        let origin = resumed.map_or(origin, |hop| urls::origin(&hop.url));
        let HostState { pace, backoff, .. } = &self.state;
        let demands = Demands {
            kind: if robots_first { Kind::Robots } else { job.kind },
            policy: &policy,
            crawl_delay: if quick { None } else { delay_of(&origin).max(delay_of(&pace.origin)) },
            publisher_gap: context.publishers.pace(urls::host_name(url)).gap,
            recovered_at: context.recovered_at,
        };
        let mut wait = pace.gap(&demands, backoff, now).or_longer(backoff.pause());
        if job.kind == Kind::Page {
            let pages_paused = Wait::new(backoff.pages.paused_until, Rule::Refusal);
            wait = wait.or_longer(pace.round(&policy, now)).or_longer(pages_paused);
        }
        Verdict::After { wait, robots_first }
    }

    /// The denials that need no robots.txt.
    fn standing_denial(&self, job: &Job, context: &HostContext) -> Option<Denial> {
        let is_stale_page = job.given_up_at().is_some_and(|at| at < context.now);
        let floor = self.state.backoff.floor(job).and_then(|until| until.if_after(context.now));
        let has_credentials = job.credentials.as_ref().is_some_and(|credentials| !credentials.is_empty());
        let may_not_log_in = has_credentials && !context.config.policy.private_sources;
        (context.publishers.block(urls::host_name(&job.hop.url)))
            .or_else(|| {
                may_not_log_in
                    .then(|| Denial::new(Rule::Scope, "it has credentials, and policy.private_sources is off", None))
            })
            .or_else(|| floor.map(|until| Wait::new(until, Rule::RetryAfter).into()))
            .or_else(|| is_stale_page.then(|| Denial::new(Rule::Round, "the page waited a week for its turn", None)))
    }

    /// The request to send now. [`Self::finish`] must follow.
    pub fn start(&mut self, start: Start, now: Time) -> Option<Job> {
        let mut job = if start.robots_first { self.first(start.lane)?.robots(now) } else { self.take(start.lane)? };
        if start.robots_first {
            let origin = urls::origin(&job.hop.url);
            job.hop = self.robots.get(&origin).and_then(|copy| copy.resume.clone()).unwrap_or(job.hop);
            self.awaited_robots.insert(origin);
        }
        self.in_flight = true;
        self.turns_since_page = if job.kind.is_page_or_icon() { 0 } else { self.turns_since_page.saturating_add(1) };
        Some(job)
    }

    pub fn finish(&mut self, job: &Job, outcome: &Outcome, ended: Ended, policy: &Policy) {
        self.in_flight = false;
        self.state.is_slow = ended.took >= SLOW_ANSWER.min(ended.timeout);
        if outcome.failure().is_some() {
            self.last_failure = Some(ended.at);
        }
        self.state.note_answer(outcome, ended.at);
        self.state.pace.record(job.kind, urls::origin(&job.hop.url), policy, ended.at);
        self.state.backoff.record(job, outcome, ended.retry_after, policy, ended.at, ended.jitter);
    }
}

/// The circumstances in which a request ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub at: Time,
    pub took: Duration,
    pub timeout: Duration,
    pub retry_after: Option<Duration>,
    pub jitter: Jitter,
}

fn is_too_long(job: &Job, wait: Wait, context: &HostContext) -> bool {
    let left = wait.until.since(context.now);
    if job.has_person_waiting() {
        return left > PERSON_WAITS;
    }
    let Some(began) = context.round_began else { return false };
    let is_gap = match wait.rule {
        Rule::Gap | Rule::CrawlDelay | Rule::Restart | Rule::Publisher => true,
        // The tail of the run before, when runs come every interval.
        Rule::Round => wait.until - context.config.policy_for(&job.hop.url).interval.0 < began,
        _ => false,
    };
    !is_gap || left > ROUND_WAITS
}
