//! Telling the log and the figures what a commit has done.

use kibar_core::config::Config;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::sources::source::Source;
use kibar_core::state::State;
use kibar_core::state::effects::{Importance, LogLine};
use log::{Level, log, log_enabled};

use super::monitor::Monitor;

pub fn report(state: &State, config: &Config, monitor: &Monitor) {
    for line in &state.effects.log {
        log_line(line, monitor);
    }

    for change in state.sources.changes() {
        if let Some((before, after)) = change.before.zip(change.after.filter(|source| !source.is_removed)) {
            log_source(before, after, &state.publishers, config, monitor);
            log_warnings(before, after, config);
        }
    }
    let mut stats = monitor.stats();
    stats.polls += state.effects.polls;
    stats.failed_polls += state.effects.failed_polls;
    stats.new_entries += state.effects.new_entries;
}

fn log_line(line: &LogLine, monitor: &Monitor) {
    let level = match line.importance {
        Importance::Detail => monitor.trace_level(&line.host),
        Importance::Info => Level::Info,
        Importance::Warning => Level::Warn,
    };
    log!(
        level,
        host = line.host.as_str(),
        source = line.source.map(|source| source.to_string()),
        url = line.url.as_deref(),
        rule:% = line.rule,
        until = line.until.map(|until| until.to_string()),
        error = line.error.as_deref();
        "{}", line.message
    );
}

fn log_warnings(before: &Source, source: &Source, config: &Config) {
    for warning in source.warnings.iter().filter(|warning| !before.warnings.has(*warning)) {
        let host = config.owner_of(&source.url);
        let url = source.shown_url();
        log::info!(host, source:% = source.id, url, warning:%, reason = warning.explanation(); "source has a warning");
    }
}

fn log_source(before: &Source, source: &Source, publishers: &Publishers, config: &Config, monitor: &Monitor) {
    let state = source.state();
    let host = config.owner_of(&source.url);
    let has_new_trouble =
        state.is_trouble() && (state != before.state() || source.health.failures > before.health.failures);
    let (level, event) = if source.url != before.url {
        (Level::Info, "moved".into())
    } else if source.choices.is_paused != before.choices.is_paused {
        (Level::Info, if source.choices.is_paused { "paused".into() } else { "resumed".into() })
    } else if has_new_trouble {
        // While a preferred source fails, nothing at all arrives from its site.
        (if source.standing.preferred_by.is_some() { Level::Warn } else { Level::Info }, state.to_string())
    } else if before.state().is_trouble() && !state.is_trouble() {
        (Level::Info, "recovered".into())
    } else if source.schedule.next != before.schedule.next {
        (monitor.trace_level(&host), "scheduled".into())
    } else {
        return;
    };
    if log_enabled!(level) {
        let url = source.shown_url();
        let until = source.due(publishers).map(|due| due.until.to_string());
        let failures = Some(source.health.failures).filter(|&count| count > 0);
        let error = source.error();
        log!(level, host, source:% = source.id, url, rule:% = source.rule(), until, failures, error; "source {event}");
    }
}
