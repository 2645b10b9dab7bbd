//! How the node is doing.

use std::time::Duration;

use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Denial, Rule};

use super::Reads;
use super::concerns::concerns;
use crate::engine::views::{NodeView, Status, WebhookView};
use crate::error::{Error, Result};
use crate::observe::stats::Stats;

const RECENT: Duration = Duration::from_mins(5);

impl Reads {
    pub fn stats(&self) -> Stats {
        self.node.monitor.stats().clone()
    }

    /// What is wrong with the disk, if it has less room than `storage.min_free`.
    pub fn disk_problem(&self) -> Option<String> {
        let free = self.node.store.bytes_free();
        let min_free = self.node.config().storage.min_free;
        (free < min_free.0)
            .then(|| format!("only {} MB of disk are free, and storage.min_free is {min_free}", free / 1_000_000))
    }

    /// Why the node cannot use its database just now, if it cannot. Asking takes no trip to the database.
    pub fn database_problem(&self) -> Option<Error> {
        self.node.leases.problem()
    }

    /// What keeps the node from sending to any host, if anything does.
    pub fn obstacle(&self) -> Option<Denial> {
        if let Some(problem) = self.disk_problem() {
            return Some(Denial::new(Rule::MinFree, problem, None));
        }
        if let Some(problem) = self.database_problem() {
            return Some(Denial::new(Rule::OwnFault, problem.to_string(), None));
        }
        let stats = self.node.monitor.stats();
        let offline = || stats.is_offline.then(|| Denial::new(Rule::Offline, "no host can be reached", None));
        stats.own_fault.as_ref().map(|fault| Denial::new(Rule::OwnFault, fault, None)).or_else(offline)
    }

    pub async fn status(&self) -> Result<Status> {
        self.node.store.catch_up()?;
        let nodes = NodeView::all_in(&self.node.leases.roster(), self.node.leases.node());
        let stats = self.stats();
        let running = self.node.settings.mode != Mode::Command;
        let started = running.then(|| self.node.clock.began());
        let problem = self.obstacle().map(|obstacle| obstacle.reason);
        let now = self.node.clock.now();
        let config = self.node.config();
        let webhook = self.webhook()?;
        let stories = &config.stories;
        let has_model = stories.enabled && stories.endpoint.is_some();
        let model_error =
            if has_model { self.node.store.read(|state| state.model_budget.value())?.error } else { None };
        let platforms = self.troubled_platforms()?;
        self.node
            .in_background(move |store| {
                let mut paused_hosts = 0;
                let mut crowded =
                    Vec::from_iter(platforms.iter().filter_map(|(name, it)| it.backlog.as_ref()?.advice(name, now)));
                for host in store.hosts("", Some(now)) {
                    let (name, state) = host?;
                    paused_hosts += usize::from(state.backoff.pause().until > now);
                    crowded.extend(state.backlog.and_then(|backlog| backlog.advice(&name, now)));
                }
                let summary = store.summary();
                let status = Status {
                    running,
                    paused_hosts,
                    paused_platforms: platforms
                        .iter()
                        .filter(|(_, platform)| platform.refusals.paused_until > now)
                        .count(),
                    crowded_hosts: crowded.len(),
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
                Ok(Status { concerns: concerns(&status, crowded, recent_lag, &config), ..status })
            })
            .await
    }

    fn webhook(&self) -> Result<Option<WebhookView>> {
        if self.node.config().webhook.url.is_none() {
            return Ok(None);
        }
        let delivered = self.node.store.read(|state| state.webhook.value())?;
        let summary = self.node.store.summary();
        let delivered_seq =
            delivered.cursor.filter(|cursor| cursor.epoch == summary.epoch).map_or(0, |cursor| cursor.seq);
        let (failing_since, error) = delivered.failing.unzip();
        Ok(Some(WebhookView { behind: summary.seq.saturating_sub(delivered_seq), failing_since, error }))
    }
}
