//! The commands that need neither the store nor the network.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use kibar_actors::random_bytes;
use kibar_core::politeness::signing::Key;
use serde_json::json;

use super::args::Cli;
use crate::draft;
use crate::output::Output;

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
