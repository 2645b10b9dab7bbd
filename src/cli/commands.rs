//! Carrying out a command.

use std::path::Path;

use anyhow::{Result, bail};
use kibar_core::config::Config;
use serde_json::json;

use super::args::{Cli, Command, StoreCommand};
use super::on_store::on_store;
use super::robots::robots;
use super::run::run;
use super::{offline, settings};
use crate::connection::{Address, Holder, connected, connected_to_fetch, find_holder};
use crate::demo;
use crate::output::{Output, remark};

pub async fn execute(cli: Cli) -> Result<()> {
    let out = Output { json: cli.json };
    let source = cli.settings.with_default_file();
    let config = source.read();
    match cli.command {
        Command::Demo => demo::run(out).await,
        Command::Run(args) => run(args, config?, source, out).await,
        Command::OnStore(command) => {
            let command = *command;
            let config = config?;
            if Address::of_running_node(&config.storage.path).await.is_none() {
                notice_missing_store(&command, &config)?;
            }
            if command.may_fetch() {
                return connected_to_fetch(config.clone(), async |node| on_store(command, node, &config, out).await)
                    .await;
            }
            connected(config.clone(), async |node| on_store(command, node, &config, out).await).await
        }
        Command::Robots(args) => robots(args, config, out).await,
        Command::Restore { file } => restore(&file, &config?, out).await,
        Command::Keygen { file } => offline::keygen(&file, out),
        Command::Publish { dir } => settings::publish(&dir, config?, out).await,
        Command::Config => settings::show(config?, out).await,
        Command::Reload => settings::reload(&config?, out).await,
        Command::Completions { shell } => offline::completions(shell),
    }
}

async fn restore(file: &Path, config: &Config, out: Output) -> Result<()> {
    let path = &config.storage.path;
    let Holder::We(folder) = find_holder(path).await? else {
        bail!("a node is running on {}; stop it first", path.display())
    };
    kibar_actors::restore(config, folder, file)?;
    let place = place_of_store(config);
    out.done(json!({"data": path}), format!("Restored into {place}. Consumers must start again without a cursor."))
}

fn place_of_store(config: &Config) -> String {
    let database = config.without_secrets().storage.url;
    database.map_or(config.storage.path.display().to_string(), |url| url.to_string())
}

/// A mistyped folder or database must not pass for an empty store, or replace a good backup.
fn notice_missing_store(command: &StoreCommand, config: &Config) -> Result<()> {
    use StoreCommand::*;
    let place = place_of_store(config);
    match command {
        Import { .. } | Add { .. } | Discover(_) | Check { .. } | Preview(_) => {}
        _ if kibar_actors::has_store(config)? => {}
        Backup { .. } | Verify(_) | Compact(_) => bail!("there is no store at {place}"),
        _ => remark(&format!("warning: there is no store at {place} yet, so this begins an empty one")),
    }
    Ok(())
}
