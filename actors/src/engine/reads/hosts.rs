//! Looking at hosts, and at what they have been sent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kibar_core::config::{Policy, Span};
use kibar_core::model::job::Kind;
use kibar_core::model::journal::{DAYS_KEPT, DayTotals, Sent};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::hosts;
use kibar_core::politeness::advice::Crowded;
use kibar_core::politeness::host::{Demands, HostState, Pace};
use kibar_core::politeness::platform::{Platform, platform_of};
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::politeness::turns::Backlog;
use kibar_core::sources::source::Source;
use kibar_core::text::fold_accents;
use kibar_core::time::{DAY, MINUTE, Time};
use kibar_core::urls;
use kibar_store::Store;
use url::Url;

use super::Reads;
use super::paging::page;
use crate::engine::views::{HostView, Paged, Requests, RobotsView};
use crate::error::{Error, Result};

/// Which hosts to list. All that is given must hold.
#[derive(Clone, Default)]
pub struct HostFilter {
    /// Only those that are paused, slowed or crowded. A platform in such trouble is listed too, as `*.name`.
    pub in_trouble: bool,
    /// Part of the name, in punycode or in its own script.
    pub search: Option<String>,
    /// Only this name and its subdomains.
    pub site: Option<String>,
}

impl HostFilter {
    fn admits(&self, name: &str) -> bool {
        let mentions = |words: &String| {
            let mut spellings = urls::in_unicode(name).into_iter().chain([name.to_owned()]);
            spellings.any(|name| fold_accents(&name).contains(fold_accents(words).trim_start_matches("www.")))
        };
        self.search.as_ref().is_none_or(mentions)
            && self.site.as_ref().is_none_or(|site| urls::is_within(urls::without_wildcard(name), site))
    }
}

impl Reads {
    /// The hosts that have been sent something.
    pub async fn hosts(&self, filter: HostFilter, after: Option<String>, limit: usize) -> Result<Paged<HostView>> {
        let in_trouble = filter.in_trouble;
        let this = self.clone();
        let after = after.unwrap_or_default();
        self.node
            .in_background(move |store| {
                let mut hosts = store.hosts(&after, in_trouble.then(|| this.node.clock.now())).peekable();
                let mut patterns = BTreeMap::new();
                if in_trouble {
                    patterns
                        .extend(this.troubled_platforms()?.into_iter().map(|(name, _)| (name, HostState::default())));
                }
                while let Some(pattern) =
                    hosts.next_if(|host| host.as_ref().is_ok_and(|(name, _)| name.starts_with('*')))
                {
                    patterns.extend([pattern?]);
                }
                page(patterns.split_off(&after).into_iter().map(Ok).chain(hosts), limit, |(name, mut state)| {
                    if name == after || !filter.admits(&name) {
                        return Ok(None);
                    }
                    this.node.settings.get().former_owners.pass_on(&this.node.config(), &name, &mut state);
                    Ok(Some((name.clone(), this.view_host(name, &state)?)))
                })
            })
            .await
    }

    pub async fn host(&self, host: &str) -> Result<HostView> {
        let this = self.clone();
        let name = self.node.settings.get().owner_of_typed(host)?;
        self.node.in_background(move |_| this.view_host(name.clone(), &this.host_state(&name)?)).await
    }

    /// With the waits that were stored under other names.
    pub(in crate::engine) fn host_state(&self, name: &String) -> Result<HostState> {
        let settings = self.node.settings.get();
        Ok(self.node.store.read(|state| hosts::recall_state(state, &settings.config, &settings.former_owners, name))?)
    }

    pub(in crate::engine) fn platform_state(&self, host: &str) -> Result<Platform> {
        Ok(self.node.store.read(|state| hosts::recall_platform(state, host))?)
    }

    /// The platforms that are paused, slowed or crowded, each as `*.name`.
    pub(super) fn troubled_platforms(&self) -> Result<Vec<(String, Platform)>> {
        let mut troubled = self.node.store.read(|state| state.troubled_platforms.value())?;
        troubled.retain(|_, until| *until > self.node.clock.now());
        troubled.keys().map(|name| Ok((format!("*.{name}"), self.platform_state(name)?))).collect()
    }

    /// When a source's poll will be sent, with the pauses and the queues of its host and its platform, and the longer pause.
    pub(super) fn next_poll(&self, source: &Source) -> Result<Option<(Wait, Wait)>> {
        let Some(due) = source.due(&self.node.store.publishers()) else { return Ok(None) };
        let name = self.node.config().owner_of(&source.url);
        let host = self.host_state(&name)?;
        let platform = self.platform_state(&name)?;
        let pause = platform.pause_of(&host);
        let mut next = due.or_longer(pause);
        let now = self.node.clock.now();
        // Reading robots.txt for every source of a long list is costly, and a gap delays only the polls that are near.
        if next.until < now + MINUTE && host.pace.any + DAY > now {
            let config = self.node.config();
            let policy = config.policy_for(&source.url);
            let crawl_delay = self.stored_robots(&source.url)?.and_then(|copy| copy.rules.crawl_delay);
            let demands = self.demands(Kind::Feed, urls::host_name(&source.url), &policy, crawl_delay);
            next = next.or_longer(host.pace.gap(&demands, &host.backoff, now));
        }
        if !source.schedule.is_hurried {
            let turn = |backlog: &Backlog| backlog.turn_of(source.line(), (due.until, source.id.number), now);
            for at in host.backlog.iter().chain(&platform.backlog).filter_map(turn) {
                next = next.or_longer(Wait::new(at, Rule::Crowded));
            }
        }
        Ok(Some((next, pause)))
    }

