//! What every page shares. maud escapes all text that is put into it.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// Where a page may load pictures, sound and video from.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Media {
    #[default]
    Inline,
    Anywhere,
}

pub fn document(title: &str, language: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang=(language) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

pub fn respond(status: StatusCode, page: String, media: Media) -> HttpResponse {
    let sources = if media == Media::Anywhere { "data: http: https:" } else { "data:" };
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src {sources}; media-src {sources}; \
         form-action 'self'; frame-ancestors 'none'"
    );
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header(("Content-Security-Policy", policy))
        // The console's read-only key is in its URL.
        .insert_header(("Referrer-Policy", "no-referrer"))
        .insert_header(("X-DNS-Prefetch-Control", "off"))
        .insert_header(("Cache-Control", "no-store"))
        .body(page)
}
