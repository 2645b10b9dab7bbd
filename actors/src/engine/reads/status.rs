//! How the node is doing.

use std::time::Duration;

use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Denial, Rule};
use kibar_core::politeness::advice::Crowded;

use super::Reads;
use super::concerns::concerns;
use crate::engine::views::{NodeView, Status, WebhookView};
use crate::error::{Error, Result};
use crate::observe::stats::Stats;

const RECENT: Duration = Duration::from_mins(5);

/// Prometheus gives a scrape ten seconds.
const DATABASE_ANSWERS_WITHIN: Duration = Duration::from_secs(6);

/// The part of the status that only the store knows.
#[derive(Default)]
struct StoredStatus {
    paused_hosts: usize,
    paused_platforms: usize,
    /// The advice for each crowded host and platform.
    crowded: Vec<String>,
    bytes: u64,
    webhook: Option<WebhookView>,
    model_error: Option<String>,
}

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
        if let Some(problem) = self.node.blocked_write() {
            return Some(Denial::new(Rule::OwnFault, problem, None));
        }
        let stats = self.node.monitor.stats();
        let offline = || stats.is_offline.then(|| Denial::new(Rule::Offline, "no host can be reached", None));
        stats.own_fault.as_ref().map(|fault| Denial::new(Rule::OwnFault, fault, None)).or_else(offline)
    }

    /// Without its database, a running node says what it knows by itself.
    pub async fn status(&self) -> Result<Status> {
        let stored = match self.database_problem() {
            Some(problem) => Err(problem),
            None => self.read_stored_status().await,
        };
        let (stored, away) = match stored {
            Err(error @ (Error::Away(_) | Error::Expelled)) if self.node.is_serving() => {
                (StoredStatus::default(), Some(error.to_string()))
            }
            stored => (stored?, None),
        };
        let stats = self.stats();
        let summary = self.node.store.summary();
        let running = self.node.settings.mode != Mode::Command;
        let status = Status {
            running,
            paused_hosts: stored.paused_hosts,
            paused_platforms: stored.paused_platforms,
            crowded_hosts: stored.crowded.len(),
            database_away: away.is_some(),
            write_wait_seconds: self.node.monitor.write_wait().as_secs_f64(),
            problem: self.obstacle().map(|obstacle| obstacle.reason).or(away),
            store_bytes: stored.bytes,
            seq: summary.seq,
            counts: summary.counts,
            started: running.then(|| self.node.clock.began()),
            requests: stats.request_count(),
            in_flight: stats.in_flight,
            queued: stats.queued,
            lag_seconds: stats.minutes.back().map_or(0.0, |minute| minute.lag),
            webhook: stored.webhook,
            model_error: stored.model_error,
            free_bytes: self.node.store.bytes_free(),
            nodes: NodeView::all_in(&self.node.leases.roster(), self.node.leases.node()),
            concerns: Vec::new(),
        };
        let now = self.node.clock.now();
        let recent = stats.minutes.iter().filter(|minute| now.since(minute.at) < RECENT);
        let recent_lag = recent.map(|minute| minute.lag).fold(0.0, f64::max);
        Ok(Status { concerns: concerns(&status, stored.crowded, recent_lag, &self.node.config()), ..status })
    }

    async fn read_stored_status(&self) -> Result<StoredStatus> {
        let this = self.clone();
        let reading = self.node.in_background(move |_| this.stored_status());
        if !self.node.is_serving() || self.node.leases.cluster().is_none() {
            return reading.await;
        }
        let too_late = |_| Error::Away("the database does not answer; a table may be locked".into());
        tokio::time::timeout(DATABASE_ANSWERS_WITHIN, reading).await.map_err(too_late)?
    }

    fn stored_status(&self) -> Result<StoredStatus> {
        let store = &self.node.store;
        store.catch_up()?;
        let now = self.node.clock.now();
        let stories = &self.node.config().stories;
        let has_model = stories.enabled && stories.endpoint.is_some();
        let platforms = self.troubled_platforms()?;
        let mut stored = StoredStatus {
            paused_hosts: 0,
            paused_platforms: platforms.iter().filter(|(_, platform)| platform.refusals.paused_until > now).count(),
            crowded: platforms
                .iter()
                .filter_map(|(name, it)| Crowded::Platform.advice(name, it.backlog.as_ref()?, now))
                .collect(),
            bytes: store.bytes_used(),
            webhook: self.webhook()?,
            model_error: if has_model { store.read(|state| state.model_budget.value())?.error } else { None },
        };
        for host in store.hosts("", Some(now)) {
            let (name, state) = host?;
            stored.paused_hosts += usize::from(state.backoff.pause().until > now);
            stored.crowded.extend(state.backlog.and_then(|backlog| Crowded::Host.advice(&name, &backlog, now)));
        }
        Ok(stored)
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
        Ok(Some(WebhookView { behind: summary.changes_after(delivered_seq), failing_since, error }))
    }
}
