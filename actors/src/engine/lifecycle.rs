//! Beginning to crawl, waiting for the crawl, and stopping it.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::Addr;
use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::roster::Role;
use kibar_core::model::mode::Mode;
use kibar_core::outcome::{self, run};
use kibar_core::time::HOUR;
use kibar_store::Store;
use tokio::sync::oneshot;

use super::background::in_background;
use super::health::Health;
use crate::clock::Clock;
use crate::crawl::agenda::{Agenda, Scope};
use crate::crawl::scheduler::{Drain, Order, Scheduler};
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::settings::LiveSettings;
use crate::share::{Cluster, ClusterState, Share};
use crate::shutdown::Shutdown;
use crate::stories::{Finish, Stories};
use crate::webhook::{Deliver, Webhook};

/// How long a stop waits for the requests under way.
const DRAIN_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Lifecycle {
    pub(super) store: Arc<dyn Store>,
    pub(super) settings: LiveSettings,
    pub(super) clock: Clock,
    pub(super) health: Health,
    pub(super) writer: Writer,
    pub(crate) scheduler: Addr<Scheduler>,
    pub(super) stories: Option<Addr<Stories>>,
    pub(super) webhook: Option<Addr<Webhook>>,
    pub(super) share: Share,
    pub(crate) shutdown: Shutdown,
}

impl Lifecycle {
    /// Begins to poll. With `forced`, healthy sources count as due. Returns how many sources are due.
    pub async fn crawl(&self, forced: bool) -> Result<usize> {
        if let Some(low) = self.health.disk_problem().filter(|_| self.settings.mode == Mode::Round) {
            return Err(Error::Refused(low));
        }
        self.scheduler.send(Order::Begin).await?;
        let due = match self.share.cluster() {
            None => self.take_on(Scope::All, forced).await?,
            Some(cluster) if self.settings.mode == Mode::Serve => {
                cluster.set_role(Role::Serving);
                actix::spawn(self.clone().take_on_gained_shards(cluster.clone(), forced));
                0
            }
            Some(cluster) => self.take_on_whole_cluster(cluster, forced).await?,
        };
        if self.settings.mode == Mode::Serve {
            actix::spawn(self.clone().log_silent_hosts_hourly());
        }
        Ok(due)
    }

    /// Gives the scheduler the work of these hosts. Returns how many of their sources are due.
    async fn take_on(&self, scope: Scope, forced: bool) -> Result<usize> {
        let settings = self.settings.get();
        let now = self.clock.now();
        let is_whole = matches!(scope, Scope::All);
        let read = move |store: &Arc<dyn Store>| Agenda::read(&**store, &scope, &settings, forced, now);
        let agenda = in_background(&self.store, read).await?;
        let due = agenda.slots.iter().filter(|slot| slot.at <= now).count();
        for host in agenda.former_owners.clone() {
            self.writer.apply(move |state, context| outcome::reassign_queue(state, context, &host)).await?;
        }
        if is_whole {
            self.health.log_silent_hosts().await?;
        }
        self.scheduler.send(Order::Crawl(agenda)).await?;
        Ok(due)
    }

    async fn take_on_gained_shards(self, cluster: Arc<Cluster>, mut forced: bool) {
        self.shutdown.on_error(self.health.log_silent_hosts().await);
        loop {
            let take_gained = |state: &mut ClusterState| Some(take(&mut state.gained)).filter(|it| !it.is_empty());
            let shards = cluster.wait_for(take_gained).await.into_iter().filter(|lease| lease.is_shard());
            let scope = Scope::Shards(cluster.clone(), shards.collect());
            self.shutdown.on_error(self.take_on(scope, take(&mut forced)).await);
        }
    }

