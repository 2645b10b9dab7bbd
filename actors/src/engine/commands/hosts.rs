//! Resetting hosts and tracing them.

use std::collections::BTreeMap;

use kibar_core::cluster::message::NodeMessage;
use kibar_core::model::ids::SourceId;
use kibar_core::outcome::commands;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::politeness::platform::platform_of;
use kibar_core::urls;
use kibar_store::SourceScope;
use tokio::sync::oneshot;

use super::{Commands, until};
use crate::crawl::messages::ToHost;
use crate::crawl::scheduler::Order;
use crate::engine::views::HostView;
use crate::error::{Error, Result};

impl Commands {
    /// Lifts a host's pause and slowdown, and its sources' Retry-After. `*.site` means all the site's hosts,
    /// and unless they are `shared` the first of them is returned.
    pub async fn reset_host(&self, host: &str) -> Result<HostView> {
        let owner = self.node.settings.get().owner_of_typed(host)?;
        let mut actors = self.actors_under(owner.clone()).await?;
        // The host that has a platform's own name resets it.
        let site = urls::without_wildcard(&owner);
        let resets_platform = platform_of(site) == Some(site)
            && self.reads.platform_state(site)?.troubled_until() > self.node.clock.now();
        if resets_platform {
            actors.entry(self.node.config().owner(site)).or_default();
        }
        let shown =
            if actors.contains_key(&owner) { host.to_owned() } else { actors.keys().next().cloned().unwrap_or(owner) };
        for (name, sources) in actors {
            self.reset_actor(&name).await?;
            self.writer
                .apply_to_each(&sources, move |state, context, id| {
                    commands::lift_retry_after(state, context, &name, id)
                })
                .await?;
        }
        self.writer.sync().await?;
        self.reads.host(&shown).await
    }

    async fn reset_actor(&self, name: &String) -> Result<()> {
        let last_reset = || self.reads.host_state(name).map(|host| host.reset_at);
        let before = last_reset()?;
        self.node.leases.ask_for_shards();
        let (handled, is_handled) = oneshot::channel();
        let message = ToHost { message: HostMessage::Reset, handled: Some(handled) };
        self.crawl.scheduler.do_send(Order::Tell(name.clone(), message));
        if is_handled.await.is_ok() {
            return Ok(());
        }
        // It has gone to another node, which may first have to take over from a dead one.
        let is_stored = until(|| Ok(last_reset()? != before));
        let too_late = || Error::Away(format!("no node has reset {name} yet, though one may within ten minutes"));
        tokio::time::timeout(3 * self.node.config().storage.lease.0, is_stored).await.map_err(|_| too_late())?
    }

    /// The actors that a name or a pattern takes in, each with its sources. Some may own none since `shared` changed.
    async fn actors_under(&self, pattern: String) -> Result<BTreeMap<String, Vec<SourceId>>> {
        let config = self.node.config();
        let now = self.node.clock.now();
        self.node
            .in_background(move |store| {
                let is_under = |actor: &String| urls::fits(urls::without_wildcard(actor), &pattern);
                let mut actors = BTreeMap::new();
                if config.owner(urls::without_wildcard(&pattern)) == pattern {
                    actors.insert(pattern.clone(), Vec::new());
                }
                for host in store.hosts("", Some(now)) {
                    let (name, _) = host?;
                    if is_under(&name) {
                        actors.entry(name).or_default();
                    }
                }
                for source in store.sources(SourceScope::Within(urls::without_wildcard(&pattern)), SourceId::default())
                {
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
        self.node.leases.send_to_others(|| NodeMessage::Trace { host: name.clone(), is_on })?;
        Ok(name)
    }

    /// As [`Self::trace`], for this node alone.
    pub fn trace_here(&self, host: &str, is_on: bool) -> Result<String> {
        let name = self.node.settings.get().owner_of_typed(host)?;
        self.node.monitor.set_traced(&name, is_on);
        if is_on {
            self.crawl.scheduler.do_send(Order::Tell(name.clone(), HostMessage::Reconsider.into()));
        }
        Ok(name)
    }
}
