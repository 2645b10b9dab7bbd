//! What this run has done, for the progress bar, the metrics and the console.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use kibar_core::model::job::Kind;
use kibar_core::model::journal::Sent;
use kibar_core::state::rows::Minute;
use kibar_core::time::Time;

/// The upper bounds, in seconds, of the histogram of schedule lag.
pub const LAG_BUCKETS: [f64; 12] = [0.1, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0];
const MINUTES_KEPT: usize = 180;

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// By kind and outcome.
    pub requests: BTreeMap<(Kind, &'static str), u64>,
    pub bytes: u64,
    pub new_entries: u64,
    /// Polls that have ended, with a request or without.
    pub polls: u64,
    /// Those after which the source was failing, blocked or gone.
    pub failed_polls: u64,
    /// How many polls started within each of [`LAG_BUCKETS`] of their time, and last how many started at all.
    pub lags: [u64; LAG_BUCKETS.len() + 1],
    pub lag_sum: Duration,
    pub minutes: VecDeque<Minute>,
    /// Those of the runs before.
    pub earlier_minutes: Vec<Minute>,

    /// Sources that the scheduler has yet to hand to their hosts, due or not.
    pub scheduled: usize,
    /// Polls that hosts hold.
    pub queued: usize,
    pub hosts: usize,
    pub in_flight: usize,
    pub is_offline: bool,
    /// The fault on this machine that lets no request through, if there is one.
    pub own_fault: Option<String>,
}

impl Stats {
    fn minute(&mut self, now: Time) -> &mut Minute {
        let at = Time::from_secs(now.secs() / 60 * 60);
        if self.minutes.back().is_none_or(|minute| minute.at < at) {
            self.minutes.push_back(Minute { at, ..Minute::default() });
            self.minutes.drain(..self.minutes.len().saturating_sub(MINUTES_KEPT));
        }
        self.minutes.back_mut().expect("a minute was just added")
    }

    /// Counts a request that has ended.
    pub(crate) fn count_request(&mut self, sent: &Sent, now: Time) {
        self.in_flight -= 1;
        let outcome = match sent.status {
            Some(200..300) => "ok",
            Some(304) => "not_modified",
            Some(300..400) => "redirect",
            Some(429) => "refused",
            Some(400..500) => "client_error",
            Some(_) => "server_error",
            None => "no_answer",
        };
        *self.requests.entry((sent.kind, outcome)).or_default() += 1;
        self.bytes += sent.bytes;
        let is_missing_file = sent.status == Some(404) && matches!(sent.kind, Kind::Robots | Kind::Icon);
        let minute = self.minute(now);
        minute.requests += 1;
        minute.failures += u64::from(sent.status.is_none_or(|status| status >= 400) && !is_missing_file);
    }

    pub(crate) fn count_lag(&mut self, lag: Duration, now: Time) {
        let seconds = lag.as_secs_f64();
        self.lags[LAG_BUCKETS.partition_point(|&bound| bound < seconds)..].iter_mut().for_each(|count| *count += 1);
        self.lag_sum += lag;
        let minute = self.minute(now);
        minute.lag = minute.lag.max(seconds);
    }

    /// The latest busy minutes of this run and those before.
    pub fn all_minutes(&self) -> Vec<Minute> {
        let mut minutes = BTreeMap::<Time, Minute>::new();
        for minute in self.earlier_minutes.iter().chain(&self.minutes) {
            let sum = minutes.entry(minute.at).or_insert(Minute { at: minute.at, ..Minute::default() });
            sum.requests += minute.requests;
            sum.failures += minute.failures;
            sum.lag = sum.lag.max(minute.lag);
        }
        minutes.values().skip(minutes.len().saturating_sub(MINUTES_KEPT)).copied().collect()
    }

    pub fn request_count(&self) -> u64 {
        self.requests.values().sum()
    }
}
