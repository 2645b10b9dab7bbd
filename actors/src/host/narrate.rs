//! What a host tells the log: each change of its state, and when it is traced every decision.

use kibar_core::model::job::{Job, Outcome, Sent};
use kibar_core::model::rule::{Denial, Rule, Wait};
use kibar_core::politeness::host::Host;
use kibar_core::politeness::host::backoff::Backoff;
use kibar_core::time::{HOUR, Time};
use log::{info, log, log_enabled};

use crate::node::Node;

pub struct Narrator {
    last_wait: Option<Wait>,
    /// When the host last sent something, or said why it does not.
    last_heard: Time,
    last_lag_report: Time,
    has_told_postponing: bool,
}

impl Narrator {
    pub fn new(now: Time) -> Self {
        Self { last_wait: None, last_heard: now, last_lag_report: Time::default(), has_told_postponing: false }
    }

    pub fn knows(&mut self, node: &Node, host: &str, machine: &Host) {
        let (level, now, backoff) = (node.trace_level(host), node.clock.now(), &machine.state.backoff);
        self.last_wait = None;
        if !log_enabled!(level) {
            return;
        }
        let paused_until = backoff.pause().until.if_after(now).map(|until| until.to_string());
        log!(level, host, queued = machine.queued(), slowdown = backoff.host.slowdown(now), paused_until; "knows its state");
        for (origin, copy) in machine.all_robots() {
            let (crawl_delay, error) = (copy.rules.crawl_delay.map(|delay| delay.as_secs_f64()), copy.error.as_deref());
            log!(level, host, origin, group:% = copy.rules.group, crawl_delay, error, until:% = copy.expires_at; "knows robots.txt");
        }
    }

    pub fn waits(&mut self, node: &Node, host: &str, wait: Wait, queued: usize) {
        let (Wait { until, rule }, now) = (wait, node.clock.now());
        if now.since(self.last_heard) >= HOUR {
            self.last_heard = now;
            info!(host, rule:%, until:%, queued, reason = Denial::from(wait).reason.as_str(); "stalled");
        } else if self.last_wait.replace(wait) != Some(wait) {
            log!(node.trace_level(host), host, rule:%, until:%, queued, reason = Denial::from(wait).reason.as_str(); "waits");
        }
    }

    pub fn sends(&mut self, node: &Node, host: &str, job: &Job, rule: Rule, queued: usize) {
        let now = node.clock.now();
        self.last_heard = now;
        log!(node.trace_level(host), host, kind:% = job.kind, url = job.shown_url().as_str(), rule:%, queued; "sends");
        let lag = now.since(job.due.until.max(node.clock.began()));
        if job.kind.is_source() && lag > node.config.policy.interval.0 && now.since(self.last_lag_report) >= HOUR {
            self.last_lag_report = now;
            info!(host, rule:% = Rule::Order, lag_seconds = lag.as_secs(), queued, timed_by:% = rule; "cannot keep its intervals");
        }
    }

    pub fn passes_over(&mut self, node: &Node, host: &str, job: &Job, outcome: &Outcome) {
        let (level, denial) = match outcome {
            Outcome::Denied(denial) => (node.trace_level(host), denial.clone()),
            // The first says why a round leaves this host's work undone.
            Outcome::Postponed(wait) if !std::mem::replace(&mut self.has_told_postponing, true) => {
                (log::Level::Info, (*wait).into())
            }
            Outcome::Postponed(wait) => (node.trace_level(host), (*wait).into()),
            _ => return,
        };
        let (rule, until, reason) = (denial.rule, denial.until.map(|until| until.to_string()), denial.reason.as_str());
        log!(level, host, kind:% = job.kind, url = job.shown_url().as_str(), rule:%, until, reason; "does not send");
    }

    pub fn landed(&mut self, node: &Node, host: &str, sent: &Sent, before: &Backoff, after: &Backoff) {
        let (Sent { url, status, bytes, millis, .. }, error, now) = (sent, sent.error.as_deref(), node.clock.now());
        log!(node.trace_level(host), host, url = url.as_str(), status, error, bytes, millis; "got an answer");
        let (Wait { until, rule }, refusal) = (after.pause(), Rule::Refusal);
        if until > before.pause().until {
            info!(host, rule:%, until:%, status, error, url = url.as_str(); "paused");
        }
        if after.pages.paused_until > before.pages.paused_until {
            let (until, slowdown) = (after.pages.paused_until, after.pages.slowdown(now));
            info!(host, rule:% = refusal, until:%, status, slowdown; "pages paused");
        }
        if after.host.slowdown(now) > before.host.slowdown(now) {
            info!(host, rule:% = refusal, until:% = after.troubled_until(), slowdown = after.host.slowdown(now); "slowed");
        }
        if before.is_ailing() && !after.is_ailing() {
            info!(host, rule:%, slowdown = after.host.slowdown(now); "host recovered");
        }
    }
}
