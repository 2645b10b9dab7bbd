//! One host's politeness, as a state machine that is given the time.
//!
//! [`Host::next`] answers "send this" or "wait until then, by this rule". The actor, the logs and `kibar why` all
//! rest on that one answer.

pub mod backoff;
pub mod connection;
pub mod message;
mod pace;
mod queue;
mod state;
mod tracks;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use self::queue::Queue;
use self::tracks::Tracks;
pub use pace::{Demands, Pace};
pub use state::{Contact, FormerOwners, HostState};

use super::platform::PlatformPause;
use crate::config::{Config, Policy};
use crate::model::ids::SourceId;
use crate::model::job::{Job, Kind, LONG_PAUSE, Lane, Outcome, Task, Urgency};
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

const SOURCES_FIRST: [Lane; 9] = {
    use Lane::*;
    [RobotsHops, People, Refreshes, FirstIcons, Hubs, Children, Polls, Icons, Pages]
};
const PAGES_FIRST: [Lane; 9] = {
    use Lane::*;
    [RobotsHops, People, Refreshes, FirstIcons, Icons, Pages, Hubs, Children, Polls]
};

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
    pub platform: PlatformPause,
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
    pub track: usize,
    tracks: usize,
    robots_first: bool,
    /// The wait that ended last.
    pub timed_by: Wait,
}

/// What stands between one job and its request.
#[derive(Debug)]
pub enum Verdict {
    Denied(Denial),
    /// Its robots.txt is on its way, or the requests in flight leave no room.
    Busy,
    /// It may start when `timed_by` is over, which it may be already.
    After(Start),
}

#[derive(Default)]
pub struct Host {
    pub state: HostState,
    robots: HashMap<String, RobotsCopy>,
    awaited_robots: HashSet<String>,
    queue: Queue,
    tracks: Tracks,
    turns_since_page: u8,
    /// When a request last failed, which the **connection** rule looks at.
    last_failure: Option<Time>,
    /// How long its requests take, as a moving mean that one timeout hardly moves.
    usually_takes: Duration,
}

impl Host {
    pub fn new(state: HostState) -> Self {
        Self { state, ..Self::default() }
    }

    pub fn push(&mut self, job: Job) {
        self.queue.push(job);
    }

    /// Moves a source's waiting poll ahead of the others.
    pub fn hurry(&mut self, source: SourceId) {
        for job in self.take_all(|job| job.task == Task::Poll(source)) {
            self.push(Job { urgency: Urgency::Refresh, ..job });
        }
    }

    /// The first job of each lane.
    pub fn firsts(&self) -> impl Iterator<Item = &Job> {
        SOURCES_FIRST.into_iter().filter_map(|lane| self.first(lane))
    }

    /// The first of the polls is the one that [`Self::next`] has last chosen.
    pub fn first(&self, lane: Lane) -> Option<&Job> {
        self.queue.first(lane)
    }

    pub fn take(&mut self, lane: Lane) -> Option<Job> {
        self.queue.take(lane)
    }

    /// Takes out every job that `leaves`.
    pub fn take_all(&mut self, leaves: impl Fn(&Job) -> bool) -> Vec<Job> {
        self.queue.take_all(leaves)
    }

    /// The jobs that it holds, less the copies of those that wait on disk.
    pub fn queued(&self) -> usize {
        self.queue.count() - Lane::STORED.into_iter().filter_map(|lane| self.first(lane)).count()
    }

