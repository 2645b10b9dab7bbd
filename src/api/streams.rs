//! The routes whose bodies are streamed: changes, exports and backups.

use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{Bytes, Data, ReqData};
use actix_web::{HttpRequest, HttpResponse};
use kibar_actors::{Engine, Error, Export};
use kibar_core::config::Span;
use kibar_core::model::ids::Cursor;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::audit::{self, Change};
use super::operations::page_size;
use super::parameters::from_query;
use super::problem::Problem;
use super::tokens::Caller;
use crate::export::write_line;

pub const LINES_TYPE: &str = "application/x-ndjson";
/// The same lines, for the clients that do not know that type.
pub const TEXT_TYPE: &str = "text/plain; charset=utf-8";
const CHUNK_BYTES: usize = 64 * 1024;
const BACKUPS_AT_ONCE: usize = 2;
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

pub async fn changes(request: HttpRequest, engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let query: Changes = from_query(&request)?;
    let limit = page_size(query.limit, 1000)?;
    if let Some(Span(wait)) = query.wait {
        let _ = tokio::time::timeout(wait.min(LONGEST_WAIT), engine.reads.changed(query.since)).await;
    }
    Ok(lines(&request, engine.reads.export(query.since, Some(limit)).await?))
}

pub async fn export(request: HttpRequest, engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let query: WholeExport = from_query(&request)?;
    Ok(lines(&request, engine.reads.export(query.since, None).await?))
}

/// Each backup that is being made or sent takes as much disk as a copy of the store, so there are few places.
pub struct Backups(Arc<Semaphore>);

impl Default for Backups {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BACKUPS_AT_ONCE)))
    }
}

/// It goes through a file, which has no name, so that a slow client does not keep the store's snapshot open.
pub async fn backup(
    engine: Data<Engine>,
    backups: Data<Backups>,
    caller: ReqData<Caller>,
) -> Result<HttpResponse, Problem> {
    audit::record(&caller.name, "/v1/backup", &Change::default());
    let Ok(place) = backups.0.clone().try_acquire_owned() else {
        let detail = format!("{BACKUPS_AT_ONCE} backups are being sent already; try again when one has ended");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    };
    // As a task of its own, it keeps its place until the file is written, even if the client hangs up.
    let written = actix_rt::spawn(async move {
        let mut file = tempfile::tempfile_in(engine.data_folder())?;
        engine.reads.backup(file.try_clone()?).await?;
        file.rewind()?;
        Ok::<_, Error>((file, place))
    });
    let (file, place) = written.await.map_err(|_| Error::Stopping)??;
    Ok(streamed("application/octet-stream", move |chunk| {
        let _kept_until_the_end = &place;
        (&file).take(CHUNK_BYTES as u64).read_to_end(chunk).map(drop)
    }))
}

fn lines(request: &HttpRequest, mut export: Export) -> HttpResponse {
    let wants_text = request.headers().get("Accept").is_some_and(|accept| accept.as_bytes().starts_with(b"text/plain"));
    streamed(if wants_text { TEXT_TYPE } else { LINES_TYPE }, move |chunk| {
        while chunk.len() < CHUNK_BYTES
            && let Some(line) = export.next()
        {
            write_line(chunk, &line.map_err(io::Error::other)?)?;
        }
        Ok(())
    })
}

/// A body that ends when `fill` leaves a chunk empty. An error breaks the connection off.
///
/// A chunk is filled only when the client has taken the one before, so a client that stalls holds no thread.
fn streamed<F>(content_type: &str, fill: F) -> HttpResponse
where
    F: FnMut(&mut Vec<u8>) -> io::Result<()> + Send + 'static,
{
    let next_chunk = async |mut fill: F| {
        let filled = tokio::task::spawn_blocking(move || {
            let mut chunk = Vec::new();
            fill(&mut chunk)?;
            Ok::<_, io::Error>((!chunk.is_empty()).then(|| (Bytes::from(chunk), fill)))
        });
        filled.await?
    };
    HttpResponse::Ok().content_type(content_type).streaming(futures_util::stream::try_unfold(fill, next_chunk))
}