    /// A single round waits for all shards. It has nothing to do if a node serves, and is not merely a dead one's row.
    async fn take_on_whole_cluster(&self, cluster: &Cluster, forced: bool) -> Result<usize> {
        cluster.set_role(Role::Round);
        let began = Instant::now();
        let has_shards = cluster.wait_for(|state| {
            let is_served = state.roster.has_node_serving(state.renewed_at.saturating_duration_since(began));
            Some(state.shards() > 0).filter(|has_shards| *has_shards || is_served)
        });
        tokio::select! {
            has_shards = has_shards => if has_shards {
                return self.take_on(Scope::All, forced).await;
            },
            failure = self.failure() => return Err(failure),
        }
        log::warn!("other nodes are crawling this store, so this round leaves the polls to them");
        Ok(0)
    }

    async fn log_silent_hosts_hourly(self) {
        while tokio::time::timeout(HOUR, self.shutdown.requested()).await.is_err() {
            self.shutdown.on_error(self.health.log_silent_hosts().await);
        }
    }

    /// Waits until nothing is due and no host is at work.
    pub async fn quiet(&self) -> Result<()> {
        let (waiter, quiet) = oneshot::channel();
        self.scheduler.do_send(Order::AwaitQuiet(waiter));
        tokio::select! {
            quiet = quiet => Ok(quiet?),
            failure = self.failure() => Err(failure),
        }
    }

    /// Waits for the end of a single round, of its stories, and of their delivery to the webhook.
    pub async fn finish_round(&self) -> Result<()> {
        self.quiet().await?;
        if let Some(stories) = self.stories.as_ref().filter(|_| self.holds(Lease::STORIES)) {
            stories.send(Finish).await??;
        }
        if let Some(webhook) = self.webhook.as_ref().filter(|_| self.holds(Lease::WEBHOOK)) {
            webhook.send(Deliver).await??;
        }
        Ok(())
    }

    /// Waits for the error that ends the run, such as a failed write.
    pub async fn failure(&self) -> Error {
        self.shutdown.failed().await
    }

    /// Sends nothing more, stores what is under way, and brings it to the disk.
    pub async fn stop(&self) -> Result<()> {
        self.shutdown.request();
        self.share.outage().map_or(Ok(()), Err)?;
        let has_all_figures = self.share.holds_every_shard();
        let is_drained = matches!(tokio::time::timeout(DRAIN_WITHIN, self.drain()).await, Ok(Ok(())));
        let recorded = self.record_stop(is_drained, has_all_figures);
        let Some(cluster) = self.share.cluster() else { return recorded.await };
        let too_late = |_| Error::Away("the database has not stored this node's last results in time".into());
        tokio::time::timeout(DRAIN_WITHIN, recorded).await.map_err(too_late)??;
        cluster.leave()
    }

    async fn record_stop(&self, is_drained: bool, has_all_figures: bool) -> Result<()> {
        self.writer.apply(move |state, context| run::stop(state, context, is_drained)).await?;
        if has_all_figures {
            self.write_minutes().await?;
        }
        self.writer.sync().await
    }

    async fn drain(&self) -> Result<()> {
        let drained = self.scheduler.send(Drain);
        if let Some(cluster) = self.share.cluster() {
            tokio::select! {
                () = cluster.hand_back_shards() => {}
                failure = self.failure() => return Err(failure),
            }
        }
        Ok(drained.await?)
    }

    /// Whether this node is the one to do a duty now.
    pub fn holds(&self, duty: Lease) -> bool {
        self.share.holds(duty)
    }

    /// Stores what the charts show, so that it outlives a restart. Nodes that share the work each show their own.
    pub async fn save_minutes(&self) -> Result<()> {
        if self.share.holds_every_shard() { self.write_minutes().await } else { Ok(()) }
    }

    async fn write_minutes(&self) -> Result<()> {
        let stats = self.health.stats();
        if stats.minutes.is_empty() {
            return Ok(());
        }
        let minutes = stats.all_minutes();
        self.writer
            .apply(move |state, _| {
                if state.minutes.get(&()) != Some(&minutes) {
                    state.minutes.put((), minutes.clone());
                }
            })
            .await
    }
}
