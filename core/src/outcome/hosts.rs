//! Storing what a host actor reports about itself. The actor owns this state, and its reports arrive in order.

use std::time::Duration;

use url::Url;

use super::context::Context;
use super::queue::set_timer;
use super::sources;
use crate::cluster::message::Work;
use crate::config::Config;
use crate::model::ids::SourceId;
use crate::model::journal::{DAYS_KEPT, DayTotals, Sent};
use crate::model::rule::Rule;
use crate::politeness::host::{FormerOwners, Host, HostState};
use crate::politeness::platform::{Platform, platform_of};
use crate::politeness::robots::RobotsCopy;
use crate::sources::source::Source;
use crate::state::effects::Followup;
use crate::state::rows::{HostOrigin, Timer};
use crate::state::{Loaded, Tables, WritesHosts, WritesSources, WritesWork, all};
use crate::time::Time;
use crate::urls;

/// Longer than any wait that a host's state can hold, and as long as its daily totals are kept.
const HOST_REMEMBERED: Duration = DAYS_KEPT;

pub struct HostReport {
    pub host: String,
    pub change: HostChange,
    /// Whether the host must hear that it is committed. It need not if a job's result follows.
    pub is_awaited: bool,
}

pub enum HostChange {
    Request {
        sent: Sent,
        /// The host's state right after the request.
        state: HostState,
        /// Whether the site pushed back, which must reach the disk at once.
        is_refusal: bool,
        /// Whether the host has been stored before, and is in no more or less trouble. Its stored row then need not be read.
        is_routine: bool,
        /// Present if this is the first request of a new day.
        ended_day: Option<DayTotals>,
    },
    /// The host is paused as down, and this source is to probe it at this time.
    Probe(SourceId, Time),
    /// The state of the host's platform.
    Platform { name: String, state: Platform, has_trouble_changed: bool },
    /// The state after an operator's reset.
    Reset(HostState),
    Robots {
        origin: String,
        copy: RobotsCopy,
        /// Present if the file was read anew. It is empty if the site has none.
        file: Option<Vec<u8>>,
    },
}

pub fn record(state: &mut (impl WritesHosts + WritesSources), context: &Context, report: &HostReport) -> Loaded<()> {
    let host = &report.host;
    match &report.change {
        HostChange::Request { sent, state: host_state, is_refusal, is_routine, ended_day } => {
            if !is_routine {
                watch_if_new(state, context, host)?;
            }
            if let Some(day) = ended_day {
                add_day(state, context, host, *day)?;
            }
            state.hosts_mut().put(host.clone(), host_state.clone());
            state.effects().history.requests.push((host.clone(), sent.clone()));
            state.effects().must_sync |= is_refusal;
        }
        HostChange::Probe(id, at) => {
            let policy = |source: &Source| context.config.policy_for(&source.url);
            sources::change(state, *id, |source| source.poll_soon(Rule::HostDown, &policy(source), *at))?;
        }
        HostChange::Platform { name, state: platform, has_trouble_changed } => {
            state.platforms_mut().put(name.clone(), platform.clone());
            if *has_trouble_changed {
                let mut troubled = state.troubled_platforms.value()?;
                troubled.insert(name.clone(), platform.troubled_until());
                troubled.retain(|_, until| *until > context.now);
                state.troubled_platforms_mut().put((), troubled);
            }
        }
        HostChange::Reset(host_state) => {
            // Even a host that has sent nothing may have had a pause passed on to it, which the reset must outlast.
            watch_if_new(state, context, host)?;
            state.hosts_mut().put(host.clone(), host_state.clone());
            state.effects().finished.push(Work::reset(host));
            // The other hosts of its platform may have been waiting for a pause that is now lifted.
            if platform_of(host) == Some(urls::without_wildcard(host)) {
                state.effects().follow(Followup::ReconsiderAll);
            }
        }
        HostChange::Robots { origin, copy, file } => {
            let key = HostOrigin { host: host.clone(), origin: origin.clone() };
            state.robots_mut().put(key.clone(), copy.clone());
            state.effects().finished.push(Work::robots(origin));
            match file {
                Some(file) if file.is_empty() => state.robots_files_mut().delete(key),
                Some(file) => state.robots_files_mut().put(key, file.clone().into()),
                None => {}
            }
        }
    }
    if report.is_awaited {
        state.effects().follow(Followup::Committed(host.clone()));
    }
    Ok(())
}

