//! From the bytes that a site sent to what they mean. Formats are told apart by content, never by media type.

mod charset;
pub mod dates;
mod document;
mod feed;
mod html;
mod item;
pub mod list;
mod markup;
pub mod page;
mod provenance;
mod sitemap;
#[cfg(test)]
mod tests;

use crate::http::{Failure, Head, body};
use crate::limits::{PAGE_BYTES, SITEMAP_BYTES};
use crate::urls;
use charset::Decoded;
pub use document::{Document, Repair};
pub use html::{wording_of, words_of};
pub use item::ParsedItem;
use markup::{Token, Tokens, local};
pub use provenance::{Provenance, READER_VERSION};

/// How far into a body its root element is looked for.
const ROOT_WITHIN: usize = 64 * 1024;

/// Why a body is no source.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NotASource {
    #[error("it is a web page{}, not a feed", title.as_ref().map(|title| format!(" titled {title:?}")).unwrap_or_default())]
    Page { title: Option<String>, feeds: Vec<page::Offer> },
    #[error("not a feed: {0}")]
    Other(String),
    #[error(transparent)]
    Unreadable(#[from] Failure),
}

enum Shape {
    /// With the place of the root element.
    Xml(usize),
    Json,
    Sitemap(usize),
    TextSitemap,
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
            name if sitemap::is_root(name) => return Shape::Sitemap(at),
            _ => first = first.or(Some(tag.name)),
        }
    }
    if first.is_none() && sitemap::is_text(text) {
        return Shape::TextSitemap;
    }
    Shape::Unknown(match first {
        Some(name) => format!("it is a document that begins with <{}>", &name[..name.len().min(40)]),
        None if text.trim().is_empty() => "the body is empty: the server may be broken or turning bots away, \
                                           so see whether a browser gets the feed, and ask the publisher"
            .into(),
        None => "it is plain text or unknown data".into(),
    })
}

/// Whether the start of a body is that of a sitemap, which may be larger than a feed.
pub fn is_sitemap(head: &Head, raw: &[u8]) -> bool {
    let start = body::start(head, raw, ROOT_WITHIN).unwrap_or_default();
    matches!(shape(&charset::decode(None, head, &start).text), Shape::Sitemap(_) | Shape::TextSitemap)
}

/// Reads the body of a source's response.
pub fn source(head: &Head, raw: &[u8], from: Provenance) -> Result<Document, NotASource> {
    short_source(head, raw, from).unwrap_or_else(|| long_source(head, raw, from))
}

/// As [`source`], but returns `None` for a body that is over a megabyte when inflated, and so slow to read.
pub fn short_source(head: &Head, raw: &[u8], from: Provenance) -> Option<Result<Document, NotASource>> {
    match body::whole(head, raw, from.max_feed_size.min(PAGE_BYTES)) {
        Ok(bytes) => Some(read(head, &bytes, from)),
        Err(Failure::TooLarge(_)) => None,
        Err(failure) => Some(Err(failure.into())),
    }
}

/// A long body is looked at before it is taken whole, since its limit depends on what it is.
fn long_source(head: &Head, raw: &[u8], from: Provenance) -> Result<Document, NotASource> {
    let start = body::start(head, raw, PAGE_BYTES)?;
    let limit = match shape(&charset::decode(from.charset, head, &start).text) {
        Shape::Xml(_) | Shape::Json => from.max_feed_size,
        Shape::Sitemap(_) | Shape::TextSitemap => SITEMAP_BYTES,
        Shape::Html | Shape::Unknown(_) => return read(head, &start, from),
    };
    read(head, &body::whole(head, raw, limit)?, from)
}

fn read(head: &Head, bytes: &[u8], from: Provenance) -> Result<Document, NotASource> {
    let url = &urls::as_base(from.url);

    let Decoded { text, has_bad_bytes, has_two_labels } = charset::decode(from.charset, head, bytes);
    let read = match shape(&text) {
        Shape::Xml(root) => feed::xml::read(&text, root, from),
        Shape::Json => feed::json::read(text.trim_start_matches('\u{feff}'), from),
        Shape::Sitemap(root) => sitemap::read_xml(&text, root, url, from.zone),
        Shape::TextSitemap => sitemap::read_text(&text, url),
        Shape::Html => {
            let page = page::Page::whole(&text, url);
            let title = page.tab_title().and_then(|title| crate::text::line(&title, 80));
            return Err(NotASource::Page { title, feeds: page.offers(head, &text) });
        }
        Shape::Unknown(_) if has_bad_bytes && let Some(kind) = infer::get(bytes) => {
            Err(format!("it is {}", kind.mime_type()))
        }
        Shape::Unknown(what) => Err(what),
    };
    let mut document = read.map_err(NotASource::Other)?;
    if has_bad_bytes {
        document.repairs.insert(Repair::BadBytes);
    }
    if has_two_labels {
        document.repairs.insert(Repair::TwoEncodings);
    }
    let link = |relation| urls::resolve(url, head.link(relation)?);
    document.hub = link("hub").or(document.hub);
    document.topic = link("self").or(document.topic);
    Ok(document)
}
