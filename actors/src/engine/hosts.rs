//! Looking at hosts, tracing them and resetting them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Sent;
use kibar_core::outcome::commands;
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::time::Time;
use kibar_core::urls;
use kibar_store::{SourceScope, Store};
use tokio::sync::oneshot;

use super::background::{in_background, until};
use super::paging::page;
use super::views::{HostView, Paged, RobotsView};
use crate::clock::Clock;
use crate::crawl::messages::ToHost;
use crate::crawl::scheduler::{Order, Scheduler};
use crate::crawl::writer::{SOURCES_PER_COMMIT, Writer};
use crate::error::{Error, Result};
use crate::observe::monitor::Monitor;
use crate::settings::LiveSettings;
use crate::share::Share;
use crate::stored_hosts;

#[derive(Clone)]
pub struct Hosts {
    pub(super) store: Arc<dyn Store>,
    pub(super) writer: Writer,
    pub(super) settings: LiveSettings,
    pub(super) clock: Clock,
    pub(super) monitor: Arc<Monitor>,
    pub(super) scheduler: Addr<Scheduler>,
    pub(super) share: Share,
}

impl Hosts {
    /// The hosts that have been sent something, or only those that are paused or slowed.
    pub async fn list(&self, in_trouble: bool, after: Option<String>, limit: usize) -> Result<Paged<HostView>> {
        let this = self.clone();
        let after = after.unwrap_or_default();
        in_background(&self.store, move |store| {
            page(store.hosts(&after, in_trouble.then(|| this.clock.now())), limit, |(name, mut state)| {
                if name == after {
                    return Ok(None);
                }
                this.settings.get().former_owners.pass_on(&this.settings.config(), &name, &mut state);
                Ok(Some((name.clone(), this.view(name, &state)?)))
            })
        })
        .await
    }

    pub async fn get(&self, host: &str) -> Result<HostView> {
        let this = self.clone();
        let name = self.settings.get().owner_of_typed(host)?;
        in_background(&self.store, move |store| {
            let state =
                stored_hosts::state(&**store, &this.settings.config(), &this.settings.get().former_owners, &name)?;
            this.view(name, &state)
        })
        .await
    }

    fn view(&self, name: String, state: &HostState) -> Result<HostView> {
        let now = self.clock.now();
        let robots: Vec<_> =
            self.store.robots_copies(&name)?.into_iter().map(|(origin, copy)| RobotsView::of(origin, copy)).collect();
        let pause = Some(state.backoff.pause()).filter(|pause| pause.until > now);
        Ok(HostView {
            paused_until: pause.map(|pause| pause.until),
            rule: pause.map(|pause| pause.rule),
            pages_paused_until: state.backoff.pages.paused_until.if_after(now),
            slowdown: state.backoff.host.slowdown(now),
            crawl_delay: robots.iter().filter_map(|robots| robots.crawl_delay).reduce(f64::max),
            queued: self.monitor.queued(&name) + self.store.queue_length(&name)?,
            last_request: state.pace.any.if_after(Time::default()),
            robots,
            host: name,
        })
    }

    /// A host's journal, or for `*.site` those of all the site's hosts, oldest first.
    pub async fn requests(&self, host: &str, within: Option<Duration>) -> Result<Vec<Sent>> {
        let typed = urls::typed_host(host).map_err(Error::Invalid)?;
        let name = urls::without_wildcard(&typed);
        let owner = self.settings.config().owner(name);
        // Before a change of `shared`, another actor may have sent the host's requests.
        let mut actors = BTreeSet::from_iter(urls::possible_owners(name));
        let oldest = within.map(|within| self.clock.wall() - within);
        in_background(&self.store, move |store| {
            if let Some(site) = typed.strip_prefix("*.") {
                for host in store.hosts("", None) {
                    actors.extend(Some(host?.0).filter(|name| urls::is_within(name, site)));
                }
            }
            let is_to_host = |sent: &Sent| urls::typed_host(&sent.url).is_ok_and(|host| urls::fits(&host, &typed));
            let mut requests = Vec::new();
            for actor in &actors {
                let journal = store.journal(actor)?.into_iter();
                requests.extend(journal.filter(|sent| *actor == owner || is_to_host(sent)));
            }
            requests.retain(|sent| oldest.is_none_or(|oldest| sent.at >= oldest));
            requests.sort_by_key(|sent| sent.at);
            Ok(requests)
        })
        .await
    }

