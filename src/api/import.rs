//! `POST /v1/import`, which takes a list in JSON or a file as it is.

use actix_web::HttpRequest;
use actix_web::web::{self, Bytes, Data, Json, Payload, ReqData};
use kibar_actors::views::{ImportStatus, Imported, Paged};
use kibar_actors::{Engine, Error, ImportOptions};
use kibar_core::config::Role;
use kibar_core::limits::REJECTED_LINES_SHOWN;
use kibar_core::parse::list::{self, ListLimit, Listed};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::audit::{Change, admit};
use super::bodies::Bodies;
use super::operation::{Method, Operation};
use super::parameters::{from_json, from_query, given_ref, invalid, without_mark};
use super::problem::Problem;
use super::tokens::Caller;

/// Subscribe to sources without fetching them
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// The sources, 10,000 at most
    pub sources: Vec<Listed>,
    /// On whose behalf
    #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub by: Option<String>,
    /// Make the new sources private
    #[serde(default)]
    pub private: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportQuery {
    /// On whose behalf, if the body is a file
    #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    by: Option<String>,
    /// Make the new sources private, if the body is a file
    #[serde(default)]
    private: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    /// One answer for each source, in order. Of those that are rejected, only the first 1,000 have one.
    #[serde(flatten)]
    pub answers: Paged<Imported>,
    /// How many sources were rejected, with those that have no answer.
    pub rejected: usize,
    /// What you should know about how a file was read.
    pub notes: Vec<String>,
}

impl Operation for Import {
    const METHOD: Method = Method::Post;
    const PATH: &str = "/v1/import";
    const ROLE: Role = Role::Subscribe;
    type Reply = ImportReport;

    async fn run(self, engine: &Engine) -> kibar_actors::Result<ImportReport> {
        let options = ImportOptions { reference: self.by, is_private: self.private };
        let mut answers = engine.commands.import(self.sources, options).await?;
        let mut rejected = 0;
        answers.retain(|answer| {
            if answer.status != ImportStatus::Rejected {
                return true;
            }
            rejected += 1;
            rejected <= REJECTED_LINES_SHOWN
        });
        Ok(ImportReport { answers: Paged::whole(answers), rejected, notes: Vec::new() })
    }
}

pub async fn import(
    request: HttpRequest,
    body: Payload,
    bodies: Data<Bodies>,
    caller: ReqData<Caller>,
    engine: Data<Engine>,
) -> Result<Json<ImportReport>, Problem> {
    let query = from_query(&request)?;
    let body = bodies.read(&request, body).await?;
    let (import, notes) = web::block(move || read(&body, query)).await.map_err(|_| Error::Stopping)??;
    admit(&caller, Import::PATH, Import::ROLE, &Change { reference: import.by.clone(), ..Change::default() })?;
    Ok(Json(ImportReport { notes, ..import.run(&engine).await? }))
}

/// Returns the import with the notes on how its file was read.
fn read(body: &Bytes, query: ImportQuery) -> Result<(Import, Vec<String>), Problem> {
    // Clients label a file in too many ways for its Content-Type to decide.
    if matches!(without_mark(body).trim_ascii_start().first(), None | Some(b'{' | b'[')) {
        return Ok((read_json(body, query)?, Vec::new()));
    }
    let file = list::read(body, ListLimit::UPLOAD).map_err(invalid)?;
    let sources = file.lines.into_iter().map(|(_, listed)| listed).collect();
    Ok((Import { sources, by: query.by, private: query.private }, file.notes))
}

fn read_json(body: &[u8], query: ImportQuery) -> Result<Import, Problem> {
    /// Counting the sources takes no memory.
    #[derive(Deserialize)]
    struct Counted {
        sources: Vec<IgnoredAny>,
    }
    ListLimit::UPLOAD.check_sources(from_json::<Counted>(body)?.sources.len()).map_err(invalid)?;
    let import: Import = from_json(body)?;
    if import.by.is_some() && query.by.is_some() && import.by != query.by {
        return Err(invalid("`ref` is given twice, in the query and in the body"));
    }
    Ok(Import { by: import.by.or(query.by), private: import.private || query.private, ..import })
}
