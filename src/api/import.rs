//! `POST /v1/import`, which takes a list in JSON or a file as it is.

use actix_web::HttpRequest;
use actix_web::web::{self, Data, Json, Payload, Query};
use kibar_actors::views::{Imported, Paged};
use kibar_actors::{Engine, Error};
use kibar_core::limits::API_PAGE;
use kibar_core::parse::list::{self, Listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bodies::{Bodies, from_json, without_mark};
use super::operation::{Method, Operation};
use super::problem::Problem;

/// Subscribe to sources without fetching them
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub sources: Vec<Listed>,
    /// On whose behalf
    #[serde(rename = "ref")]
    pub by: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportQuery {
    /// On whose behalf, if the body is a file
    #[serde(rename = "ref")]
    by: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    /// One answer for each source, in order.
    #[serde(flatten)]
    pub answers: Paged<Imported>,
    /// What you should know about how a file was read.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Operation for Import {
    const METHOD: Method = Method::Post;
    const PATH: &str = "/v1/import";
    type Reply = ImportReport;

    async fn run(self, engine: &Engine) -> kibar_actors::Result<ImportReport> {
        let answers = Paged::whole(engine.subscriptions.import(self.sources, self.by).await?);
        Ok(ImportReport { answers, notes: Vec::new() })
    }
}

pub async fn import(
    request: HttpRequest,
    body: Payload,
    bodies: Data<Bodies>,
    Query(query): Query<ImportQuery>,
    engine: Data<Engine>,
) -> Result<Json<ImportReport>, Problem> {
    let body = bodies.read(&request, body).await?;
    // Clients label a file in too many ways for its Content-Type to decide.
    if matches!(without_mark(&body).trim_ascii_start().first(), None | Some(b'{' | b'[')) {
        let import: Import = from_json(&body)?;
        if import.sources.len() > API_PAGE {
            return Err(Error::Invalid(format!("an import in JSON has at most {API_PAGE} sources")).into());
        }
        return Ok(Json(Import { by: import.by.or(query.by), ..import }.run(&engine).await?));
    }
    let file = web::block(move || list::read(&body)).await.map_err(|_| Error::Stopping)?.map_err(Error::Invalid)?;
    let sources = file.lines.into_iter().map(|(_, listed)| listed).collect();
    let report = Import { sources, by: query.by }.run(&engine).await?;
    Ok(Json(ImportReport { notes: file.notes, ..report }))
}