fn add_day(state: &mut impl WritesHosts, context: &Context, host: &String, day: DayTotals) -> Loaded<()> {
    let mut days = state.host_days.cloned(host)?.unwrap_or_default();
    days.push(day);
    days.retain(|totals| totals.day + DAYS_KEPT > context.wall);
    state.host_days_mut().put(host.clone(), days);
    Ok(())
}

/// Returns the totals of the days on which a host was sent anything, oldest first.
pub fn daily_totals(state: &Tables, host: &String) -> Loaded<Vec<DayTotals>> {
    let earlier = state.host_days.cloned(host);
    let last = state.hosts.get(host)?.map(|host| host.last_day).filter(|last| last.requests > 0);
    Ok(earlier?.into_iter().flatten().chain(last).collect())
}

fn watch_if_new(state: &mut impl WritesWork, context: &Context, host: &String) -> Loaded<()> {
    if state.hosts.get(host)?.is_none() {
        set_timer(state, context.now + HOST_REMEMBERED, Timer::ForgetHost(host.clone()));
    }
    Ok(())
}

pub(super) fn forget_if_unused(state: &mut impl WritesHosts, context: &Context, host: &String) -> Loaded<()> {
    let Some(host_state) = state.hosts.get(host)? else { return Ok(()) };
    if host_state.pace.any + HOST_REMEMBERED > context.now {
        set_timer(state, context.now + HOST_REMEMBERED, Timer::ForgetHost(host.clone()));
        state.effects().history.forget_runs_by.push((host.clone(), context.wall - HOST_REMEMBERED));
    } else {
        state.hosts_mut().delete(host.clone());
        state.host_days_mut().delete(host.clone());
        if let Some(name) = platform_of(host).map(String::from)
            && state.platforms.get(&name)?.is_some_and(|platform| platform.last_start + HOST_REMEMBERED <= context.now)
        {
            state.platforms_mut().delete(name);
        }
    }
    Ok(())
}

/// Returns a host's state machine, with the waits that were stored under other names.
pub fn recall(state: &Tables, config: &Config, former_owners: &FormerOwners, name: &String) -> Loaded<Host> {
    let mut host = Host::new(recall_state(state, config, former_owners, name)?);
    // The Crawl-delay of the last request's origin holds for the next one too.
    if let Ok(last_origin) = host.state.pace.origin.parse() {
        host.recall_all_robots(robots_for(state, config, &last_origin)?);
    }
    Ok(host)
}

pub fn recall_state(state: &Tables, config: &Config, former_owners: &FormerOwners, name: &String) -> Loaded<HostState> {
    let mut host = state.hosts.cloned(name)?.unwrap_or_default();
    former_owners.pass_on(config, name, &mut host);
    Ok(host)
}

/// Returns the state of a host's platform. That of an address has the default.
pub fn recall_platform(state: &Tables, host: &str) -> Loaded<Platform> {
    let Some(name) = platform_of(host).map(String::from) else { return Ok(Platform::default()) };
    let namesake = state.hosts.get(&name);
    let mut platform = state.platforms.cloned(&name)?.unwrap_or_default();
    if let Some(namesake) = namesake? {
        platform.started(&name, namesake.pace.any);
    }
    Ok(platform)
}

/// Returns, by their origins, the robots.txt that speaks for `url` and that of the redirect where its reading stopped.
pub fn robots_for(state: &Tables, config: &Config, url: &Url) -> Loaded<Vec<(String, RobotsCopy)>> {
    let mut copies = Vec::new();
    let mut next = Some(url.clone());
    while let Some(url) = next.take()
        && let Some(mut copy) = stored_robots(state, config, &url)?
    {
        copy.expire_unless_for(&config.bot.name);
        let resume = copy.resume.clone();
        copies.push((urls::origin(&url), copy));
        next = resume.map(|hop| hop.url).filter(|url| copies.iter().all(|(origin, _)| *origin != urls::origin(url)));
    }
    Ok(copies)
}

pub fn stored_robots(state: &Tables, config: &Config, url: &Url) -> Loaded<Option<RobotsCopy>> {
    let key = HostOrigin::of(url, config);
    if let Some(copy) = state.robots.cloned(&key)? {
        return Ok(Some(copy));
    }
    // Before a change of `shared`, another actor may have read it.
    let others = urls::possible_owners(urls::host_name(url));
    let copies = all(others.map(|host| state.robots.get(&HostOrigin { host, origin: key.origin.clone() })))?;
    Ok(copies.into_iter().flatten().max_by_key(|copy| copy.read_at).cloned())
}
