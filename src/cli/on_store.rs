//! The commands that work on the store, through a running node or without one.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use kibar_actors::ImportOptions;
use kibar_actors::views::{HostView, Imported, Previewed, Refreshed};
use kibar_core::config::{Config, Span};
use kibar_core::limits::REJECTED_LINES_SHOWN;
use kibar_core::politeness::advice;
use kibar_core::urls;
use serde_json::json;

use super::args::{Publisher, StoreCommand};
use super::export::export;
use super::import::{self, List, Tally};
use super::paging::pages;
use super::patience::call_patiently;
use super::rows::LinkedStatus;
use crate::api::operations as api;
use crate::connection::Connection;
use crate::console::read_only_key;
use crate::draft::Draft;
use crate::files;
use crate::output::{Output, Row, remark};

/// How many entries or stories a person is shown unless they ask for more.
const DEFAULT_ROWS: usize = 30;

pub async fn on_store(command: StoreCommand, node: &Connection, config: &Config, out: Output) -> Result<()> {
    let read = |file: Option<PathBuf>| file.as_deref().map(files::read_text).transpose();
    let default_rows = if out.json { usize::MAX } else { DEFAULT_ROWS };
    match command {
        StoreCommand::Import { files, by, private } => {
            let lists: Vec<List> = files.iter().map(|file| List::of_file(file)).collect::<Result<_>>()?;
            lists.iter().flat_map(List::notes).for_each(|note| remark(&note));
            let print = |answers: &[Imported]| if out.json { out.objects(answers) } else { Ok(()) };
            let tell = |place, line: &Imported| {
                remark(&format!("{place}: {}: {}", line.url, line.error.as_deref().unwrap_or_default()))
            };
            let Tally { added, known, rejected, added_by_host } =
                import::subscribe(node, lists, ImportOptions { reference: by, is_private: private }, print, tell)
                    .await?;
            if rejected > REJECTED_LINES_SHOWN {
                remark(&format!("{} more lines are rejected; --json names each.", rejected - REJECTED_LINES_SHOWN));
            }
            if !out.json {
                out.say([format!("{added} added, {known} known, {rejected} rejected.")])?;
            }
            for advice in advice::for_import(&added_by_host, config) {
                remark(&format!("warning: {advice}."));
            }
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
        StoreCommand::Remove { source: Some(source), by, everyone, .. } => {
            out.report(&node.call(api::Remove { source, by, everyone }).await?)
        }
        StoreCommand::Remove { source: None, by, .. } => {
            let removed = node.call(api::RemoveAll { by: by.unwrap_or_default() }).await?.items;
            if removed.is_empty() {
                remark("This ref has no subscription.");
            }
            removed.iter().try_for_each(|removed| out.report(removed))
        }
        StoreCommand::Refresh(refresh) => match node.call(refresh).await? {
            Refreshed::Source(source) => out.table(&[*source]),
            Refreshed::Entry(entry) => out.table(&[*entry]),
        },
        StoreCommand::Story(edit) => story(edit, node, out).await,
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
                    Some(format!("http://{}/?key={}", node.address, read_only_key(&node.token)))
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
        StoreCommand::Entries(list) => pages(node, list, default_rows, |rows| out.table(rows)).await,
        StoreCommand::Extract(extract) => out.report(&call_patiently(node, extract).await?),
        StoreCommand::Stories(list) => {
            pages(node, list, default_rows, |stories| stories.iter().try_for_each(|story| out.report(story))).await
        }
        StoreCommand::Requests { list: api::ListRequests { host, since }, daily: true } => {
            requests(&node.call(api::ListDailyRequests { host, since }).await?.items, out)
        }
        StoreCommand::Requests { list, daily: false } => {
            let journal = node.call(list).await?;
            if let Some(since) = journal.whole_since {
                remark(&format!(
                    "The journal does not reach back that far: lines before {since} are missing. See --daily."
                ));
            }
            requests(&journal.items, out)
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
        StoreCommand::Compact(compact) => out.report(&node.call(compact).await?),
        StoreCommand::Verify(verify) => {
            let verified = node.call(verify).await?;
            out.report(&verified)?;
            ensure!(verified.ok, "the store is damaged; restore a backup into an empty folder");
            Ok(())
        }
    }
}

async fn story(edit: api::EditStory, node: &Connection, out: Output) -> Result<()> {
    let api::EditStory { id, title, hide_brief, show_brief, detach, merge, reset } = &edit;
    if title.is_none() && detach.is_empty() && merge.is_empty() && !(*hide_brief || *show_brief || *reset) {
        return out.report(&node.call(api::GetStory { id: id.clone() }).await?);
    }
    let Some(story) = node.call(edit).await?.story else {
        remark("Fewer than two of its articles are left, so it is no story any more.");
        return Ok(());
    };
    out.report(&story)
}

fn requests(rows: &[impl Row], out: Output) -> Result<()> {
    if rows.is_empty() && !out.json {
        remark("No request is on record. Each subdomain is a host of its own; '*.NAME' takes them all in.");
    }
    out.table(rows)
}

fn hosts(hosts: &[HostView], out: Output) -> Result<()> {
    if out.json {
        return out.table(hosts);
    }
    for host in hosts.iter().filter(|host| host.last_request.is_none() && host.queued == 0) {
        remark(&format!("Nothing has been sent to {}; check the name.", host.host));
    }
    out.table(hosts)?;
    if let [host] = hosts {
        remark(&format!("At {}, {}.", host.host, host.pace));
    }
    for advice in hosts.iter().filter_map(|host| host.crowded.as_ref()) {
        remark(&format!("{advice}."));
    }
    Ok(())
}

async fn publisher(command: Publisher, node: &Connection, out: Output) -> Result<()> {
    let is_cleared = matches!(command, Publisher::Clear(_));
    let (typed, affected) = match command {
        Publisher::List(list) => return out.table(&node.call(list).await?.items),
        Publisher::Block(request) => (request.host.clone(), node.call(request).await?),
        Publisher::Slow(request) => (request.host.clone(), node.call(request).await?),
        Publisher::Prefer(request) => (request.host.clone(), node.call(request).await?),
        Publisher::NoBriefs(request) => (request.host.clone(), node.call(request).await?),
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
