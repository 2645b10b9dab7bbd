//! `kibar demo`: the real engine, against sample sites on loopback.

mod sites;

use std::net::{Ipv4Addr, TcpListener};

use actix_web::{App, HttpServer, web};
use anyhow::{Context, Result, anyhow};
use kibar_actors::{Engine, EntryFilter, Folder, ImportOptions, Mode, StoryFilter};
use kibar_core::config::Config;
use kibar_core::parse::list::Listed;
use sites::SITES;

use crate::output::{Output, remark};

pub async fn run(out: Output) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    let server = HttpServer::new(|| App::new().default_service(web::to(sites::answer)));
    actix_rt::spawn(server.workers(1).disable_signals().listen(listener)?.run());

    let names: String = SITES.iter().map(|(host, ..)| format!("\"{host}\" = \"127.0.0.1\"\n")).collect();
    let settings = "stories.enabled = true\nstorage.min_free = \"1MB\"\n[network]\nallow_private = [\"127.0.0.1\"]\n[network.resolve]\n";
    let config = Config::parse(&format!("{settings}{names}")).map_err(|error| anyhow!(error))?;
    let data = tempfile::tempdir()?;
    let engine =
        Engine::open(config, Folder::lock(data.path())?.context("the temporary folder is in use")?, Mode::Round)
            .await?;

    remark("Crawling sample sites on loopback, at the real pace. This takes about ten seconds.");
    let urls = SITES.map(|(host, path, _)| format!("http://{host}:{port}{path}"));
    engine
        .commands
        .import(
            urls.iter().map(|url| Listed { url: url.clone(), ..Listed::default() }).collect(),
            ImportOptions::default(),
        )
        .await?;
    engine.lifecycle.crawl(false).await?;
    engine.lifecycle.quiet().await?;
    engine.commands.refresh(urls[3].clone(), Default::default()).await?;
    engine.lifecycle.finish_round().await?;

    if out.json {
        out.objects(&engine.reads.export(None, None).await?.collect::<Result<Vec<_>, _>>()?)?;
    } else {
        show(&engine, &urls, port, out).await?;
    }
    Ok(engine.lifecycle.stop().await?)
}

async fn show(engine: &Engine, urls: &[String], port: u16, out: Output) -> Result<()> {
    let mut lines = Vec::new();
    for ((host, _, about), url) in SITES.iter().zip(urls) {
        lines.extend([String::new(), format!("{host}: {about}")]);
        let requests = engine.reads.requests(host, None).await?.items;
        for sent in &requests {
            let after = sent.at.since(requests[0].at).as_secs_f64();
            let path = sent.url.splitn(4, '/').last().unwrap_or_default();
            lines.push(format!(
                "  {after:>4.1} s  {}  /{path:<34} after {}",
                sent.status.unwrap_or_default(),
                sent.rule
            ));
        }
        let why = engine.reads.why(url)?;
        let filter = EntryFilter { source: Some(url.clone()), ..EntryFilter::default() };
        let entries = engine.reads.entries(filter, None, 10).await?.items;
        if entries.is_empty() {
            lines.push(format!("  => {} (rule {})", why.reason.split(';').next().unwrap_or_default(), why.rule));
        }
        for entry in entries {
            let image =
                entry.image.map(|image| format!("  [{}]", image.replace(&format!(":{port}"), ""))).unwrap_or_default();
            lines.push(format!("  => {}{image}", entry.title.unwrap_or_default()));
        }
    }
    for story in
        engine.reads.stories(StoryFilter { min_sites: Some(3), ..StoryFilter::default() }, None, 10).await?.items
    {
        let outlets: Vec<_> = story.sources.iter().map(|outlet| outlet.name.as_str()).collect();
        lines.extend([String::new(), format!("One story from {}:", outlets.join(", "))]);
        lines.extend(story.brief.iter().flat_map(|brief| &brief.bullets).map(|bullet| format!("  • {bullet}")));
    }
    let counts = engine.reads.status().await?.counts;
    lines.push(String::new());
    lines.push(format!(
        "Entries: {}. Icons: {}. Stories: {}. Next, try: kibar run --once URL",
        counts.entries, counts.icons, counts.stories
    ));
    out.say(lines)
}
