//! From the bytes that a site sent to what they mean. Formats are told apart by content, never by media type.

mod charset;
pub mod dates;
mod document;
mod feed;
mod html;
pub mod list;
mod markup;
pub mod page;
mod sitemap;
#[cfg(test)]
mod tests;

pub use document::{Document, ParsedItem, Repair};
use markup::{Token, Tokens, local};
use url::Url;

use crate::config::Zone;
use crate::http::{Failure, Head, body};
use crate::limits::PAGE_BYTES;
use crate::urls;

/// How far into a body its root element is looked for.
const ROOT_WITHIN: usize = 64 * 1024;

/// Why a body is no source.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NotASource {
    #[error("it is a web page{}, not a feed", title.as_ref().map(|title| format!(" titled {title:?}")).unwrap_or_default())]
    Page { title: Option<String>, feeds: Vec<Url> },
    #[error("not a feed: {0}")]
    Other(String),
    #[error(transparent)]
    Unreadable(#[from] Failure),
}

/// Where a body came from, and how it is to be read.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    pub url: &'a Url,
    pub zone: Zone,
    pub max_feed_size: usize,
}

enum Shape {
    /// With the place of the root element.
    Xml(usize),
    Json,
    Sitemap,
    Html,
    Unknown(String),
}

fn shape(text: &str) -> Shape {
    let text = &text[..text.floor_char_boundary(ROOT_WITHIN)];
    if text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('{') {
        return Shape::Json;
    }
    let mut tokens = Tokens::new(text);
    let mut first = None;
    while let (at, Some(token)) = (tokens.at, tokens.next()) {
        let Token::Open(tag) = token else { continue };
        match local(tag.name).to_ascii_lowercase().as_str() {
            "rss" | "rdf" | "feed" | "channel" => return Shape::Xml(at),
            "entry" if first.is_none() => return Shape::Xml(at),
            "html" | "head" | "body" | "meta" | "script" | "title" | "link" => return Shape::Html,
            name if sitemap::is_root(name) => return Shape::Sitemap,
            _ => first = first.or(Some(tag.name)),
        }
    }
    Shape::Unknown(match first {
        Some(name) => format!("it is a document that begins with <{}>", &name[..name.len().min(40)]),
        None if text.trim().is_empty() => "the body is empty".into(),
        None => "it is plain text or unknown data".into(),
    })
}

/// Whether the start of a body is that of a sitemap, which may be larger than a feed.
pub fn is_sitemap(head: &Head, raw: &[u8]) -> bool {
    let start = body::start(head, raw, ROOT_WITHIN).unwrap_or_default();
    matches!(shape(&charset::decode(head.text("content-type"), &start).0), Shape::Sitemap)
}

/// Reads the body of a source's response.
pub fn source(head: &Head, raw: &[u8], from: Provenance) -> Result<Document, NotASource> {
    let content_type = head.text("content-type");
    let url = &urls::as_base(from.url);
    let zone = from.zone;
    // Most bodies are inflated and decoded once. Only a long one is looked at before it is taken whole.
    let limit = from.max_feed_size.min(PAGE_BYTES);
    let (mut bytes, is_long) = match body::whole(head, raw, limit) {
        Err(Failure::TooLarge(_)) => (body::start(head, raw, PAGE_BYTES)?, true),
        whole => (whole?, false),
    };
    if is_long && matches!(shape(&charset::decode(content_type, &bytes).0), Shape::Xml(_) | Shape::Json) {
        bytes = body::whole(head, raw, from.max_feed_size)?;
    }
    let (text, has_bad_bytes) = charset::decode(content_type, &bytes);
    let read = match shape(&text) {
        Shape::Xml(root) => feed::xml::tidy(&text, root, url, zone).and_then(|tidied| feed::read(tidied, url, zone)),
        Shape::Json => {
            feed::json::tidy(text.trim_start_matches('\u{feff}')).and_then(|tidied| feed::read(tidied, url, zone))
        }
        Shape::Sitemap => sitemap::read(body::reader(head, raw)?, charset::encoding(content_type, &bytes), url, zone),
        Shape::Html => {
            let page = page::Page::whole(&text, url);
            let title = page.facts().title.and_then(|title| crate::text::line(&title, 80));
            return Err(NotASource::Page { title, feeds: page.feeds() });
        }
        Shape::Unknown(what) => {
            Err(infer::get(&bytes).filter(|_| has_bad_bytes).map_or(what, |kind| format!("it is {}", kind.mime_type())))
        }
    };
    let mut document = read.map_err(NotASource::Other)?;
    document.repairs.extend((has_bad_bytes && !is_long).then_some(Repair::BadBytes));
    let link = |relation| urls::resolve(url, head.link(relation)?);
    document.hub = link("hub").or(document.hub);
    document.topic = link("self").or(document.topic);
    Ok(document)
}
