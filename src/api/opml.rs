//! One ref's subscriptions as OPML.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse};
use kibar_actors::{Engine, SourceFilter};
use kibar_core::parse::list::Opml;
use schemars::JsonSchema;
use serde::Deserialize;

use super::parameters::from_query;
use super::problem::Problem;

pub const OPML_TYPE: &str = "text/x-opml; charset=utf-8";

/// Download one ref's public subscriptions as OPML, with its own titles and tags
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DownloadOpml {
    /// Whose subscriptions
    #[serde(rename = "ref")]
    by: String,
}

pub async fn opml(request: HttpRequest, engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let DownloadOpml { by } = from_query(&request)?;
    let filter = SourceFilter { reference: Some(by), ..SourceFilter::default() };
    let mut opml = Opml::default();
    for source in engine.reads.sources(filter, None, usize::MAX).await?.items {
        opml.add(source.record, source.subscription);
    }
    Ok(HttpResponse::Ok().content_type(OPML_TYPE).body(opml.finish()))
}
