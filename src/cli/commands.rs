//! Carrying out a command.

use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, bail, ensure};
use kibar_actors::Engine;
use kibar_actors::views::{Imported, Paged, SourceView};
use kibar_core::config::Config;
use kibar_core::limits::API_PAGE;
use kibar_core::parse::list::Opml;
use kibar_core::records::Record;
use serde_json::json;

use super::args::{Cli, Command, Export, Format, Publisher, StoreCommand};
use super::import::{self, List, Tally};
use super::offline;
use super::rows::LinkedStatus;
use crate::api::operations::{self as api, Listing, Operation};
use crate::connection::{Connection, Holder, find_holder};
use crate::export::database::{self, Database};
use crate::export::write_line;
use crate::failure::usage;
use crate::output::{Output, remark};
use crate::run::Run;
use crate::web::status::PageKey;
use crate::{demo, files};

/// How many entries or stories a person is shown unless they ask for more.
const GLANCE: usize = 30;

pub async fn execute(cli: Cli) -> Result<()> {
    let (out, config) = (Output { json: cli.json }, cli.settings());
    match cli.command {
        Command::Demo => demo::run(out).await,
        Command::Run(args) => run(args, config?, out).await,
        // A mistyped folder must not pass for an empty store that is sound, or replace a good backup.
        Command::OnStore(StoreCommand::Backup { .. } | StoreCommand::Verify(_))
            if let Ok(config) = &config
                && !config.storage.path.exists() =>
        {
            bail!("there is no store at {}", config.storage.path.display())
        }
        Command::OnStore(command) => connected(config?, async |node| on_store(command, node, out).await).await,
        Command::Robots(robots) => match (&robots.file, &robots.agent) {
            (Some(file), agent) => {
                offline::robots(file, agent.as_ref().unwrap_or(&config?.bot.name), &robots.urls, out)
            }
            (None, agent) => {
                connected(config?, async |node| {
                    let mut verdicts = Vec::new();
                    for url in &robots.urls {
                        verdicts.push(node.call(api::Robots { url: url.clone(), agent: agent.clone() }).await?);
                    }
                    out.table(&verdicts)
                })
                .await
            }
        },
        Command::Restore { file } => {
            let path = config?.storage.path;
            let Holder::We(folder) = find_holder(&path).await? else {
                bail!("a node is running on {}; stop it first", path.display())
            };
            Engine::restore(folder, &file)?;
            done(
                out,
                json!({"data": path}),
                format!("Restored into {}. Consumers must start again without a cursor.", path.display()),
            )
        }
        Command::Keygen { file } => offline::keygen(&file, out),
        Command::Publish { dir } => offline::publish(&dir, &config?, out),
        Command::Config => offline::config(&config?, out),
        Command::Completions { shell } => offline::completions(shell),
    }
}

fn done(out: Output, object: serde_json::Value, sentence: String) -> Result<()> {
    if out.json { out.objects(&[object]) } else { out.say([sentence]) }
}

async fn connected(config: Config, work: impl AsyncFnOnce(&Connection) -> Result<()>) -> Result<()> {
    let node = Connection::open(config).await?;
    let worked = work(&node).await;
    node.close().await.and(worked)
}

async fn run(args: Run, config: Config, out: Output) -> Result<()> {
    let lists = (1..)
        .zip(&args.sources)
        .map(|(place, argument)| List::of_argument(place, argument))
        .collect::<Result<Vec<_>>>()?;
    let import = async |node: &Connection| {
        if !lists.is_empty() {
            let warn =
                |place: String, line: &Imported| log::warn!(place, url = line.url, error = line.error; "not imported");
            let Tally { added, known, rejected } = import::subscribe(node, lists, None, |_| Ok(()), warn).await?;
            log::info!(added, known, rejected; "imported");
        }
        Ok(())
    };
    out.report(&args.execute(config, import).await?)
}

