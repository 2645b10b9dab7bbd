//! One test for each kind of oddity, with the value that a reader should get.

mod feeds;
mod growth;
mod lists;
mod pages;
mod properties;
mod sitemaps;

use super::*;
use crate::model::entry::EntryFields;

fn url() -> Url {
    "http://site.test/blog/feed.xml".parse().unwrap()
}

fn head(content_type: &str) -> Head {
    Head { status: 200, headers: vec![("content-type".into(), content_type.into())] }
}

fn read_as(content_type: &str, body: impl AsRef<[u8]>) -> Result<Document, NotASource> {
    source(&head(content_type), body.as_ref(), Provenance { url: &url(), zone: Zone::UTC, max_feed_size: 20_000_000 })
}

fn read(body: impl AsRef<[u8]>) -> Document {
    read_as("text/html", body).unwrap()
}

fn entries(body: impl AsRef<[u8]>) -> Vec<EntryFields> {
    read(body).items.into_iter().map(|item| EntryFields::clone(&item.fields(true))).collect()
}

fn titles(body: impl AsRef<[u8]>) -> Vec<String> {
    entries(body).into_iter().map(|entry| entry.title.unwrap_or_default()).collect()
}

fn rss(items: &str) -> String {
    format!("<rss version=\"2.0\"><channel><title>Sample</title>{items}</channel></rss>")
}
