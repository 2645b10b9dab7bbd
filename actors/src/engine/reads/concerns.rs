//! What needs the operator, in words. The console, `kibar status` and the log all show this one list.

use kibar_core::config::Config;
use kibar_core::model::records::SourceState;
use kibar_core::model::warning::Warning;
use kibar_core::text::counted;

use crate::engine::views::{Concern, Counts, NodeView, Status, Topic};

/// Some sources always fail or fall silent. It is urgent when one in this many does, and at least this many, or
/// when none is left that works.
const URGENT_SHARE: u64 = 5;
const CROWDED_HOSTS_NAMED: usize = 5;
/// A host that changes nodes may have its gap shortened by the difference between their clocks.
const CLOCKS_AGREE_WITHIN_SECONDS: f64 = 1.0;

/// The urgent ones come first. `crowded` has the advice for each crowded host, and `recent_lag` is in seconds.
pub fn concerns(status: &Status, crowded: Vec<String>, recent_lag: f64, config: &Config) -> Vec<Concern> {
    let mut concerns = Vec::new();
    let mut add = |topic, is_urgent, text| concerns.push(Concern::new(topic, is_urgent, text));
    match &status.problem {
        Some(problem) => add(Topic::Node, true, format!("nothing is being sent: {problem}")),
        None if status.free_bytes / 2 < config.storage.min_free.0 => {
            add(Topic::Node, true, format!("only {} MB of disk are free", status.free_bytes / 1_000_000));
        }
        None => {}
    }
    for text in cluster_concerns(&status.nodes) {
        add(Topic::Cluster, true, text);
    }
    if let Some(webhook) = status.webhook.as_ref().filter(|webhook| webhook.error.is_some()) {
        add(Topic::Webhook, true, format!("the webhook is {webhook}"));
    }
    if let Some(error) = &status.model_error {
        add(Topic::Model, false, format!("the model gave no brief ({error})"));
    }
    if recent_lag > config.policy.interval.0.as_secs_f64().max(60.0) {
        add(Topic::Lag, false, format!("polls start up to {:.0} min late", recent_lag / 60.0));
    }

    if status.paused_hosts > 0 {
        add(Topic::Hosts, false, format!("{} paused", counted(status.paused_hosts as u64, "host is", "hosts are")));
    }
    if status.paused_platforms > 0 {
        add(
            Topic::Hosts,
            false,
            format!("{} paused", counted(status.paused_platforms as u64, "platform is", "platforms are")),
        );
    }
    for advice in crowded.into_iter().take(CROWDED_HOSTS_NAMED) {
        add(Topic::Hosts, false, advice);
    }
    let before_hosts = concerns.iter().position(|concern| concern.topic == Topic::Hosts).unwrap_or(concerns.len());
    concerns.splice(before_hosts..before_hosts, source_concerns(&status.counts));
    concerns.sort_by_key(|concern| !concern.urgent);
    concerns
}

fn source_concerns(counts: &Counts) -> Vec<Concern> {
    use SourceState::{Active, Blocked, Failing, Gone, Held, New};
    let count_of = |states: &[SourceState]| states.iter().filter_map(|state| counts.sources.get(state)).sum::<u64>();
    let is_many = |count: u64| count >= URGENT_SHARE && count * URGENT_SHARE >= counts.sources.values().sum();
    let is_alarming = is_many(count_of(&[Failing, Blocked, Gone])) || count_of(&[New, Active]) == 0;
    let of_state = [Failing, Blocked, Held, Gone].into_iter().filter_map(|state| {
        let text = format!("{} {state}", counted(counts.sources.get(&state)?, "source is", "sources are"));
        Some(Concern { state: Some(state), ..Concern::new(Topic::Sources, is_alarming && state != Held, text) })
    });
    let of_warning = counts.warnings.iter().map(|(&warning, &count)| {
        let text = format!("{} the warning {warning}", counted(count, "source has", "sources have"));
        let is_urgent = warning == Warning::Stale && is_many(count);
        Concern { warning: Some(warning), ..Concern::new(Topic::Sources, is_urgent, text) }
    });
    of_state.chain(of_warning).collect()
}

fn cluster_concerns(nodes: &[NodeView]) -> Vec<String> {
    let mut concerns = Vec::new();
    for node in nodes.iter().filter(|node| node.silent) {
        concerns.push(format!("the node {} has been silent for {:.0} s", node.name, node.silent_seconds));
    }
    if nodes.iter().any(|node| node.policy != nodes[0].policy) {
        concerns.push("the nodes' policies differ; compare what `kibar config` prints on each".into());
    }
    let offsets = || nodes.iter().map(|node| node.clock_ahead_seconds);
    let spread = offsets().fold(f64::MIN, f64::max) - offsets().fold(f64::MAX, f64::min);
    if spread > CLOCKS_AGREE_WITHIN_SECONDS {
        concerns.push(format!("the nodes' clocks differ by {spread:.1} s; set them right, then restart those nodes"));
    }
    concerns
}