async fn on_store(command: StoreCommand, node: &Connection, out: Output) -> Result<()> {
    let glance = if out.json { usize::MAX } else { GLANCE };
    match command {
        StoreCommand::Import { files, by } => {
            let lists = files.iter().map(|file| List::of_file(file)).collect::<Result<_>>()?;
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
            let auth = auth_file.as_deref().map(files::read_text).transpose()?;
            out.report(&node.call(api::Add { auth, ..add }).await?)
        }
        StoreCommand::Remove(remove) => out.report(&node.call(remove).await?),
        StoreCommand::Refresh(refresh) => out.table(&[node.call(refresh).await?]),
        StoreCommand::Check(check) => {
            let checked = node.call(check).await?;
            out.report(&checked)?;
            checked.error.map_or(Ok(()), |error| bail!(error))
        }
        StoreCommand::Preview(preview) => out.table(&node.call(preview).await?.items),
        StoreCommand::Status(show) => {
            let page = match node {
                Connection::Remote(node) => {
                    Some(format!("http://{}/?key={}", node.address, PageKey::of(&node.token).0))
                }
                Connection::Local(_) => None,
            };
            out.report(&LinkedStatus { status: node.call(show).await?, page })
        }
        StoreCommand::Sources(list) => pages(node, list, usize::MAX, |rows| out.table(rows)).await,
        StoreCommand::Hosts { list: api::ListHosts { host: Some(host), .. }, reset: true } => {
            out.table(&[node.call(api::ResetHost { host }).await?])
        }
        StoreCommand::Hosts { list, .. } => pages(node, list, usize::MAX, |rows| out.table(rows)).await,
        StoreCommand::Entries(list) => pages(node, list, glance, |rows| out.table(rows)).await,
        StoreCommand::Stories(list) => {
            pages(node, list, glance, |stories| stories.iter().try_for_each(|story| out.report(story))).await
        }
        StoreCommand::Requests(list) => out.table(&node.call(list).await?.items),
        StoreCommand::Why(why) => out.report(&node.call(why).await?),
        StoreCommand::Trace(_) if matches!(node, Connection::Local(_)) => {
            bail!("no node is running; start one with `kibar run --trace-host HOST`")
        }
        StoreCommand::Trace(trace) => out.report(&node.call(trace).await?),
        StoreCommand::Publisher(Publisher::List(list)) => out.table(&node.call(list).await?.items),
        StoreCommand::Publisher(Publisher::Block(request)) => affected(node.call(request).await?, out),
        StoreCommand::Publisher(Publisher::Slow(request)) => affected(node.call(request).await?, out),
        StoreCommand::Publisher(Publisher::Prefer(request)) => affected(node.call(request).await?, out),
        StoreCommand::Publisher(Publisher::Clear(request)) => affected(node.call(request).await?, out),
        StoreCommand::Export(args) => export(args, node, out).await,
        StoreCommand::Backup { file: path } => {
            ensure!(
                !path.exists() || Engine::is_backup(&path),
                "{} exists and is no backup, so it is not replaced",
                path.display()
            );
            let file = files::begin(&path)?;
            node.backup(file.as_file()).await?;
            files::finish(file, &path)?;
            done(out, json!({"file": path}), format!("Wrote {}.", path.display()))
        }
        StoreCommand::Verify(verify) => {
            let verified = node.call(verify).await?;
            out.report(&verified)?;
            ensure!(verified.ok, "the store is damaged; restore a backup into an empty folder");
            Ok(())
        }
    }
}

/// Prints a listing page by page, up to its own limit or else `default_limit`.
async fn pages<T, L>(
    node: &Connection,
    mut listing: L,
    default_limit: usize,
    print: impl Fn(&[T]) -> Result<()>,
) -> Result<()>
where
    L: Listing + Operation<Reply = Paged<T>>,
{
    let given = *listing.paging().0;
    let mut left = given.unwrap_or(default_limit);
    loop {
        *listing.paging().0 = Some(left.min(API_PAGE));
        let Paged { items, next } = node.call(listing.clone()).await?;
        print(&items)?;
        left -= items.len();
        if next.is_some() && left == 0 && given.is_none() {
            remark("There are more; see --limit.");
        }
        if next.is_none() || left == 0 {
            return Ok(());
        }
        *listing.paging().1 = next;
    }
}

fn affected(sources: Paged<SourceView>, out: Output) -> Result<()> {
    if sources.items.is_empty() {
        remark("warning: no source belongs to this site. The change is kept, but check the name.");
    }
    out.table(&sources.items)
}

async fn export(Export { format, since, out: path }: Export, node: &Connection, out: Output) -> Result<()> {
    let (path, mut cursor) = (path.filter(|path| format == Format::Sled || path.as_os_str() != "-"), None);
    let mut note = |record: &Record| cursor = if let Record::Cursor { cursor } = record { Some(*cursor) } else { None };
    if let Some(path) = path.as_ref().filter(|_| format == Format::Sled) {
        let database = Database::create(path, since)?;
        let written = node.export(since, |line| database.add(&line).map(|()| note(&line.record))).await;
        written.and(database.close()).inspect_err(|_| drop(std::fs::remove_dir_all(database::hidden_name(path))))?;
        database::reveal(path)?;
    } else {
        // A device or a pipe is written in place, since renaming would replace it.
        let in_place = path.as_ref().filter(|path| path.exists() && !path.is_file());
        let file = path.as_deref().filter(|_| in_place.is_none()).map(files::begin).transpose()?;
        let mut sink = BufWriter::<Box<dyn Write>>::new(match (&file, in_place) {
            (Some(file), _) => Box::new(file.as_file().try_clone()?),
            (_, Some(path)) => {
                Box::new(std::fs::File::create(path).map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))?)
            }
            _ => Box::new(io::stdout()),
        });
        match (format, since) {
            (Format::Opml, Some(_)) => return Err(usage("OPML cannot tell of deletions, so it has no --since")),
            (Format::Opml, None) => sink.write_all(opml(node).await?.as_bytes())?,
            _ => node.export(since, |line| Ok(write_line(&mut sink, &line).map(|()| note(&line.record))?)).await?,
        }
        sink.flush()?;
        let Some((file, path)) = file.zip(path.as_ref()) else { return Ok(()) };
        file.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
        files::finish(file, path)?;
    }
    let next = cursor.map(|cursor| format!(" The next export can use --since {cursor}")).unwrap_or_default();
    done(out, json!({"file": path, "cursor": cursor}), format!("Wrote {}.{next}", path.unwrap_or_default().display()))
}

async fn opml(node: &Connection) -> Result<String> {
    let opml = std::cell::RefCell::new(Opml::default());
    let all =
        api::ListSources { state: None, trouble: false, host: None, tag: None, search: None, limit: None, after: None };
    let add = |sources: &[SourceView]| {
        sources.iter().for_each(|source| opml.borrow_mut().add(source.record.clone()));
        Ok(())
    };
    pages(node, all, usize::MAX, add).await?;
    Ok(opml.into_inner().finish())
}
