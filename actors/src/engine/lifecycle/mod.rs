//! The handle that starts a node, begins its crawl, waits for it, reloads its settings and stops it.

mod reload;

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::Addr;
use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::roster::Role;
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::Rule;
use kibar_core::outcome::{self, run};
use kibar_core::state::WritesNode;
use kibar_core::time::{HOUR, Jitter};
use kibar_store::Store;

use super::reads::Reads;
use crate::cluster::coordinator::Coordinator;
use crate::cluster::renewal::Renewal;
use crate::crawl::Crawl;
use crate::crawl::agenda::{Agenda, Scope};
use crate::crawl::messages::Ping;
use crate::crawl::scheduler::{Drain, Order};
use crate::crawl::writer::Writer;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::leases::{Cluster, ClusterState};
use crate::node::Node;
use crate::observe::silence;
use crate::settings::Settings;
use crate::stories::{Finish, Stories};
use crate::webhook::{Deliver, Webhook};

/// How long a stop waits for the requests under way.
const DRAIN_WITHIN: Duration = Duration::from_secs(10);

/// An actor that takes longer than this to answer counts as stuck.
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Lifecycle {
    node: Arc<Node>,
    pub(super) reads: Reads,
    pub(crate) crawl: Arc<Crawl>,
    stories: Option<Addr<Stories>>,
    webhook: Option<Addr<Webhook>>,
    reloading: Arc<reload::Reloading>,
}

impl Lifecycle {
    /// Joins the cluster, if there is one, and starts the actors.
    pub(super) fn start(node: &Arc<Node>, environment: &Environment) -> Result<Self> {
        let renewal = node.leases.cluster().map(|cluster| Renewal { cluster: cluster.clone(), node: node.clone() });
        if let Some(renewal) = &renewal {
            renewal.join()?;
            renewal.clone().start();
        }
        record_start(node)?;
        node.monitor.stats().earlier_minutes = node.store.read(|state| state.minutes.value())?;
        let crawl = Arc::new(Crawl::start(node, environment));
        if let Some(renewal) = renewal {
            let storage = crawl.writer.storage.clone();
            Coordinator { renewal, node: node.clone(), scheduler: crawl.scheduler.clone(), storage }.start();
        }
        Ok(Self {
            node: node.clone(),
            reads: Reads { node: node.clone() },
            stories: start_stories(node.clone(), crawl.writer.clone(), environment),
            webhook: start_webhook(node.clone(), crawl.writer.clone(), environment),
            crawl,
            reloading: Arc::default(),
        })
    }

    /// Returns the fault of the node's own that keeps due work from being done, if there is one.
    pub async fn problem(&self) -> Option<String> {
        if let Some(obstacle) = self.reads.obstacle() {
            return Some(obstacle.to_string());
        }
        let deadline = tokio::time::Instant::now() + ANSWER_WITHIN;
        for (name, actor) in &self.crawl.vital {
            if !matches!(tokio::time::timeout_at(deadline, actor.send(Ping)).await, Ok(Ok(()))) {
                return Some(format!("the {name} actor has not answered within {} s", ANSWER_WITHIN.as_secs()));
            }
        }
        None
    }

    /// Begins to poll. With `forced`, healthy sources count as due. Returns how many sources are due.
    pub async fn crawl(&self, forced: bool) -> Result<usize> {
        if self.node.settings.mode == Mode::Round
            && let Some(low) = self.reads.disk_problem()
        {
            return Err(Error::Refused(low));
        }
        self.crawl.scheduler.send(Order::Begin).await?;
        let due = match self.node.leases.cluster() {
            None => self.take_on(Scope::All, forced).await?,
            Some(cluster) if self.node.is_serving() => {
                cluster.set_role(Role::Serving);
                actix::spawn(self.clone().take_on_gained_shards(cluster.clone(), forced));
                0
            }
            Some(cluster) => self.take_on_whole_cluster(cluster, forced).await?,
        };
        if self.node.is_serving() {
            actix::spawn(self.clone().log_silent_hosts_hourly());
        }
        Ok(due)
    }

    /// Gives the scheduler the work of these hosts. Returns how many of their sources are due.
    async fn take_on(&self, scope: Scope, forced: bool) -> Result<usize> {
        let settings = self.node.settings.get();
        let now = self.node.clock.now();
        let is_whole = matches!(scope, Scope::All);
        let read = move |store: &Arc<dyn Store>| Agenda::read(&**store, &scope, &settings, forced, now);
        let agenda = self.node.in_background(read).await?;
        let due = agenda.slots.iter().filter(|slot| slot.at <= now).count();
        for host in agenda.former_owners.clone() {
            self.crawl.writer.apply(move |state, context| outcome::reassign_queue(state, context, &host)).await?;
        }
        if is_whole {
            self.log_silent_hosts().await?;
        }
        self.crawl.scheduler.send(Order::Crawl(agenda)).await?;
        Ok(due)
    }

    async fn take_on_gained_shards(self, cluster: Arc<Cluster>, mut forced: bool) {
        self.node.shutdown.on_error(self.log_silent_hosts().await);
        loop {
            let take_gained =
                |state: &mut ClusterState| if state.gained.is_empty() { None } else { Some(take(&mut state.gained)) };
            let shards = cluster.wait_for(take_gained).await.into_iter().filter(|lease| lease.is_shard());
            let scope = Scope::Shards(cluster.clone(), shards.collect());
            self.node.shutdown.on_error(self.take_on(scope, take(&mut forced)).await);
        }
    }

