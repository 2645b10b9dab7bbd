//! What `status` says of a node and its cluster.

use std::hash::Hash;

use kibar_core::cluster::roster::{Member, NodeId, Role, Roster};
use kibar_core::model::records::SourceState;
use kibar_core::model::warning::Warning;
use kibar_core::time::Time;
use kibar_store::Counts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Whether a node is crawling. The figures from `started` on are that node's.
    pub running: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// How many hosts are paused.
    pub paused_hosts: usize,
    /// How many platforms are paused.
    pub paused_platforms: usize,
    /// How many hosts and platforms are over an interval behind.
    pub crowded_hosts: usize,
    /// The store's size on disk.
    pub store_bytes: u64,
    /// The number of the latest change.
    pub seq: u64,
    /// Why the node sends nothing, if it cannot.
    pub problem: Option<String>,
    /// Whether the database does not answer. The counts are then the last known, and what else it holds is left at zero.
    pub database_away: bool,
    /// How long the write that is under way has taken so far.
    pub write_wait_seconds: f64,
    /// When the node started.
    pub started: Option<Time>,
    /// How many requests it has sent since then.
    pub requests: u64,
    /// How many requests are under way.
    pub in_flight: usize,
    /// How many polls wait at their hosts.
    pub queued: usize,
    /// The longest that a poll started late in the latest busy minute.
    pub lag_seconds: f64,
    /// Present if a webhook is set up.
    pub webhook: Option<WebhookView>,
    /// Why the last call to the model endpoint gave no brief.
    pub model_error: Option<String>,
    /// On the disk that holds the data folder.
    pub free_bytes: u64,
    /// With `storage.url`, the nodes that crawl.
    pub nodes: Vec<NodeView>,
    /// What needs the operator, the urgent first.
    pub concerns: Vec<Concern>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    /// What it is about.
    pub topic: Topic,
    /// Whether it needs the operator now.
    pub urgent: bool,
    /// What is wrong, in words.
    pub text: String,
    /// The state of the sources that it is about.
    pub state: Option<SourceState>,
    /// The warning of the sources that it is about.
    pub warning: Option<Warning>,
}

impl Concern {
    pub(crate) fn new(topic: Topic, urgent: bool, text: String) -> Self {
        Self { topic, urgent, text, state: None, warning: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Node,
    Webhook,
    Model,
    Lag,
    Sources,
    Hosts,
    Cluster,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WebhookView {
    /// At most this many changes have not been delivered yet.
    pub behind: u64,
    /// Present while the endpoint fails.
    pub failing_since: Option<Time>,
    /// How it last failed.
    pub error: Option<String>,
}

impl std::fmt::Display for WebhookView {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.failing_since, &self.error, self.behind) {
            (Some(since), Some(error), behind) => write!(f, "failing since {since} ({error}), behind by {behind}"),
            (_, _, 0) => f.write_str("up to date"),
            (_, _, behind) => write!(f, "behind by {behind}"),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeView {
    /// It changes with each start.
    pub id: String,
    /// Its machine's name and its process id.
    pub name: String,
    /// Whether it is the node that answers.
    pub this: bool,
    /// Whether it serves, does one round, or carries out a command.
    pub role: Role,
    /// Its version of Kibar.
    pub version: String,
    /// How many of the 256 shards of the hosts it holds.
    pub shards: usize,
    /// Which of `expiry`, `stories`, `webhook` and `exports` it does.
    pub duties: Vec<String>,
    /// A digest of the settings that all nodes should have alike.
    pub policy: String,
    /// The time since it last renewed its lease.
    pub silent_seconds: f64,
    /// Whether it has missed so many renewals that it seems to be dead or frozen.
    pub silent: bool,
    /// How far its clock is ahead of the database's.
    pub clock_ahead_seconds: f64,
}

impl NodeView {
    pub(crate) fn all_in(roster: &Roster, this: NodeId) -> Vec<Self> {
        let to_millis = |seconds: f64| (seconds * 1000.0).round() / 1000.0;
        let view = |member: &Member| Self {
            id: member.id.to_string(),
            name: member.profile.name.clone(),
            this: member.id == this,
            role: member.profile.role,
            version: member.profile.version.clone(),
            shards: roster.held_by(Some(member.id)).filter(|lease| lease.is_shard()).count(),
            duties: roster.held_by(Some(member.id)).filter_map(|lease| lease.duty_name()).map(Into::into).collect(),
            policy: member.profile.policy.clone(),
            silent_seconds: to_millis(member.silent_for.as_secs_f64()),
            silent: member.seems_lost(),
            clock_ahead_seconds: to_millis(member.clock_ahead),
        };
        roster.crawling().map(view).collect()
    }
}