    pub fn queued_polls(&self) -> usize {
        self.queue.polls.len()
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
    pub fn recover(&mut self, busy_tracks: impl Iterator<Item = usize>) {
        self.tracks.busy = busy_tracks.collect();
        if self.tracks.busy.is_empty() {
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

    /// The **order** rule.
    pub fn next(&mut self, context: &HostContext) -> Turn {
        if self.tracks.are_all_busy() {
            return Turn::Busy;
        }
        self.choose_poll(context);
        let order = if self.turns_since_page < 3 { SOURCES_FIRST } else { PAGES_FIRST };
        let mut soonest: Option<Wait> = None;
        for (lane, job) in order.into_iter().filter_map(|lane| Some((lane, self.first(lane)?))) {
            let start = match self.judge(job, context) {
                Verdict::Denied(denial) => return Turn::End(lane, Outcome::Denied(denial)),
                Verdict::Busy => continue,
                Verdict::After(start) => start,
            };
            let wait = start.timed_by;
            if wait.until <= context.now {
                return Turn::Send(Start { timed_by: job.due.or_longer(wait), ..start });
            }
            if is_too_long(job, wait, context) {
                return Turn::End(lane, Outcome::Postponed(wait));
            }
            soonest = soonest.filter(|soonest| soonest.until <= wait.until).or(Some(wait));
            // Anything sent now would start the person's gap anew.
            if matches!(lane, Lane::People | Lane::Refreshes) {
                break;
            }
        }
        let is_idle = self.queue.count() == 0 && self.tracks.busy.is_empty();
        soonest.map_or(if is_idle { Turn::Idle } else { Turn::Busy }, Turn::Wait)
    }

    fn choose_poll(&mut self, context: &HostContext) {
        let HostState { backoff, .. } = &self.state;
        let polls = &self.queue.polls;
        let pick = if backoff.pause().or_longer(context.platform.for_host(true)).until > context.now + LONG_PAUSE {
            polls.choose_oldest()
        } else if let Some(attempt) = backoff.probe_attempt() {
            polls.choose_probe(attempt)
        } else {
            polls.choose(context.now, context.config.policy.interval.0)
        };
        self.queue.first_poll = pick.unwrap_or_default();
    }

    /// The **first-add** rule, for a job that is not queued yet: its wait, if the people before it make that too long.
    pub fn wait_behind_people(&self, job: &Job, context: &HostContext) -> Option<Wait> {
        if job.lane() != Lane::People {
            return None;
        }
        let policy = context.config.policy_for(&job.hop.url);
        let wait = self.turn_length(job, &policy, Duration::ZERO, context) * self.queue.ahead_of(job) as u32;
        (wait > PERSON_WAITS).then(|| Wait::new(context.now + wait, Rule::Crowded))
    }

    /// From the start of a request like this one, which `took` so long, to the start of the next.
    fn turn_length(&self, job: &Job, policy: &Policy, took: Duration, context: &HostContext) -> Duration {
        let demands = self.demands(job, Kind::Feed, &urls::origin(&job.hop.url), policy, context);
        (took + Pace::between_two(&demands, &self.state.backoff, context.now)) / self.track_count(job, context) as u32
    }

    fn crawl_delay(&self, origin: &str) -> Option<Duration> {
        let delay_of = |origin: &str| self.robots.get(origin)?.rules.crawl_delay;
        delay_of(origin).max(delay_of(&self.state.pace.origin))
    }

    fn demands<'a>(
        &self,
        job: &Job,
        kind: Kind,
        origin: &str,
        policy: &'a Policy,
        context: &HostContext,
    ) -> Demands<'a> {
        Demands {
            kind,
            policy,
            crawl_delay: if is_quick(job, policy) { None } else { self.crawl_delay(origin) },
            publisher_gap: context.publishers.pace(urls::host_name(&job.hop.url)).gap,
            recovered_at: context.recovered_at,
        }
    }

    /// `parallel` holds only while the site has asked for no slower pace, in any way.
    fn track_count(&self, job: &Job, context: &HostContext) -> usize {
        let host = urls::host_name(&job.hop.url);
        let allowed = context.config.parallel_for(host);
        if allowed == 1 {
            return 1;
        }
        let backoff = &self.state.backoff;
        let is_slowed = backoff.is_ailing() || backoff.host.slowdown(context.now) > 1;
        let has_delay = self.crawl_delay(&urls::origin(&job.hop.url)).is_some();
        if is_slowed || has_delay || !context.publishers.pace(host).gap.is_zero() { 1 } else { allowed }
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

        let copy = self.robots.get(&origin);
        let (denial, robots_first) = match copy.filter(|copy| copy.expires_at > now) {
            _ if job.kind == Kind::Robots => (None, false),
            _ if is_quick(job, &policy) && job.kind == Kind::Icon => {
                (copy.and_then(|c| c.denial_by_name(url, Rule::RobotsPages)), false)
            }
            Some(_) if matches!(job.task, Task::Verdict(_)) => {
                (Some(Denial::new(Rule::RobotsCache, "only robots.txt was wanted", None)), false)
            }
            Some(copy) => (copy.denial(url, job.kind, &policy), false),
            None if self.awaited_robots.contains(&origin) => return Verdict::Busy,
            None => (None, true),
        };
        if let Some(denial) = denial {
            return Verdict::Denied(denial);
        }
        let resumed = if robots_first { copy.and_then(|copy| copy.resume.as_ref()) } else { None };
        let origin = resumed.map_or(origin, |hop| urls::origin(&hop.url));
        let HostState { pace, backoff, .. } = &self.state;
        let tracks = if robots_first { 1 } else { self.track_count(job, context) };
        let Some((track, pace_of_track)) = self.tracks.free(tracks, pace) else { return Verdict::Busy };
        let demands = self.demands(job, if robots_first { Kind::Robots } else { job.kind }, &origin, &policy, context);
        let pause = backoff.pause_for(job).or_longer(context.platform.for_host(self.state.has_answered_well()));
        let mut wait = pace_of_track.gap(&demands, backoff, now).or_longer(pause);
        if job.kind == Kind::Page {
            let pages_paused = Wait::new(backoff.pages.paused_until, Rule::Refusal);
            wait = wait.or_longer(pace.round(&policy, now)).or_longer(pages_paused);
        }
        Verdict::After(Start { lane: job.lane(), track, tracks, robots_first, timed_by: wait })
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
        self.tracks.busy.insert(start.track);
        self.tracks.count = start.tracks;
        self.turns_since_page = if job.kind.is_page_or_icon() { 0 } else { self.turns_since_page.saturating_add(1) };
        Some(job)
    }

    /// Returns the source that is to probe the host, if it has just been paused as down.
    pub fn finish(&mut self, job: &Job, outcome: &Outcome, ended: Ended, context: &HostContext) -> Option<SourceId> {
        let now = context.now;
        let policy = &context.config.policy_for(&job.hop.url);
        self.state.is_slow = ended.took >= SLOW_ANSWER.min(context.config.network.timeout.0);
        if outcome.failure().is_some() {
            self.last_failure = Some(now);
        }
        self.state.note_answer(outcome, now);
        self.state.pace.record(job.kind, urls::origin(&job.hop.url), policy, now);
        self.tracks.finish(ended.track, &self.state.pace);
        let probe = self.state.backoff.record(job, outcome, ended.retry_after, policy, now, ended.jitter);
        self.usually_takes = (self.usually_takes * 15 + ended.took) / 16;
        self.state.backlog = None;
        if !self.queue.polls.is_empty() {
            let turn = self.turn_length(job, policy, self.usually_takes, context);
            self.state.backlog = self.queue.polls.backlog(turn, policy.interval.0, now);
        }
        probe
    }
}

/// The circumstances in which a request ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub track: usize,
    pub took: Duration,
    pub retry_after: Option<Duration>,
    pub jitter: Jitter,
}

fn is_quick(job: &Job, policy: &Policy) -> bool {
    job.urgency == Urgency::FirstAdd && policy.quick_add
}

fn is_too_long(job: &Job, wait: Wait, context: &HostContext) -> bool {
    let left = wait.until.since(context.now);
    if job.has_person_waiting() {
        return left > PERSON_WAITS;
    }
    let Some(began) = context.round_began else { return job.is_made_late_by(wait, context.now) };
    let is_gap = match wait.rule {
        Rule::Gap | Rule::CrawlDelay | Rule::Restart | Rule::Publisher => true,
        // The tail of the run before, when runs come every interval.
        Rule::Round => wait.until - context.config.policy_for(&job.hop.url).interval.0 < began,
        _ => false,
    };
    !is_gap || left > ROUND_WAITS
}
