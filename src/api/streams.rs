//! The routes whose bodies are streamed: changes, exports and backups.

use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use actix_web::web::{Bytes, Data, ReqData};
use actix_web::{HttpRequest, HttpResponse};
use kibar_actors::{Engine, Error};
use kibar_core::config::Span;
use kibar_core::model::ids::Cursor;
use kibar_core::model::records::{Line, Record};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::audit::{self, Change};
use super::operations::page_size;
use super::parameters::{from_query, invalid};
use super::problem::Problem;
use super::tokens::Caller;
use crate::export::write_line;

pub const LINES_TYPE: &str = "application/x-ndjson";
/// The same lines, for the clients that do not know that type.
pub const TEXT_TYPE: &str = "text/plain; charset=utf-8";
const CHUNK_BYTES: usize = 64 * 1024;
const BACKUPS_AT_ONCE: usize = 2;
const LONG_POLLS_AT_ONCE: usize = 2048;
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// Read a page of changes as JSON Lines, which end with the next cursor
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    /// The cursor that ended the last page, or `now`. Without one, from the start
    since: Option<String>,
    /// Only records of these types, like `entry,delete`
    types: Option<String>,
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

/// Each holds a connection, so half of those are left for other requests.
pub struct LongPolls(Semaphore);

impl Default for LongPolls {
    fn default() -> Self {
        Self(Semaphore::new(LONG_POLLS_AT_ONCE))
    }
}

pub async fn changes(
    request: HttpRequest,
    engine: Data<Engine>,
    polls: Data<LongPolls>,
) -> Result<HttpResponse, Problem> {
    let query: Changes = from_query(&request)?;
    let limit = page_size(query.limit, 1000)?;
    let types = query.types.as_deref().map(read_types).transpose()?;
    let since = match query.since.as_deref() {
        Some("now") => Some(engine.reads.last_cursor()?),
        Some(cursor) => Some(cursor.parse().map_err(|why| invalid(format!("`since`: {why}")))?),
        None => None,
    };
    if let Some(Span(wait)) = query.wait {
        let too_many = |_| Problem::busy(format!("{LONG_POLLS_AT_ONCE} clients are waiting for changes already"));
        let _place = polls.0.try_acquire().map_err(too_many)?;
        let _ = tokio::time::timeout(wait.min(LONGEST_WAIT), engine.reads.changed(since)).await;
    }
    let is_wanted = move |line: &Line| {
        line.record.type_name().is_none_or(|name| types.as_ref().is_none_or(|types| types.contains(&name)))
    };
    let export = engine.reads.export(since, Some(limit)).await?;
    Ok(lines(&request, export.filter(move |line| line.as_ref().map_or(true, &is_wanted))))
}

fn read_types(list: &str) -> Result<Vec<&'static str>, Problem> {
    let known = |name: &str| Record::TYPE_NAMES.into_iter().find(|known| *known == name.trim());
    let unknown = || invalid(format!("`types` must list some of {}", Record::TYPE_NAMES.join(", ")));
    list.split(',').map(known).collect::<Option<_>>().ok_or_else(unknown)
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
        return Err(Problem::busy(detail));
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

fn lines<E>(request: &HttpRequest, mut export: impl Iterator<Item = Result<Line, E>> + Send + 'static) -> HttpResponse
where
    E: std::error::Error + Send + Sync + 'static,
{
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
