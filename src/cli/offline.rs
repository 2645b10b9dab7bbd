//! The commands that need neither the store nor the network.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use kibar_actors::random_bytes;
use kibar_actors::views::RobotsVerdict;
use kibar_core::limits::LIST_BYTES;
use kibar_core::politeness::robots::Robots;
use kibar_core::politeness::signing::Key;
use kibar_core::urls;
use serde_json::json;

use super::args::Cli;
use crate::failure::usage;
use crate::output::Output;
use crate::{draft, files};

pub fn robots(file: &Path, agent: &str, targets: &[String], out: Output) -> Result<()> {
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

pub fn keygen(path: &Path, out: Output) -> Result<()> {
    ensure!(!path.exists(), "{} exists already; a key is never overwritten", path.display());
    let pem = Key::pem(random_bytes());
    let key = Key::from_pem(&pem).context("the new key cannot be read")?;
    draft::write_private(path, &pem)?;
    if out.json {
        return out.objects(&[json!({"file": path, "keyid": key.id})]);
    }
    out.say([
        format!("Wrote {} with key id {}.", path.display(), key.id),
        "List it in bot.signing_keys, and set public.url.".into(),
    ])
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kibar", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
