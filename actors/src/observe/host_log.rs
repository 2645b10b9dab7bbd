//! What a host tells the log: each change of its state, and when it is traced every decision.

use std::sync::Arc;
use std::time::Duration;

use kibar_core::model::job::{Job, Outcome};
use kibar_core::model::journal::Sent;
use kibar_core::model::rule::{Denial, Rule, Wait};
use kibar_core::politeness::host::Host;
use kibar_core::politeness::host::backoff::Backoff;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::time::{HOUR, Time};
use log::{Level, info, log, log_enabled};

use super::monitor::Monitor;

pub struct HostLog {
    host: String,
    monitor: Arc<Monitor>,
    last_wait: Option<Wait>,
    /// When the host last sent something, or said why it does not.
    last_heard: Time,
    last_lag_report: Time,
    has_logged_postponing: bool,
}

impl HostLog {
    pub fn new(host: String, monitor: Arc<Monitor>, now: Time) -> Self {
        Self {
            host,
            monitor,
            last_wait: None,
            last_heard: now,
            last_lag_report: Time::default(),
            has_logged_postponing: false,
        }
    }

    fn detail(&self) -> Level {
        self.monitor.trace_level(&self.host)
    }

    pub fn state(&mut self, machine: &Host, now: Time) {
        self.last_wait = None;
        let level = self.detail();
        if !log_enabled!(level) {
            return;
        }
        let host = self.host.as_str();
        let backoff = &machine.state.backoff;
        let paused_until = backoff.pause().until.if_after(now).map(|until| until.to_string());
        log!(level, host, queued = machine.queued(), slowdown = backoff.host.slowdown(now), paused_until; "knows its state");
        for (origin, copy) in machine.all_robots() {
            let crawl_delay = copy.rules.crawl_delay.map(|delay| delay.as_secs_f64());
            let error = copy.error.as_deref();
            log!(level, host, origin, group:% = copy.rules.group, crawl_delay, error, until:% = copy.expires_at; "knows robots.txt");
        }
    }

    pub fn waiting(&mut self, wait: Wait, queued: usize, now: Time) {
        let host = self.host.as_str();
        let Wait { until, rule } = wait;
        if now.since(self.last_heard) >= HOUR {
            self.last_heard = now;
            info!(host, rule:%, until:%, queued, reason = Denial::from(wait).reason.as_str(); "stalled");
        } else if self.last_wait.replace(wait) != Some(wait) {
            log!(self.detail(), host, rule:%, until:%, queued, reason = Denial::from(wait).reason.as_str(); "waits");
        }
    }

    pub fn waiting_for_permit(&self, is_slow: bool) {
        log!(self.detail(), host = self.host.as_str(), is_slow; "waits for a permit");
    }

    pub fn sending(&mut self, job: &Job, rule: Rule, queued: usize, now: Time) {
        self.last_heard = now;
        log!(self.detail(), host = self.host.as_str(), kind:% = job.kind, url = job.shown_url().as_str(), rule:%, queued; "sends");
    }

    /// Says at most once an hour that a poll began more than an interval late.
    pub fn lagging(&mut self, lag: Duration, timed_by: Rule, queued: usize, now: Time) {
        if now.since(self.last_lag_report) >= HOUR {
            self.last_lag_report = now;
            let host = self.host.as_str();
            // After a pause the lag passes by itself.
            let level = if matches!(timed_by, Rule::Gap | Rule::CrawlDelay) { Level::Warn } else { Level::Info };
            log!(level, host, rule:% = Rule::Order, lag_seconds = lag.as_secs(), queued, timed_by:%; "cannot keep its intervals");
        }
    }

    pub fn not_sending(&mut self, job: &Job, outcome: &Outcome) {
        let mut level = self.detail();
        let denial = match outcome {
            Outcome::Denied(denial) => denial.clone(),
            Outcome::Postponed(wait) => {
                // The first says why a round leaves this host's work undone.
                if !std::mem::replace(&mut self.has_logged_postponing, true) {
                    level = Level::Info;
                }
                Denial::from(*wait)
            }
            _ => return,
        };
        let host = self.host.as_str();
        let until = denial.until.map(|until| until.to_string());
        let reason = denial.reason.as_str();
        log!(level, host, kind:% = job.kind, url = job.shown_url().as_str(), rule:% = denial.rule, until, reason; "does not send");
    }

    pub fn answered(&self, sent: &Sent, before: &Backoff, after: &Backoff, now: Time) {
        let host = self.host.as_str();
        let Sent { status, bytes, millis, .. } = sent;
        let url = sent.url.as_str();
        let error = sent.error.as_deref();
        log!(self.detail(), host, url, status, error, bytes, millis; "got an answer");
        let pause = after.pause();
        let slowdown = after.host.slowdown(now);
        if pause.until > before.pause().until {
            info!(host, rule:% = pause.rule, until:% = pause.until, status, error, url; "paused");
        }
        if after.pages.paused_until > before.pages.paused_until {
            let until = after.pages.paused_until;
            info!(host, rule:% = Rule::Refusal, until:%, status, slowdown = after.pages.slowdown(now); "pages paused");
        }
        if slowdown > before.host.slowdown(now) {
            info!(host, rule:% = Rule::Refusal, until:% = after.troubled_until(), slowdown; "slowed");
        }
        if before.is_ailing() && !after.is_ailing() {
            info!(host, rule:% = pause.rule, slowdown; "host recovered");
        }
    }

    pub fn robots_read(&self, origin: &str, before: &RobotsCopy, copy: &RobotsCopy) {
        let host = self.host.as_str();
        let until = copy.expires_at;
        let group = copy.rules.group;
        let crawl_delay = copy.rules.crawl_delay.map(|delay| delay.as_secs_f64());
        if let Some(error) = copy.error.as_deref() {
            info!(host, origin, rule:% = Rule::RobotsUnreachable, until:%, error; "robots.txt unreachable");
        } else if before.error.is_some() {
            info!(host, origin, rule:% = Rule::RobotsUnreachable, until:%; "robots.txt recovered");
        } else if copy.rules.crawl_delay != before.rules.crawl_delay {
            info!(host, origin, rule:% = Rule::CrawlDelay, until:%, group:%, crawl_delay; "robots.txt sets the pace");
        } else {
            log!(self.detail(), host, origin, rule:% = Rule::RobotsCache, until:%, group:%, crawl_delay; "read robots.txt");
        }
    }

    pub fn reset(&self) {
        info!(host = self.host.as_str(), rule:% = Rule::Refusal; "reset by the operator");
    }
}
