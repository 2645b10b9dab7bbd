//! Metrics in Prometheus's text format. No label names a host, so their number is fixed.

use std::collections::BTreeSet;

use kibar_actors::views::{NodeView, Status};
use kibar_actors::{LAG_BUCKETS, Stats};
use kibar_core::model::records::SourceState;
use kibar_core::model::warning::Warning;

pub fn render(status: &Status, stats: &Stats, min_free: u64) -> String {
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        text += &format!("# HELP kibar_{name} {help}\n# TYPE kibar_{name} {kind}\n");
        text.extend(samples.into_iter().map(|(labels, value)| format!("kibar_{name}{labels} {value}\n")));
    };
    let one = |value: u64| vec![(String::new(), value as f64)];
    let counts = &status.counts;

    let requests = stats
        .requests
        .iter()
        .map(|((kind, outcome), n)| (format!(r#"{{kind="{kind}",outcome="{outcome}"}}"#), *n as f64));
    family("requests_total", "counter", "Requests sent, by kind and outcome.", requests.collect());
    family("received_bytes_total", "counter", "Bytes of response bodies, as they were sent.", one(stats.bytes));
    family("new_entries_total", "counter", "Entries stored for the first time.", one(stats.new_entries));

    let bounds = LAG_BUCKETS.iter().map(f64::to_string).chain(["+Inf".into()]);
    let buckets = bounds.zip(stats.lags).map(|(bound, count)| (format!(r#"_bucket{{le="{bound}"}}"#), count as f64));
    let totals =
        [("_sum".into(), stats.lag_sum.as_secs_f64()), ("_count".into(), stats.lags[LAG_BUCKETS.len()] as f64)];
    family("schedule_lag_seconds", "histogram", "How late polls started.", buckets.chain(totals).collect());

    let queues = [
        ("scheduled", stats.scheduled),
        ("polls", stats.queued),
        ("stored", counts.waiting as usize),
        ("in_flight", stats.in_flight),
    ];
    let queues = queues.map(|(queue, depth)| (format!(r#"{{queue="{queue}"}}"#), depth as f64));
    family("queue_depth", "gauge", "Work with the scheduler, with hosts, on disk, and under way.", queues.into());

    let sources = SourceState::ALL
        .map(|state| (format!(r#"{{state="{state}"}}"#), *counts.sources.get(&state).unwrap_or(&0) as f64));
    family("sources", "gauge", "Sources, by state.", sources.into());
    let warnings = Warning::ALL
        .map(|warning| (format!(r#"{{warning="{warning}"}}"#), *counts.warnings.get(&warning).unwrap_or(&0) as f64));
    family("source_warnings", "gauge", "Sources that have a warning, by warning.", warnings.into());
    family("entries", "gauge", "Entries in the store.", one(counts.entries));
    family("stories", "gauge", "Stories in the store.", one(counts.stories));
    family("running_hosts", "gauge", "Host actors that are running.", one(stats.hosts as u64));
    if !status.database_away {
        family("paused_hosts", "gauge", "Hosts that are paused.", one(status.paused_hosts as u64));
        family("paused_platforms", "gauge", "Platforms that are paused.", one(status.paused_platforms as u64));
        family(
            "crowded_hosts",
            "gauge",
            "Hosts and platforms that are over an interval behind.",
            one(status.crowded_hosts as u64),
        );
        family("store_bytes", "gauge", "The store's size on disk.", one(status.store_bytes));
    }
    family("disk_free_bytes", "gauge", "Free space on the store's disk.", one(status.free_bytes));
    family("disk_min_free_bytes", "gauge", "With less free space than this, nothing is sent.", one(min_free));
    family(
        "stopped",
        "gauge",
        "1 while a fault of the node's own keeps it from sending.",
        one(status.problem.is_some().into()),
    );
    family("offline", "gauge", "1 while no host can be reached.", one(stats.is_offline.into()));
    family("database_away", "gauge", "1 while the database does not answer.", one(status.database_away.into()));
    let write_wait = vec![(String::new(), status.write_wait_seconds)];
    family("write_wait_seconds", "gauge", "How long the write that is under way has taken.", write_wait);
    if !status.nodes.is_empty() {
        let nodes = &status.nodes;
        let policies = BTreeSet::from_iter(nodes.iter().map(|node| &node.policy));
        let shards_of = |is_counted: fn(&NodeView) -> bool| {
            one(nodes.iter().filter(|node| is_counted(node)).map(|node| node.shards as u64).sum())
        };
        family("cluster_nodes", "gauge", "Nodes that crawl this store.", one(nodes.len() as u64));
        family("cluster_policies", "gauge", "Different policies among the nodes.", one(policies.len() as u64));
        family(
            "cluster_shards",
            "gauge",
            "Of the 256 shards, those that a live node holds.",
            shards_of(|node| !node.silent),
        );
        family("node_shards", "gauge", "Of the 256 shards, those that this node holds.", shards_of(|node| node.this));
    }
    if let Some(webhook) = &status.webhook {
        family(
            "webhook_failing",
            "gauge",
            "1 while the webhook's endpoint fails.",
            one(webhook.error.is_some().into()),
        );
        family("webhook_behind", "gauge", "Changes that have not been delivered yet, at most.", one(webhook.behind));
    }
    text
}
