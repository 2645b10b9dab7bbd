//! How the node is doing.

use std::sync::Arc;
use std::time::Duration;

use actix::Recipient;
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Denial, Rule};
use kibar_store::Store;

use super::background::in_background;
use super::concerns::concerns;
use super::views::{NodeView, Status, WebhookView};
use crate::clock::Clock;
use crate::crawl::messages::Ping;
use crate::error::{Error, Result};
use crate::observe::monitor::Monitor;
use crate::observe::silence;
use crate::observe::stats::Stats;
use crate::settings::LiveSettings;
use crate::share::Share;

/// An actor that takes longer than this to answer counts as stuck.
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const RECENT: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub struct Health {
    pub(super) store: Arc<dyn Store>,
    pub(super) settings: LiveSettings,
    pub(super) clock: Clock,
    pub(super) monitor: Arc<Monitor>,
    pub(super) share: Share,
    pub(super) vital: Arc<[(&'static str, Recipient<Ping>)]>,
}

impl Health {
    pub fn stats(&self) -> Stats {
        self.monitor.stats().clone()
    }

    /// What is wrong with the disk, if it has less room than `storage.min_free`.
    pub fn disk_problem(&self) -> Option<String> {
        let free = self.store.bytes_free();
        let min_free = self.settings.config().storage.min_free;
        (free < min_free.0)
            .then(|| format!("only {} MB of disk are free, and storage.min_free is {min_free}", free / 1_000_000))
    }

    /// Why the node cannot use its database just now, if it cannot. Asking takes no trip to the database.
    pub fn database_problem(&self) -> Option<Error> {
        self.share.problem()
    }

    /// What keeps the node from sending to any host, if anything does.
    pub fn obstacle(&self) -> Option<Denial> {
        if let Some(problem) = self.disk_problem() {
            return Some(Denial::new(Rule::MinFree, problem, None));
        }
        if let Some(problem) = self.database_problem() {
            return Some(Denial::new(Rule::OwnFault, problem.to_string(), None));
        }
        let stats = self.monitor.stats();
        let offline = || stats.is_offline.then(|| Denial::new(Rule::Offline, "no host can be reached", None));
        stats.own_fault.as_ref().map(|fault| Denial::new(Rule::OwnFault, fault, None)).or_else(offline)
    }

    /// Returns the fault of the node's own that keeps due work from being done, if there is one.
    pub async fn problem(&self) -> Option<String> {
        if let Some(obstacle) = self.obstacle() {
            return Some(obstacle.to_string());
        }
        let deadline = tokio::time::Instant::now() + ANSWER_WITHIN;
        for (name, actor) in self.vital.iter() {
            if !matches!(tokio::time::timeout_at(deadline, actor.send(Ping)).await, Ok(Ok(()))) {
                return Some(format!("the {name} actor has not answered within {} s", ANSWER_WITHIN.as_secs()));
            }
        }
        None
    }

    pub async fn status(&self) -> Result<Status> {
        self.store.catch_up()?;
        let nodes = NodeView::all_in(&self.share.roster(), self.share.node());
        let stats = self.stats();
        let running = self.settings.mode != Mode::Command;
        let started = running.then(|| self.clock.began());
        let problem = self.obstacle().map(|obstacle| obstacle.reason);
        let now = self.clock.now();
        let config = self.settings.config();
        let webhook = self.webhook()?;
        let stories = &config.stories;
        let has_model = stories.enabled && stories.endpoint.is_some();
        let model_error = self.store.read(|state| state.model_budget.get(&())?.error.clone())?.filter(|_| has_model);
        in_background(&self.store, move |store| {
            let mut paused_hosts = 0;
            for host in store.hosts("", Some(now)) {
                paused_hosts += usize::from(host?.1.backoff.pause().until > now);
            }
            let summary = store.summary();
            let status = Status {
                running,
                paused_hosts,
                problem,
                store_bytes: store.bytes_used(),
                seq: summary.seq,
                counts: summary.counts,
                started,
                requests: stats.request_count(),
                in_flight: stats.in_flight,
                queued: stats.queued,
                lag_seconds: stats.minutes.back().map_or(0.0, |minute| minute.lag),
                webhook,
                model_error,
                free_bytes: store.bytes_free(),
                nodes,
                concerns: Vec::new(),
            };
            let recent = stats.minutes.iter().filter(|minute| now.since(minute.at) < RECENT);
            let recent_lag = recent.map(|minute| minute.lag).fold(0.0, f64::max);
            Ok(Status { concerns: concerns(&status, recent_lag, &config), ..status })
        })
        .await
    }

    fn webhook(&self) -> Result<Option<WebhookView>> {
        if self.settings.config().webhook.url.is_none() {
            return Ok(None);
        }
        let delivered = self.store.read(|state| state.webhook.get(&()).cloned())?.unwrap_or_default();
        let summary = self.store.summary();
        let delivered_seq =
            delivered.cursor.filter(|cursor| cursor.epoch == summary.epoch).map_or(0, |cursor| cursor.seq);
        let (failing_since, error) = delivered.failing.unzip();
        Ok(Some(WebhookView { behind: summary.seq.saturating_sub(delivered_seq), failing_since, error }))
    }

    pub(super) async fn log_silent_hosts(&self) -> Result<()> {
        let Self { settings, clock, monitor, .. } = self.clone();
        in_background(&self.store, move |store| silence::report(&**store, &settings.config(), &clock, &monitor)).await
    }
}
