//! Scheduled exports: a sled database of what changed since the last one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kibar_actors::{Engine, Error, wall_clock};
use kibar_core::cluster::lease::Lease;
use kibar_core::model::ids::Cursor;
use kibar_core::model::records::Record;
use kibar_core::time::{SECOND, Time};
use serde::{Deserialize, Serialize};

use super::database::{Database, ensure_free};
use crate::draft;

/// The last export, noted in the data folder just before it gets its name.
#[derive(Serialize, Deserialize)]
struct Last {
    dir: PathBuf,
    at: Time,
    cursor: Cursor,
}

/// Like `20240305T100000Z`, which sorts in order.
fn name(at: Time) -> String {
    at.to_string().replace(['-', ':'], "")
}

/// An export that has been noted must get its name even after a kill, so it is not a draft that others may clear away.
fn hidden_name(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.partial", path.file_name().unwrap_or_default().display()))
}

fn reveal(path: &Path) -> Result<()> {
    draft::rename(&hidden_name(path), path)
}

/// Writes the next export, unless nothing has changed or it is not for this node to do, and deletes the old ones.
pub async fn write_next(engine: &Engine) -> Result<()> {
    let Some(dir) = engine.config().export.dir.clone() else { return Ok(()) };
    if !engine.lifecycle.holds(Lease::EXPORTS) {
        return Ok(());
    }
    let dir = fs::create_dir_all(&dir)
        .and_then(|()| dir.canonicalize())
        .with_context(|| format!("export.dir {}", dir.display()))?;
    let note = engine.data_folder().join("export.json");
    let last =
        fs::read(&note).ok().and_then(|file| serde_json::from_slice::<Last>(&file).ok()).filter(|last| last.dir == dir);
    if let Some(path) = last.as_ref().map(|last| dir.join(name(last.at))).filter(|path| hidden_name(path).exists()) {
        reveal(&path)?;
    }
    let at = wall_clock().max(last.as_ref().map_or(Time::default(), |last| last.at + SECOND));
    let mut since = last.map(|last| last.cursor);
    let export = match engine.reads.export(since, None).await {
        Err(Error::StaleCursor(_)) => {
            since = None;
            engine.reads.export(None, None).await?
        }
        export => export?,
    };
    let oldest_kept = name(wall_clock() - engine.config().export.keep.0);
    let write = move || {
        prune(&dir, &oldest_kept)?;
        let path = dir.join(name(at));
        let mut export = export.peekable();
        if matches!(export.peek(), Some(Ok(line)) if matches!(line.record, Record::Cursor { .. })) {
            return Ok(());
        }
        ensure_free(&path)?;
        let database = Database::create(&hidden_name(&path), since)?;
        let mut cursor = Cursor::default();
        let mut records = 0;
        for line in export {
            let line = line?;
            match line.record {
                Record::Cursor { cursor: end } => cursor = end,
                _ => records += 1,
            }
            database.add(&line)?;
        }
        database.close()?;
        draft::write_private(&note, &serde_json::to_string(&Last { dir, at, cursor })?)?;
        log::info!(path:% = path.display(), records; "export written");
        reveal(&path)
    };
    tokio::task::spawn_blocking(write).await?
}

/// Deletes the exports from before `oldest_kept` and any that a crash left unfinished, and nothing else.
fn prune(dir: &Path, oldest_kept: &str) -> Result<()> {
    let is_ours =
        |name: &str| name.len() == oldest_kept.len() && name.replace(|c: char| c.is_ascii_digit(), "") == "TZ";
    for entry in fs::read_dir(dir)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let unfinished = name.strip_prefix('.').and_then(|name| name.strip_suffix(".partial"));
        if unfinished.is_some_and(is_ours) || is_ours(&name) && name.as_str() < oldest_kept {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
