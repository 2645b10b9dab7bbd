//! An icon as an image.

use actix_web::HttpResponse;
use actix_web::web::{Data, Path};
use kibar_actors::Engine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::problem::Problem;

/// Download an icon's bytes
#[derive(Deserialize, JsonSchema)]
pub struct GetIconImage {
    /// The icon's id
    id: String,
}

/// A site chose these bytes, so a browser must take them for an image and run nothing in them.
pub async fn image(engine: Data<Engine>, path: Path<GetIconImage>) -> Result<HttpResponse, Problem> {
    let icon = engine.reads.icon(&path.id)?;
    Ok(HttpResponse::Ok()
        .content_type(icon.media_type)
        .insert_header(("X-Content-Type-Options", "nosniff"))
        .insert_header(("Content-Security-Policy", "default-src 'none'; sandbox"))
        // The id is a digest of the bytes.
        .insert_header(("Cache-Control", "private, max-age=31536000, immutable"))
        .body(icon.image))
}
