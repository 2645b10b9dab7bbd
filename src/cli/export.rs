//! `kibar export`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use kibar_core::model::ids::Cursor;
use kibar_core::parse::list::Opml;
use serde_json::json;

use super::args::{Export, Format};
use super::paging::pages;
use crate::api::operations::ListSources;
use crate::connection::Connection;
use crate::draft::{Draft, FolderDraft};
use crate::export::database::{Database, ensure_free};
use crate::export::write_line;
use crate::failure::usage;
use crate::output::Output;

pub async fn export(Export { format, since, by, out: path }: Export, node: &Connection, out: Output) -> Result<()> {
    let path = match (format, path.filter(|path| path.as_os_str() != "-")) {
        (Format::Opml, _) if since.is_some() => {
            return Err(usage("OPML cannot tell of deletions, so it has no --since"));
        }
        (Format::Jsonl | Format::Sled, _) if by.is_some() => return Err(usage("--ref goes with --format opml")),
        (Format::Sled, None) => return Err(usage("a sled export is a folder, so --out must name one")),
        (_, None) => return write_text(node, format, since, by, io::stdout()).await.map(drop),
        (_, Some(path)) => path,
    };
    let cursor = if format == Format::Sled {
        Some(write_database(node, since, &path).await?)
    } else if is_stream(&path) {
        let stream = File::options().append(true).open(&path).with_context(|| path.display().to_string())?;
        return write_text(node, format, since, by, stream).await.map(drop);
    } else {
        let draft = Draft::ordinary(&path)?;
        let cursor = write_text(node, format, since, by, draft.file()).await?;
        draft.finish().map(|()| cursor)?
    };
    let next = cursor.map(|cursor| format!(" The next export can use --since {cursor}")).unwrap_or_default();
    out.done(json!({"file": path, "cursor": cursor}), format!("Wrote {}.{next}", path.display()))
}

/// Whether it is a device, a pipe or a name for an open descriptor, which are written in place.
fn is_stream(path: &Path) -> bool {
    let leads_to_a_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
    leads_to_a_descriptor || path.exists() && !path.is_file()
}

async fn write_database(node: &Connection, since: Option<Cursor>, path: &Path) -> Result<Cursor> {
    ensure_free(path)?;
    let draft = FolderDraft::begin(path)?;
    let database = Database::create(draft.folder(), since)?;
    let written = node.export(since, |line| database.add(&line)).await;
    let closed = database.close();
    let cursor = written?;
    closed?;
    draft.finish()?;
    Ok(cursor)
}

/// Returns the next cursor, which OPML lacks.
async fn write_text(
    node: &Connection,
    format: Format,
    since: Option<Cursor>,
    by: Option<String>,
    to: impl Write,
) -> Result<Option<Cursor>> {
    let mut to = BufWriter::new(to);
    let cursor = match format {
        Format::Opml => to.write_all(opml(node, by).await?.as_bytes()).map(|()| None)?,
        _ => Some(node.export(since, |line| Ok(write_line(&mut to, &line)?)).await?),
    };
    to.flush()?;
    Ok(cursor)
}

async fn opml(node: &Connection, by: Option<String>) -> Result<String> {
    let mut opml = Opml::default();
    let all =
        ListSources { state: None, trouble: false, host: None, tag: None, search: None, by, limit: None, after: None };
    pages(node, all, usize::MAX, |sources| {
        sources.iter().for_each(|source| opml.add(source.record.clone(), source.subscription.clone()));
        Ok(())
    })
    .await?;
    Ok(opml.finish())
}
