//! The command `robots`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use kibar_actors::views::RobotsVerdict;
use kibar_core::config::Config;
use kibar_core::limits::LIST_BYTES;
use kibar_core::politeness::robots::Robots;
use kibar_core::urls;

use super::args::RobotsArgs;
use crate::api::operations as api;
use crate::connection::{Connection, connected_to_fetch};
use crate::failure::usage;
use crate::files;
use crate::output::{Output, remark};

pub async fn robots(args: RobotsArgs, config: Result<Config>, out: Output) -> Result<()> {
    if let Some(objection) = args.agent.as_deref().and_then(Robots::objection_to_agent) {
        remark(&format!("warning: {objection}"));
    }
    match &args.file {
        Some(file) => by_file(file, args.agent.as_ref().unwrap_or(&config?.bot.name), &args.urls, out),
        None => connected_to_fetch(config?, async |node| by_sites(&args, node, out).await).await,
    }
}

async fn by_sites(args: &RobotsArgs, node: &Connection, out: Output) -> Result<()> {
    let mut verdicts = Vec::new();
    let mut origins = HashSet::new();
    for url in &args.urls {
        let fresh = args.fresh && origins.insert(urls::typed(url).map(|url| urls::origin(&url)));
        verdicts.push(node.call(api::Robots { url: url.clone(), agent: args.agent.clone(), fresh }).await?);
    }
    out.table(&verdicts)
}

fn by_file(file: &Path, agent: &str, targets: &[String], out: Output) -> Result<()> {
    let robots = Robots::parse(&files::read(file, LIST_BYTES)?, agent);
    let verdict = |target: &String| {
        // The file speaks for whatever origin it is from, so a path is enough.
        let url =
            urls::typed(&if target.starts_with('/') { format!("http://localhost{target}") } else { target.clone() });
        let url = url.map_err(|why| usage(format!("{target}: {why}")))?;
        Ok(RobotsVerdict { url: target.clone(), ..RobotsVerdict::of(&robots, &url) })
    };
    out.table(&targets.iter().map(verdict).collect::<Result<Vec<_>>>()?)
}
