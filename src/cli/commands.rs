//! Carrying out a command.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use kibar_actors::views::{HostView, Imported, Previewed};
use kibar_core::config::{Config, Span};
use kibar_core::politeness::robots::Robots;
use kibar_core::time::SECOND;
use kibar_core::urls;
use serde_json::json;

use super::args::{Cli, Command, Publisher, SettingsSource, StoreCommand};
use super::export::export;
use super::import::{self, List, Tally};
use super::paging::pages;
use super::rows::LinkedStatus;
use super::{offline, settings};
use crate::api::operations as api;
use crate::connection::{Connection, Holder, connected, find_holder};

use crate::console::Keys;
use crate::draft::Draft;
use crate::output::{Output, remark};
use crate::run::Run;
use crate::{demo, files, stderr};

/// How many entries or stories a person is shown unless they ask for more.
const GLANCE: usize = 30;

pub async fn execute(cli: Cli) -> Result<()> {
    let out = Output { json: cli.json };
    let source = cli.settings.with_default_file();
    let config = source.read();
    if let Command::Robots(robots) = &cli.command
        && let Some(objection) = robots.agent.as_deref().and_then(Robots::objection_to_agent)
    {
        remark(&format!("warning: {objection}"));
    }
    match cli.command {
        Command::Demo => demo::run(out).await,
        Command::Run(args) => run(args, config?, source, out).await,
        Command::OnStore(command) => {
            let config = config?;
            notice_missing_store(&command, &config)?;
            connected(config, async |node| on_store(command, node, out).await).await
        }
        Command::Robots(robots) => match (&robots.file, &robots.agent) {
            (Some(file), agent) => {
                offline::robots(file, agent.as_ref().unwrap_or(&config?.bot.name), &robots.urls, out)
            }
            (None, agent) => {
                connected(config?, async |node| {
                    let mut verdicts = Vec::new();
                    let mut origins = HashSet::new();
                    for url in &robots.urls {
                        let fresh = robots.fresh && origins.insert(urls::typed(url).map(|url| urls::origin(&url)));
                        verdicts.push(node.call(api::Robots { url: url.clone(), agent: agent.clone(), fresh }).await?);
                    }
                    out.table(&verdicts)
                })
                .await
            }
        },
        Command::Restore { file } => {
            let config = config?;
            let path = &config.storage.path;
            let Holder::We(folder) = find_holder(path).await? else {
                bail!("a node is running on {}; stop it first", path.display())
            };
            kibar_actors::restore(&config, folder, &file)?;
            out.done(
                json!({"data": path}),
                format!("Restored into {}. Consumers must start again without a cursor.", place_of_store(&config)),
            )
        }
        Command::Keygen { file } => offline::keygen(&file, out),
        Command::Publish { dir } => settings::publish(&dir, config?, out).await,
        Command::Config => settings::show(config?, out).await,
        Command::Reload => settings::reload(&config?, out).await,
        Command::Completions { shell } => offline::completions(shell),
    }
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
        Backup { .. } | Verify(_) => bail!("there is no store at {place}"),
        _ => remark(&format!("warning: there is no store at {place} yet, so this begins an empty one")),
    }
    Ok(())
}

async fn run(args: Run, config: Config, source: SettingsSource, out: Output) -> Result<()> {
    let lists = (1..)
        .zip(&args.sources)
        .map(|(place, argument)| List::of_argument(place, argument))
        .collect::<Result<Vec<_>>>()?;
    for note in lists.iter().flat_map(List::notes) {
        log::warn!("{note}");
    }
    let import = async |node: &Connection| {
        if !lists.is_empty() {
            let warn =
                |place: String, line: &Imported| log::warn!(place, url = line.url, error = line.error; "not imported");
            let Tally { added, known, rejected } = import::subscribe(node, lists, None, |_| Ok(()), warn).await?;
            log::info!(added, known, rejected; "imported");
        }
        Ok(())
    };
    let summary = args.execute(config, move || source.read().map_err(|error| format!("{error:#}")), import).await?;
    if !stderr::flush_unless_stalled() {
        // Standard output may be the same unread pipe, and the summary is not worth hanging for.
        std::thread::spawn(|| {
            std::thread::sleep(SECOND);
            std::process::exit(0)
        });
    }
    out.report(&summary)
}

