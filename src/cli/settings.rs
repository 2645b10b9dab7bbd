//! The commands about the settings. While a node runs, its settings count, and not what the file says by now.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use kibar_actors::{load_signer, wall_clock};
use kibar_core::config::Config;
use serde_json::json;

use crate::api::operations::{BotPage, Reload, ShowBotPage, ShowConfig};
use crate::connection::{Address, Connection, connected};
use crate::output::{Output, remark};
use crate::web::bot::{self, Language};

async fn running_node(config: &Config) -> Option<Connection> {
    Address::of_running_node(&config.storage.path).await.map(Connection::Remote)
}

pub async fn show(written: Config, out: Output) -> Result<()> {
    load_signer(&written)?;
    let mut shown = written.without_secrets();
    if let Some(node) = running_node(&written).await {
        let in_force = serde_json::from_value(node.call(ShowConfig {}).await?.into())?;
        let written = std::mem::replace(&mut shown, in_force);
        // A path may be spelled differently from where the node was started.
        let paths = ["storage.path", "export.dir", "network.ca_file", "bot.signing_keys"];
        let mut changed = shown.differences(&written);
        changed.retain(|name| !paths.contains(&name.as_str()));
        if !changed.is_empty() {
            remark(&format!(
                "These are the running node's settings. Yours differ in {}; see `kibar reload`.",
                changed.join(", ")
            ));
        }
    }
    if out.json { out.objects(&[shown]) } else { out.say(toml::to_string(&shown)?.lines()) }
}

pub async fn reload(config: &Config, out: Output) -> Result<()> {
    let folder = config.storage.path.display();
    let node = running_node(config).await.with_context(|| format!("no node is running on {folder}"))?;
    out.report(&node.call(Reload {}).await?)
}

pub async fn publish(dir: &Path, config: Config, out: Output) -> Result<()> {
    // What the page says of stored text depends on the store, if there is one.
    let BotPage { html, addresses } = if config.storage.path.exists() {
        connected(config, async |node| node.call(ShowBotPage {}).await).await?
    } else {
        BotPage {
            html: bot::page(&config, false, "ips.json", Language::English),
            addresses: bot::addresses(&config, wall_clock()),
        }
    };
    for (name, text) in [("index.html", html), ("ips.json", addresses)] {
        let path = dir.join(name);
        fs::create_dir_all(dir).and_then(|()| fs::write(&path, text)).with_context(|| path.display().to_string())?;
        out.done(json!({"file": path}), format!("Wrote {}.", path.display()))?;
    }
    Ok(())
}
