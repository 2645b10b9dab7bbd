//! The routes whose bodies are streamed: changes, exports and backups.

use std::io::{self, BufWriter, Seek, Write};
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::{Bytes, Data, Query};
use kibar_actors::{Engine, Error, Export};
use kibar_core::config::Span;
use kibar_core::model::ids::Cursor;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::operations::page_size;
use super::problem::Problem;
use crate::export::write_line;

pub const LINES_TYPE: &str = "application/x-ndjson";
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// Read a page of changes as JSON Lines, which end with the next cursor
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    /// The cursor that ended the last page. Without one, from the start
    since: Option<Cursor>,
    /// About this many records at most; 1000 by default
    limit: Option<usize>,
    /// If there is no change, wait this long for one, like `30s`; 5 minutes at most
    #[schemars(with = "Option<String>")]
    wait: Option<Span>,
}

/// Read a whole export as JSON Lines, which end with the next cursor
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WholeExport {
    /// The cursor that ended the last export. Without one, everything
    since: Option<Cursor>,
}

/// Download a backup of the whole store
#[derive(JsonSchema)]
pub struct Backup {}

pub async fn changes(engine: Data<Engine>, Query(query): Query<Changes>) -> Result<HttpResponse, Problem> {
    let limit = page_size(query.limit, 1000)?;
    if let Some(Span(wait)) = query.wait {
        let _ = tokio::time::timeout(wait.min(LONGEST_WAIT), engine.exports.changed(query.since)).await;
    }
    Ok(lines(engine.exports.export(query.since, Some(limit)).await?))
}

pub async fn export(engine: Data<Engine>, Query(query): Query<WholeExport>) -> Result<HttpResponse, Problem> {
    Ok(lines(engine.exports.export(query.since, None).await?))
}

/// It goes through a file, which has no name, so that a slow client does not keep the store's snapshot open.
pub async fn backup(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let mut file = tempfile::tempfile_in(engine.data_folder()).map_err(Error::from)?;
    engine.maintenance.backup(file.try_clone().map_err(Error::from)?).await?;
    Ok(streamed("application/octet-stream", move |out| file.rewind().and_then(|()| io::copy(&mut file, out)).map(drop)))
}

fn lines(mut export: Export) -> HttpResponse {
    streamed(LINES_TYPE, move |out| export.try_for_each(|line| write_line(out, &line.map_err(io::Error::other)?)))
}

/// A body that is written on a thread of its own, as fast as the client reads. An error breaks the connection off.
fn streamed(
    content_type: &str,
    write: impl FnOnce(&mut BufWriter<Chunks>) -> io::Result<()> + Send + 'static,
) -> HttpResponse {
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(64 * 1024, Chunks(sender.clone()));
        if let Err(error) = write(&mut out).and_then(|()| out.flush()) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    HttpResponse::Ok()
        .content_type(content_type)
        .streaming(futures_util::stream::poll_fn(move |cx| chunks.poll_recv(cx)))
}

struct Chunks(mpsc::Sender<io::Result<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