    /// Lifts a host's pause and slowdown, and its sources' Retry-After. `*.site` means all the site's hosts,
    /// and unless they are `shared` the first of them is returned.
    pub async fn reset(&self, host: &str) -> Result<HostView> {
        let owner = self.settings.get().owner_of_typed(host)?;
        let actors = self.actors_under(owner.clone()).await?;
        let shown =
            if actors.contains_key(&owner) { host.to_owned() } else { actors.keys().next().cloned().unwrap_or(owner) };
        for (name, sources) in actors {
            self.reset_actor(&name).await?;
            for ids in sources.chunks(SOURCES_PER_COMMIT).map(<[_]>::to_vec) {
                let name = name.clone();
                self.writer
                    .apply(move |state, context| commands::lift_retry_after(state, context, &name, &ids))
                    .await?;
            }
        }
        self.writer.sync().await?;
        self.get(&shown).await
    }

    async fn reset_actor(&self, name: &String) -> Result<()> {
        let last_reset = || Ok::<_, Error>(self.store.read(|state| state.hosts.get(name).map(|host| host.reset_at))?);
        let before = last_reset()?.unwrap_or_default();
        self.share.ask_for_shards();
        let (handled, is_handled) = oneshot::channel();
        let message = ToHost { message: HostMessage::Reset, handled: Some(handled) };
        self.scheduler.do_send(Order::Tell(name.clone(), message));
        if is_handled.await.is_ok() {
            return Ok(());
        }
        // It has gone to another node, which may first have to take over from a dead one.
        let is_stored = until(|| Ok(last_reset()?.unwrap_or_default() != before));
        let too_late = || Error::Away(format!("no node has reset {name} yet, though one may within ten minutes"));
        tokio::time::timeout(3 * self.settings.config().storage.lease.0, is_stored).await.map_err(|_| too_late())?
    }

    /// The actors that a name or a pattern takes in, each with its sources. Some may own none since `shared` changed.
    async fn actors_under(&self, pattern: String) -> Result<BTreeMap<String, Vec<SourceId>>> {
        let config = self.settings.config();
        let now = self.clock.now();
        in_background(&self.store, move |store| {
            let is_under = |actor: &String| urls::fits(urls::without_wildcard(actor), &pattern);
            let is_actor = config.owner(urls::without_wildcard(&pattern)) == pattern;
            let mut actors = BTreeMap::from_iter(is_actor.then(|| (pattern.clone(), Vec::new())));
            for host in store.hosts("", Some(now)) {
                actors.extend(Some(host?.0).filter(is_under).map(|name| (name, Vec::new())));
            }
            for source in store.sources(SourceScope::Within(urls::without_wildcard(&pattern)), SourceId::default()) {
                let source = source?;
                let owner = config.owner_of(&source.url);
                if is_under(&owner) {
                    actors.entry(owner).or_default().push(source.id);
                }
            }
            Ok(actors)
        })
        .await
    }

    /// Has every decision of one host's actor logged, or no longer, at whichever node has it. Returns the actor's name.
    pub fn trace(&self, host: &str, is_on: bool) -> Result<String> {
        let name = self.trace_here(host, is_on)?;
        for member in self.share.roster().crawling().filter(|member| member.id != self.share.node()) {
            self.share.send(Addressee::Node(member.id), NodeMessage::Trace { host: name.clone(), is_on })?;
        }
        Ok(name)
    }

    /// As [`Self::trace`], for this node alone.
    pub fn trace_here(&self, host: &str, is_on: bool) -> Result<String> {
        let name = self.settings.get().owner_of_typed(host)?;
        self.monitor.set_traced(&name, is_on);
        if is_on {
            self.scheduler
                .do_send(Order::Tell(name.clone(), ToHost { message: HostMessage::Reconsider, handled: None }));
        }
        Ok(name)
    }
}