    fn demands<'a>(&self, kind: Kind, host: &str, policy: &'a Policy, crawl_delay: Option<Duration>) -> Demands<'a> {
        let publisher_gap = self.node.store.publishers().pace(host).gap;
        Demands { kind, policy, crawl_delay, publisher_gap, recovered_at: Time::default() }
    }

    fn describe_pace(&self, name: &str, state: &HostState, crawl_delay: Option<f64>) -> String {
        let config = self.node.config();
        let host = urls::without_wildcard(name);
        let policy = config.policy_of_host(host);
        let [feeds, pages] = [Kind::Feed, Kind::Page].map(|kind| {
            let demands = self.demands(kind, host, &policy, crawl_delay.map(Duration::from_secs_f64));
            Pace::describe(&demands, &state.backoff, self.node.clock.now())
        });
        let interval = Span(policy.interval.0.max(self.node.store.publishers().pace(host).interval));
        format!(
            "between two feeds we leave {feeds}, and between two pages {pages}; a feed's polls are scheduled at least {interval} apart"
        )
    }

    pub(in crate::engine) fn stored_robots(&self, url: &Url) -> Result<Option<RobotsCopy>> {
        let config = self.node.config();
        Ok(self.node.store.read(|state| hosts::stored_robots(state, &config, url))?)
    }

    fn view_host(&self, name: String, state: &HostState) -> Result<HostView> {
        let now = self.node.clock.now();
        let robots: Vec<_> = self
            .node
            .store
            .robots_copies(&name)?
            .into_iter()
            .map(|(origin, copy)| RobotsView::of(origin, copy))
            .collect();
        let platform = self.platform_state(&name)?;
        let pause = platform.pause_of(state);
        let pause = if pause.until > now { Some(pause) } else { None };
        let is_platform = name.strip_prefix("*.").is_some_and(|site| platform_of(site) == Some(site));
        let (crowded, backlog) = match &state.backlog {
            None if is_platform => (Crowded::Platform, &platform.backlog),
            own => (Crowded::Host, own),
        };
        let backlog = backlog.as_ref().filter(|backlog| backlog.until > now);
        let last_request = if is_platform { state.pace.any.max(platform.last_start) } else { state.pace.any };
        let crawl_delay = robots.iter().filter_map(|robots| robots.crawl_delay).reduce(f64::max);
        Ok(HostView {
            pace: self.describe_pace(&name, state, crawl_delay),
            paused_until: pause.map(|pause| pause.until),
            rule: pause.map(|pause| pause.rule),
            pages_paused_until: state.backoff.pages.paused_until.if_after(now),
            slowdown: state.backoff.host.slowdown(now).max(platform.refusals.slowdown(now)),
            platform: platform_of(&name).map(String::from),
            behind_seconds: backlog.map(|backlog| backlog.until.since(now).as_secs()),
            crowded: backlog.and_then(|backlog| crowded.advice(&name, backlog, now)),
            crawl_delay,
            queued: self.node.monitor.queued(&name) + self.node.store.queue_length(&name)?,
            last_request: last_request.if_after(Time::default()),
            robots,
            host: name,
        })
    }

    /// A host's journal, or for `*.site` those of all the site's hosts.
    pub async fn requests(&self, host: &str, within: Option<Duration>) -> Result<Requests> {
        let typed = urls::typed_host(host).map_err(Error::Invalid)?;
        let owner = self.node.config().owner(urls::without_wildcard(&typed));
        let oldest = within.map_or(Time::default(), |within| self.node.clock.wall() - within);
        self.node
            .in_background(move |store| {
                let is_to_host = |sent: &Sent| urls::typed_host(&sent.url).is_ok_and(|host| urls::fits(&host, &typed));
                let mut requests = Requests { items: Vec::new(), next: None, whole_since: None };
                for actor in senders_to(&**store, &typed)? {
                    let journal = store.journal(&actor)?;
                    let lines = journal.lines.into_iter().filter(|sent| sent.at >= oldest);
                    requests.items.extend(lines.filter(|sent| actor == owner || is_to_host(sent)));
                    requests.whole_since =
                        requests.whole_since.max(journal.whole_since.filter(|since| *since > oldest));
                }
                requests.items.sort_by_key(|sent| sent.at);
                Ok(requests)
            })
            .await
    }

    /// Each day's totals for a host, or for `*.site` for all the site's hosts, oldest first. Hosts that are `shared`
    /// are counted together.
    pub async fn daily_requests(&self, host: &str, within: Option<Duration>) -> Result<Vec<DayTotals>> {
        let typed = urls::typed_host(host).map_err(Error::Invalid)?;
        let first_day = (self.node.clock.wall() - within.unwrap_or(DAYS_KEPT).min(DAYS_KEPT)).start_of_day();
        self.node
            .in_background(move |store| {
                let mut days = BTreeMap::<Time, DayTotals>::new();
                for actor in senders_to(&**store, &typed)? {
                    for totals in store.read(|state| hosts::daily_totals(state, &actor))? {
                        days.entry(totals.day)
                            .or_insert(DayTotals { day: totals.day, ..DayTotals::default() })
                            .add(&totals);
                    }
                }
                Ok(days.split_off(&first_day).into_values().collect())
            })
            .await
    }
}

/// The actors that may have sent requests to a host or a `*.site`, also before a change of `shared`.
fn senders_to(store: &dyn Store, pattern: &str) -> Result<BTreeSet<String>> {
    let mut actors = BTreeSet::from_iter(urls::possible_owners(urls::without_wildcard(pattern)));
    let Some(site) = pattern.strip_prefix("*.") else { return Ok(actors) };
    for host in store.hosts("", None) {
        let (name, _) = host?;
        if urls::is_within(&name, site) {
            actors.insert(name);
        }
    }
    Ok(actors)
}