async fn on_store(command: StoreCommand, node: &Connection, out: Output) -> Result<()> {
    let read = |file: Option<PathBuf>| file.as_deref().map(files::read_text).transpose();
    let glance = if out.json { usize::MAX } else { GLANCE };
    match command {
        StoreCommand::Import { files, by } => {
            let lists: Vec<List> = files.iter().map(|file| List::of_file(file)).collect::<Result<_>>()?;
            lists.iter().flat_map(List::notes).for_each(|note| remark(&note));
            let print = |answers: &[Imported]| if out.json { out.objects(answers) } else { Ok(()) };
            let tell = |place, line: &Imported| {
                remark(&format!("{place}: {}: {}", line.url, line.error.as_deref().unwrap_or_default()))
            };
            let Tally { added, known, rejected } = import::subscribe(node, lists, by, print, tell).await?;
            out.say((!out.json).then(|| format!("{added} added, {known} known, {rejected} rejected.")))?;
            ensure!(added + known > 0 || rejected == 0, "no line could be imported");
            Ok(())
        }
        StoreCommand::Add { add, auth_file } => {
            out.report(&node.call(api::Add { auth: read(auth_file)?, ..add }).await?)
        }
        StoreCommand::Discover(discover) => {
            let offers = node.call(discover).await?.items;
            if offers.is_empty() {
                remark("The page offers no source.");
            }
            out.table(&offers)
        }
        StoreCommand::Edit { edit, auth_file } => {
            let asked = edit.interval.as_deref().and_then(|interval| interval.parse::<Span>().ok());
            let edited = node.call(api::Edit { auth: read(auth_file)?, ..edit }).await?;
            if asked.is_some_and(|asked| Some(asked.to_string()) != edited.interval) {
                remark("The interval is raised to policy.interval, which is the shortest allowed.");
            }
            out.report(&edited)
        }
        StoreCommand::Remove { source: Some(source), by, .. } => {
            out.report(&node.call(api::Remove { source, by }).await?)
        }
        StoreCommand::Remove { source: None, by, .. } => {
            let removed = node.call(api::RemoveAll { by: by.unwrap_or_default() }).await?.items;
            if removed.is_empty() {
                remark("This ref has no subscription.");
            }
            removed.iter().try_for_each(|removed| out.report(removed))
        }
        StoreCommand::Refresh(refresh) => out.table(&[node.call(refresh).await?]),
        StoreCommand::Check { check, auth_file } => {
            let checked = node.call(api::Check { auth: read(auth_file)?, ..check }).await?;
            out.report(&checked)?;
            checked.error.map_or(Ok(()), |error| bail!(error))
        }
        StoreCommand::Preview(preview) => {
            let Previewed { url, title, entries } = node.call(preview).await?;
            let feed = Vec::from_iter([title, url].into_iter().flatten()).join(", ");
            remark(&format!("The feed is {feed}"));
            out.table(&entries.items)
        }
        StoreCommand::Status(show) => {
            let page = match node {
                Connection::Remote(node) => {
                    Some(format!("http://{}/?key={}", node.address, Keys::new(node.token.clone()).read_only_key()))
                }
                Connection::Local(_) => None,
            };
            out.report(&LinkedStatus { status: node.call(show).await?, page })
        }
        StoreCommand::Sources(list) => pages(node, list, usize::MAX, |rows| out.table(rows)).await,
        StoreCommand::Hosts { list: api::ListHosts { host: Some(host), .. }, reset: true } => {
            hosts(&[node.call(api::ResetHost { host }).await?], out)
        }
        StoreCommand::Hosts { list, .. } => pages(node, list, usize::MAX, |rows| hosts(rows, out)).await,
        StoreCommand::Entries(list) => pages(node, list, glance, |rows| out.table(rows)).await,
        StoreCommand::Stories(list) => {
            pages(node, list, glance, |stories| stories.iter().try_for_each(|story| out.report(story))).await
        }
        StoreCommand::Requests(list) => {
            let sent = node.call(list).await?.items;
            if sent.is_empty() && !out.json {
                remark("No request is on record. Each subdomain is a host of its own; '*.NAME' takes them all in.");
            }
            out.table(&sent)
        }
        StoreCommand::Why(why) => out.report(&node.call(why).await?),
        StoreCommand::Trace(trace) => {
            let is_crawled =
                matches!(node, Connection::Remote(_)) || !node.call(api::ShowStatus {}).await?.nodes.is_empty();
            ensure!(is_crawled, "no node is running; start one with `kibar run --trace-host HOST`");
            out.report(&node.call(trace).await?)
        }
        StoreCommand::Publisher(command) => publisher(command, node, out).await,
        StoreCommand::Withdraw(withdraw) => out.report(&node.call(withdraw).await?),
        StoreCommand::Export(args) => export(args, node, out).await,
        StoreCommand::Backup { file: path } => {
            let draft = Draft::private(&path)?;
            ensure!(
                !path.exists() || kibar_actors::is_backup(&path),
                "{} exists and is no backup, so it is not replaced",
                path.display()
            );
            node.backup(draft.file()).await?;
            draft.finish()?;
            out.done(json!({"file": path}), format!("Wrote {}.", path.display()))
        }
        StoreCommand::Verify(verify) => {
            let verified = node.call(verify).await?;
            out.report(&verified)?;
            ensure!(verified.ok, "the store is damaged; restore a backup into an empty folder");
            Ok(())
        }
    }
}

fn hosts(hosts: &[HostView], out: Output) -> Result<()> {
    for host in hosts.iter().filter(|host| host.last_request.is_none() && host.queued == 0 && !out.json) {
        remark(&format!("Nothing has been sent to {}; check the name.", host.host));
    }
    out.table(hosts)
}

async fn publisher(command: Publisher, node: &Connection, out: Output) -> Result<()> {
    let is_cleared = matches!(command, Publisher::Clear(_));
    let (typed, affected) = match command {
        Publisher::List(list) => return out.table(&node.call(list).await?.items),
        Publisher::Block(request) => (request.host.clone(), node.call(request).await?),
        Publisher::Slow(request) => (request.host.clone(), node.call(request).await?),
        Publisher::Prefer(request) => (request.host.clone(), node.call(request).await?),
        Publisher::Clear(request) => (request.host.clone(), node.call(request).await?),
    };
    if let Some(url) = urls::typed(&typed).ok().filter(|url| !urls::is_home_page(url)) {
        remark(&format!("This applies to the whole site {}, and not to one URL.", urls::host_name(&url)));
    }
    if affected.items.is_empty() && !is_cleared {
        remark("warning: no source belongs to this site. The change is kept, but check the name.");
    }
    out.table(&affected.items)
}