    /// A single round waits for all shards. It has nothing to do if a node serves, and is not merely a dead one's row.
    async fn take_on_whole_cluster(&self, cluster: &Cluster, forced: bool) -> Result<usize> {
        cluster.set_role(Role::Round);
        let began = Instant::now();
        let has_shards = cluster.wait_for(|state| {
            let is_served = state.roster.has_node_serving(state.renewed_at.saturating_duration_since(began));
            if state.shards() == 0 && !is_served {
                return None;
            }
            Some(state.shards() > 0)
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
        while tokio::time::timeout(HOUR, self.node.shutdown.requested()).await.is_err() {
            self.node.shutdown.on_error(self.log_silent_hosts().await);
        }
    }

    async fn log_silent_hosts(&self) -> Result<()> {
        let node = self.node.clone();
        self.node
            .in_background(move |store| silence::report(&**store, &node.config(), &node.clock, &node.monitor))
            .await
    }

    /// Waits until nothing is due and no host is at work.
    pub async fn quiet(&self) -> Result<()> {
        self.crawl.quiet(&self.node.shutdown).await
    }

    /// Waits for the end of a single round, of its stories, and of their delivery to the webhook.
    pub async fn finish_round(&self) -> Result<()> {
        self.quiet().await?;
        if let Some(stories) = &self.stories
            && self.holds(Lease::STORIES)
        {
            stories.send(Finish).await??;
        }
        if let Some(webhook) = &self.webhook
            && self.holds(Lease::WEBHOOK)
        {
            webhook.send(Deliver).await??;
        }
        Ok(())
    }

    /// Waits for the error that ends the run, such as a failed write.
    pub async fn failure(&self) -> Error {
        self.node.shutdown.failed().await
    }

    /// Sends nothing more, stores what is under way, and brings it to the disk.
    pub async fn stop(&self) -> Result<()> {
        self.node.shutdown.request();
        self.node.index.close(self.node.settings.mode == Mode::Command);
        self.node.leases.require_no_outage()?;
        let has_all_figures = self.node.leases.holds_every_shard();
        let is_drained = matches!(tokio::time::timeout(DRAIN_WITHIN, self.drain()).await, Ok(Ok(())));
        let recorded = self.record_stop(is_drained, has_all_figures);
        let Some(cluster) = self.node.leases.cluster() else { return recorded.await };
        let too_late = |_| Error::Away("the database has not stored this node's last results in time".into());
        tokio::time::timeout(DRAIN_WITHIN, recorded).await.map_err(too_late)??;
        cluster.leave()
    }

    async fn record_stop(&self, is_drained: bool, has_all_figures: bool) -> Result<()> {
        self.crawl.writer.apply(move |state, context| run::stop(state, context, is_drained)).await?;
        if has_all_figures {
            self.write_minutes().await?;
        }
        self.crawl.writer.sync().await
    }

    async fn drain(&self) -> Result<()> {
        let drained = self.crawl.scheduler.send(Drain);
        if let Some(cluster) = self.node.leases.cluster() {
            tokio::select! {
                () = cluster.hand_back_shards() => {}
                failure = self.failure() => return Err(failure),
            }
        }
        Ok(drained.await?)
    }

    /// Whether this node is the one to do a duty now.
    pub fn holds(&self, duty: Lease) -> bool {
        self.node.leases.holds(duty)
    }

    /// Stores what the charts show, so that it outlives a restart. Nodes that share the work each show their own.
    pub async fn save_minutes(&self) -> Result<()> {
        if self.node.leases.holds_every_shard() { self.write_minutes().await } else { Ok(()) }
    }

    async fn write_minutes(&self) -> Result<()> {
        let stats = self.reads.stats();
        if stats.minutes.is_empty() {
            return Ok(());
        }
        let minutes = stats.all_minutes();
        self.crawl
            .writer
            .apply(move |state, _| {
                if state.minutes.value()? != minutes {
                    state.minutes_mut().put((), minutes.clone());
                }
                Ok(())
            })
            .await
    }
}

/// Notes in the store that a run has begun, and in the settings when the node last came back from an unclean stop.
fn record_start(node: &Node) -> Result<()> {
    let settings = node.settings.get();
    let context = settings.context(&node.clock, Jitter::default());
    let (last_run, _) = node.store.write(|state| Ok(run::start(state, &context)?))??;
    if last_run.is_open {
        log::warn!(rule:% = Rule::Restart; "the last stop was not clean, so each host first waits one full gap");
    }
    node.settings.set(Settings { recovered_at: last_run.recovered_at, ..Settings::clone(&settings) });
    Ok(())
}

fn start_stories(node: Arc<Node>, writer: Writer, environment: &Environment) -> Option<Addr<Stories>> {
    if !node.config().stories.enabled || node.settings.mode == Mode::Command {
        return None;
    }
    Some(environment.start_with_direct_network(node.config(), |transport| Stories::new(node, writer, transport)))
}

fn start_webhook(node: Arc<Node>, writer: Writer, environment: &Environment) -> Option<Addr<Webhook>> {
    if node.settings.mode == Mode::Command {
        return None;
    }
    let config = node.config();
    let url = config.webhook.url.as_deref()?.clone();
    let key = config.webhook.key()?;
    let last_sent = config.is_clustered().then(|| environment.data_folder.join("webhook-cursor"));
    Some(environment.start_with_direct_network(config, |transport| Webhook {
        url,
        key,
        transport,
        node,
        writer,
        last_sent,
    }))
}
