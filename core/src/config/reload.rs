//! Which settings a running node can take over, and what has changed.

use serde_json::{Value, json};

use super::sections::Config;
use crate::text::digest;

impl Config {
    /// The settings that are in force once a node which runs with these has read `written`.
    pub fn reloaded(&self, written: &Self) -> Result<Self, String> {
        let mut config = self.clone();
        config.bot.clone_from(&written.bot);
        config.policy = written.policy;
        config.hosts.clone_from(&written.hosts);
        config.public.url.clone_from(&written.public.url);
        config.storage.keep = written.storage.keep;
        config.api.token.clone_from(&written.api.token);
        config.api.tokens.clone_from(&written.api.tokens);
        config.check().map_err(|why| format!("these settings can only be applied by a restart: {why}"))?;
        Ok(config)
    }

    /// The names of the settings that differ, like `policy.interval`. A host's table counts as one.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let [own, other] = [self, other].map(|config| serde_json::to_value(config).unwrap_or_default());
        let keys_of =
            |table: &Value| Vec::from_iter(table.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
        let mut names = Vec::new();
        for section in keys_of(&own) {
            let keys = [keys_of(&own[&section]), keys_of(&other[&section])].concat();
            let changed = keys.into_iter().filter(|key| own[&section][key] != other[&section][key]);
            names.extend(changed.map(|key| format!("{section}.{key}")));
        }
        names.sort();
        names.dedup();
        names
    }

    /// A digest of the settings that all nodes of a cluster should have alike.
    pub fn policy_digest(&self) -> String {
        let crawl = json!([self.bot.name, self.bot.url, self.policy, self.hosts, self.storage.keep]);
        let settings = json!([crawl, self.public.url, self.websub, self.webhook.url]);
        format!("{:08x}", digest(settings.to_string()) as u32)
    }

    /// Whether every host has the same actor under both.
    pub fn has_same_owners(&self, other: &Self) -> bool {
        let shared = |config: &Self| {
            Vec::from_iter(config.hosts.iter().filter(|(_, table)| table.shared).map(|(name, _)| name.clone()))
        };
        shared(self) == shared(other)
    }
}
