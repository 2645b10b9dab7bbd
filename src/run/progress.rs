//! How a run is going: the bar on a terminal, the periodic line in the log, and the closing summary.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use actix_rt::task::JoinHandle;
use indicatif::{ProgressBar, ProgressStyle};
use kibar_actors::{Engine, Stats};
use serde::Serialize;

use crate::stderr;

const SUMMARY_EVERY: Duration = Duration::from_mins(5);
const REDRAW_EVERY: Duration = Duration::from_millis(200);

#[derive(Default, Serialize)]
pub struct Summary {
    pub seconds: f64,
    pub polls: u64,
    pub requests: u64,
    pub not_modified: u64,
    pub failed_polls: u64,
    pub new_entries: u64,
    pub bytes: u64,
}

impl Summary {
    fn of(stats: &Stats, began: Instant) -> Self {
        let of_sources = |outcomes: &[&str]| {
            let counted =
                stats.requests.iter().filter(|((kind, outcome), _)| kind.is_source() && outcomes.contains(outcome));
            counted.map(|(_, count)| count).sum()
        };
        Self {
            seconds: (began.elapsed().as_secs_f64() * 10.0).round() / 10.0,
            polls: stats.polls,
            requests: stats.request_count(),
            not_modified: of_sources(&["not_modified"]),
            failed_polls: stats.failed_polls,
            new_entries: stats.new_entries,
            bytes: stats.bytes,
        }
    }

    fn log(&self, stats: &Stats, event: &str) {
        let Self { seconds, polls, requests, not_modified, failed_polls, new_entries, .. } = *self;
        let queued = stats.queued;
        let lag_seconds = stats.minutes.back().map(|minute| minute.lag.round());
        log::info!(seconds, polls, requests, not_modified, failed_polls, new_entries, queued, lag_seconds; "{event}");
    }
}

pub struct Progress {
    engine: Engine,
    began: Instant,
    reporter: JoinHandle<()>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}

fn with_bar(change: impl FnOnce(&ProgressBar) + Send + 'static) {
    stderr::change_bar(|bar| {
        if let Some(bar) = bar {
            change(bar);
        }
    });
}

impl Progress {
    /// There is a bar only when standard error is a terminal.
    pub fn start(engine: &Engine) -> Self {
        let has_bar = std::io::stderr().is_terminal();
        if has_bar {
            stderr::change_bar(|bar| {
                *bar = Some(ProgressBar::no_length().with_style(style("{spinner} polls {pos}, {msg}")))
            });
        }
        let began = Instant::now();
        let watched = engine.clone();
        let reporter = actix_rt::spawn(async move {
            let mut next_summary = SUMMARY_EVERY;
            loop {
                tokio::time::sleep(if has_bar { REDRAW_EVERY } else { SUMMARY_EVERY }).await;
                let stats = watched.reads.stats();
                let polls = stats.polls;
                let message =
                    format!("entries {}, requests {}, hosts {}", stats.new_entries, stats.request_count(), stats.hosts);
                with_bar(move |bar| {
                    bar.set_position(polls);
                    bar.set_message(message);
                });
                if began.elapsed() >= next_summary {
                    next_summary += SUMMARY_EVERY;
                    Summary::of(&stats, began).log(&stats, "summary");
                }
            }
        });
        Self { engine: engine.clone(), began, reporter }
    }

    /// Turns the spinner into a bar, for a round of this many polls.
    pub fn expect(&self, polls: usize) {
        with_bar(move |bar| {
            bar.set_length(polls as u64);
            bar.set_style(style("[{bar:16}] polls {pos}/{len}, {msg}"));
        });
    }

    pub fn finish(self) -> Summary {
        self.reporter.abort();
        stderr::change_bar(|bar| bar.take().iter().for_each(ProgressBar::finish_and_clear));
        let stats = self.engine.reads.stats();
        let summary = Summary::of(&stats, self.began);
        summary.log(&stats, "stopped");
        summary
    }
}
